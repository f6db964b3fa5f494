/**
 * Turns ready entries into jobs. A job holds one claim on its limits and one lane. Tasks that have proved quick go
 * several to a job, which spares each its own commit and round trip; the lane gives back those that it does not reach.
 */
import TinyQueue from "tinyqueue";
import type { TaskPlan } from "../core/plan.js";
import type { Reason } from "../core/types.js";
import type { AttemptResult, Job, JobListener, Lane, Notes } from "../executors/types.js";
import { beginAttempt, concludeAttempt, noteAttempt } from "./attempts.js";
import type { Engine } from "./engine.js";
import { hasListener } from "./events.js";
import { byRank, Lines, type Line } from "./lines.js";
import { takeFirst, type Entry, type Instance } from "./live-run.js";

const MOST_PER_JOB = 256;
/** How long a job of several attempts is meant to take, in milliseconds. */
const JOB_TIME = 6;
const NO_PROCESS: Reason = { type: "process" };

/** How long a task's attempts take: a moving average in milliseconds, and how many it rests on. */
interface Pace {
  average: number;
  samples: number;
}

class Reservation implements JobListener {
  readonly instances: Instance[] = [];
  readonly entries: Entry[] = [];
  left = 0;

  constructor(
    private readonly engine: Engine,
    readonly line: Line,
    readonly lane: Lane,
    readonly job: Job,
  ) {}

  ended(index: number, result: AttemptResult): void {
    this.engine.loop.post(() => this.engine.dispatcher.conclude(this, index, result));
  }

  noted(index: number, notes: Notes): void {
    this.engine.loop.post(() => noteAttempt(this.engine, this.instances[index]!, notes));
  }
}

export class Dispatcher {
  readonly lines: Lines;
  /** The jobs that executors have. */
  jobs = 0;
  /** Set while the scheduler drains. */
  paused = false;
  /** Whether anything has happened that a dispatch could act on. */
  stale = false;
  #reserved: Reservation[] = [];
  readonly #paces = new WeakMap<TaskPlan, Pace>();
  #lastJob = 0;

  constructor(private readonly engine: Engine) {
    this.lines = new Lines(engine.limits);
  }

  push(entry: Entry): void {
    this.lines.push(entry);
    this.stale = true;
  }

  /** Asks for a dispatch if anything waits. */
  poke(): void {
    if (!this.lines.waiting) return;
    this.stale = true;
    this.engine.loop.wake();
  }

  /** Inside the commit: reserves every attempt that may start, best rank first. */
  dispatch(): void {
    if (!this.stale) return;
    this.stale = false;
    const open = this.lines.open();
    const candidates = new TinyQueue(this.paused ? [] : open, (a, b) => byRank(a.first!, b.first!));
    for (let line = candidates.pop(); line; line = candidates.pop()) {
      const first = line.first!;
      line.reason = line.needs.find(({ limit, amount }) => !limit.admits(first, amount))?.reason;
      if (line.reason) continue;
      const lane = this.engine.executor.acquire(line.placement);
      if (!lane) {
        line.reason = this.engine.executor.refusal?.(line.placement) ?? NO_PROCESS;
        continue;
      }
      const rival = candidates.peek();
      this.#reserve(line, lane, rival?.pool === line.pool ? rival.first : undefined);
      if (line.first) candidates.push(line);
    }
    this.engine.limits.publish(this.engine.loop.writes);
  }

  /** Fills a job from the line, without overtaking `rival`, the next in line for the same pool. */
  #reserve(line: Line, lane: Lane, rival: Entry | undefined): void {
    const { engine } = this;
    const job: Job = {
      id: ++this.#lastJob,
      build: line.placement.build,
      runs: [],
      attempts: [],
      baseUrl: engine.baseUrl,
    };
    const reservation = new Reservation(engine, line, lane, job);
    const now = engine.clock.now();
    let time = 0;
    for (let entry = line.first; entry && job.attempts.length < MOST_PER_JOB; entry = line.first) {
      time += this.#expectedTime(entry, job.attempts.length);
      if (job.attempts.length > 0 && (time > JOB_TIME || (rival && byRank(rival, entry) < 0))) break;
      const { run, task, settings } = entry;
      const instance = takeFirst(entry);
      const index = job.attempts.length;
      instance.abort = () => lane.abort(index);
      beginAttempt(engine, instance, {
        state: "running",
        queuedAt: entry.queuedAt,
        now,
        pool: line.pool,
        slots: line.slots,
      });
      if (job.runs.at(-1) !== run.info) job.runs.push(run.info);
      job.attempts.push({
        run: job.runs.length - 1,
        taskId: task.id,
        mapIndex: instance.mapIndex,
        attempt: instance.row.attempt,
        inputs: run.graph!.inputs(task.id, instance.mapIndex),
        timeout: settings.timeout,
      });
      reservation.instances.push(instance);
      reservation.entries.push(entry);
    }
    if (lane.ledger) engine.loop.writes.run(...lane.ledger.open(job));
    reservation.left = job.attempts.length;
    for (const { limit, amount } of line.needs) limit.held += amount;
    this.jobs++;
    this.#reserved.push(reservation);
  }

  /** Infinite for a task that must have a job to itself. Trust grows with the attempts that were timed. */
  #expectedTime({ run, task }: Entry, position: number): number {
    const pace = this.#paces.get(task);
    const alone = task.manifest.options.isolation === "shared" || hasListener(run, "onTaskRunning");
    return alone || !pace || position >= 4 * pace.samples ? Infinity : pace.average;
  }

  /** After the commit: starts what it reserved. */
  start(): void {
    if (this.#reserved.length === 0) return;
    for (const reservation of this.#reserved.splice(0)) reservation.lane.run(reservation.job, reservation);
  }

  /** After a failed commit: puts back what it reserved. */
  revoke(): void {
    for (const reservation of this.#reserved.splice(0)) {
      reservation.lane.release();
      const result = { outcome: { type: "unstarted" }, startedAt: 0, endedAt: 0 } as const;
      for (const index of reservation.instances.keys()) this.conclude(reservation, index, result);
    }
  }

  conclude(reservation: Reservation, index: number, result: AttemptResult): void {
    const instance = reservation.instances[index]!;
    if (--reservation.left === 0) {
      for (const { limit, amount } of reservation.line.needs) limit.held -= amount;
      if (reservation.lane.ledger) this.engine.loop.writes.run(...reservation.lane.ledger.close());
      this.jobs--;
      this.stale = true;
    }
    if (result.outcome.type !== "unstarted" && result.startedAt > 0)
      this.#time(instance.task, result.endedAt - result.startedAt);
    concludeAttempt(this.engine, instance, result, reservation.entries[index]);
  }

  #time(task: TaskPlan, duration: number): void {
    const pace = this.#paces.get(task);
    if (!pace) this.#paces.set(task, { average: duration, samples: 1 });
    else pace.average += (duration - pace.average) / Math.min(++pace.samples, 32);
  }
}
