/** About what a process costs to start and to load a DAG. A shorter backlog is gone before it could help. */
const WORTH_A_PROCESS_MS = 150;
/** After this long with no task waiting, the next wait begins a new backlog. */
const GAP_MS = 50;
/** Above this share of its time, the scheduler needs a core itself. */
const BUSY_SCHEDULER = 0.25;

/** A spell for which tasks have kept waiting for a process. */
export class Backlog {
  private since = 0;
  private notedAt = -Infinity;
  private loopUse = performance.eventLoopUtilization();

  /** Says that a task waits now. */
  note(): void {
    const now = performance.now();
    if (now - this.notedAt > GAP_MS) [this.since, this.loopUse] = [now, performance.eventLoopUtilization()];
    this.notedAt = now;
  }

  /** How many processes are worth having if all the work is quick. */
  quickProcesses(cores: number): number {
    if (performance.now() - this.since < WORTH_A_PROCESS_MS) return 1;
    const schedulerBusy = performance.eventLoopUtilization(this.loopUse).utilization > BUSY_SCHEDULER;
    return Math.max(1, cores - Number(schedulerBusy));
  }
}
