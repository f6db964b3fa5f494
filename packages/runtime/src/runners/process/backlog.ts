import { SLOW_MS, type Pace } from "./protocol.js";

/** About what a process costs to start and to load a DAG. A shorter backlog is gone before it could help. */
const WORTH_A_PROCESS_MS = 150;
/** After this long with no task waiting, the next wait begins a new backlog. */
const GAP_MS = 50;
/** Above this share of its time, the scheduler needs a core itself. */
const BUSY_SCHEDULER = 0.25;
/** In a backlog this long, a process repays its start even if it must share a core with a scheduler this busy. */
const LONG_BACKLOG = { time: 4 * WORTH_A_PROCESS_MS, busyScheduler: 0.4 };
/** A job counts about a third as much once later ones have taken this long. */
const MEMORY_MS = 500;

/** The time that recent jobs took, by their pace. One slow job can outweigh many quick ones, but a hiccup cannot. */
class Tally {
  private quick = 0;
  private pausing = 0;
  private slow = 0;

  add(pace: Pace, time: number): void {
    const kept = Math.exp(-time / MEMORY_MS);
    this.quick *= kept;
    this.pausing *= kept;
    this.slow *= kept;
    this[pace] += time;
  }

  get pace(): Pace {
    if (this.slow > Math.max(SLOW_MS, this.quick + this.pausing)) return "slow";
    return this.slow + this.pausing > Math.max(SLOW_MS, this.quick) ? "pausing" : "quick";
  }
}

/** A spell for which tasks have kept waiting for a process, and how its jobs have used theirs. */
export class Backlog {
  private since = 0;
  private notedAt = -Infinity;
  private loopUse = performance.eventLoopUtilization();
  private all = new Tally();
  private readonly byTask = new Map<string, Tally>();

  /** Says that a task waits now. */
  note(): void {
    const now = performance.now();
    if (now - this.notedAt > GAP_MS) {
      [this.since, this.loopUse, this.all] = [now, performance.eventLoopUtilization(), new Tally()];
      this.byTask.clear();
    }
    this.notedAt = now;
  }

  /** Says that a job which began with this task has ended. */
  record(task: string, pace: Pace, time: number): void {
    if (performance.now() - this.notedAt > GAP_MS) return;
    const tally = this.byTask.get(task) ?? new Tally();
    this.byTask.set(task, tally);
    tally.add(pace, time);
    this.all.add(pace, time);
  }

  /** What to expect of a job that begins with this task: the same as before, or else the same as the others. */
  paceOf(task: string): Pace {
    return (this.byTask.get(task) ?? this.all).pace;
  }

  /** How many processes are worth having if all the work is quick. */
  quickProcesses(cores: number): number {
    const age = performance.now() - this.since;
    if (age < WORTH_A_PROCESS_MS) return 1;
    const busy = age < LONG_BACKLOG.time ? BUSY_SCHEDULER : LONG_BACKLOG.busyScheduler;
    const schedulerBusy = performance.eventLoopUtilization(this.loopUse).utilization > busy;
    return Math.max(1, cores - Number(schedulerBusy));
  }
}
