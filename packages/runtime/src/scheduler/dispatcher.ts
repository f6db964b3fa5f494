/**
 * Turns ready entries into jobs. A job holds one claim on its limits and one lane. Tasks that have proved quick go
 * several to a job, which spares each its own commit and round trip; the lane gives back those that it does not reach.
 */
import TinyQueue from "tinyqueue";
import type { Reason } from "../graph/types.js";
import type { Lane } from "../runners/types.js";
import type { Engine } from "./engine.js";
import { hasListener } from "./events.js";
import { byRank, Lines, type Line } from "./lines.js";
import type { Entry, Instance } from "./live-run.js";
import { addSample, paceOf } from "./paces.js";
import { extendStreak } from "./relay.js";
import { Reservation } from "./reservation.js";

/** How long a job of several attempts is meant to take, in milliseconds. */
const JOB_TIME = 12;
const NO_PROCESS: Reason = { type: "process" };

export class Dispatcher {
  readonly lines: Lines;
  /** The jobs that executors have. */
  jobs = 0;
  /** Set while the scheduler drains. */
  paused = false;
  /** Whether anything has happened that a dispatch could act on. */
  stale = false;
  #reserved: Reservation[] = [];
  #lastJob = 0;

  constructor(private readonly engine: Engine) {
    this.lines = new Lines(engine.limits);
  }

  push(entry: Entry): void {
    if (entry.run.relay?.takes(entry)) return;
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
    const reservation = new Reservation(this.engine, line, lane, ++this.#lastJob);
    const { job } = reservation;
    const head = line.first!;
    let time = 0;
    for (let entry = line.first; entry && !reservation.isFull; entry = line.first) {
      time += this.#expectedTime(entry, job.attempts.length);
      if (job.attempts.length > 0 && (time > JOB_TIME || (rival && byRank(rival, entry) < 0))) break;
      reservation.add(entry);
    }
    // A follower never stands in line, so it must be sure to overtake nothing.
    if (
      lane.relays &&
      job.attempts.length === 1 &&
      !this.lines.waiting &&
      line.needs.every(({ limit }) => limit.hasRoom)
    )
      reservation.addFollowers(head);
    if (lane.ledger) this.engine.loop.writes.run(...lane.ledger.open(job));
    this.#reserved.push(reservation);
  }

  /** Infinite for a task that must have a job to itself. Trust grows with the attempts that were timed. */
  #expectedTime({ run, task }: Entry, position: number): number {
    const pace = paceOf(run.plan, task);
    const alone = task.manifest.options.isolation === "shared" || hasListener(run, "onTaskRunning");
    return alone || position >= 4 * pace.samples ? Infinity : pace.average;
  }

  /** After the commit: starts what it reserved. */
  start(): void {
    if (this.#reserved.length === 0) return;
    for (const reservation of this.#reserved.splice(0)) reservation.lane.run(reservation.job, reservation);
  }

  /** After a failed commit: puts back what it reserved. */
  revoke(): void {
    for (const reservation of this.#reserved.splice(0)) reservation.revoke();
  }

  /** Notes how long an attempt took, in milliseconds. */
  time({ run, task }: Instance, duration: number): void {
    extendStreak(run, task, duration);
    // A long attempt only ends its job early, so a few of them must not keep the quick ones from sharing jobs.
    addSample(paceOf(run.plan, task), Math.min(duration, 2 * JOB_TIME));
  }
}
