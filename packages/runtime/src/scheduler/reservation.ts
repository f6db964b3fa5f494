import { sizeOf } from "../graph/inputs.js";
import type { AttemptRequest, AttemptResult, Job, JobListener, Lane, Notes } from "../runners/types.js";
import { beginAttempt, concludeAttempt, noteAttempt } from "./attempts.js";
import type { Engine } from "./engine.js";
import type { Line } from "./lines.js";
import { takeFirst, type Entry, type Instance } from "./live-run.js";
import { followersOf, Relay } from "./relay.js";

const MOST_ATTEMPTS = 512;
/** Of inputs and params. Sending more would use up the time in which the job's later attempts may start. */
const MOST_CHARACTERS = 256 * 1024;

/** The scheduler's side of one job. It holds the job's claims until its last attempt is concluded. */
export class Reservation implements JobListener {
  readonly job: Job;
  /** By position in the job. A follower has none until it is begun. */
  readonly #instances: Instance[] = [];
  readonly #entries: Entry[] = [];
  #size = 0;
  #concluded = 0;
  #relay: Relay | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly line: Line,
    readonly lane: Lane,
    id: number,
  ) {
    this.job = { id, build: line.placement.build, runs: [], attempts: [], baseUrl: engine.baseUrl };
    for (const { limit, amount } of line.needs) limit.held += amount;
    engine.dispatcher.jobs++;
  }

  get isFull(): boolean {
    return this.job.attempts.length >= MOST_ATTEMPTS || this.#size >= MOST_CHARACTERS;
  }

  /** Adds an attempt of the entry's first instance. */
  add(entry: Entry): void {
    const { runs, attempts } = this.job;
    const { run, task, settings } = entry;
    const { mapIndex, row } = this.#begin(attempts.length, entry);
    if (runs.at(-1) !== run.info) {
      // The same params as the run before are not sent again.
      if (runs.length > 0 && runs.at(-1)!.params !== run.info.params) this.#size += run.info.params.length;
      runs.push(run.info);
    }
    this.#push({
      run: runs.length - 1,
      taskId: task.id,
      mapIndex,
      attempt: row.attempt,
      inputs: run.graph!.inputs(task.id, mapIndex),
      timeout: settings.timeout,
    });
  }

  /** Makes a relay of a job whose only attempt came from `head`, if that has followers. */
  addFollowers({ run, task }: Entry): void {
    const { attempts } = this.job;
    for (const follower of followersOf(run, task)) {
      if (this.isFull) break;
      this.#push(follower);
    }
    if (attempts.length === 1) return;
    this.#relay = new Relay(this.engine, run, attempts, {
      begin: (index, entry) => this.#begin(index, entry),
      conclude: (index, result) => this.#conclude(index, result),
    });
  }

  /** Puts back a job that was not started. */
  revoke(): void {
    this.lane.release();
    const result = { outcome: { type: "unstarted" }, startedAt: 0, endedAt: 0 } as const;
    for (const index of this.job.attempts.keys()) this.#ended(index, result);
  }

  ended(index: number, result: AttemptResult): void {
    this.engine.loop.post(() => this.#ended(index, result));
  }

  noted(index: number, notes: Notes): void {
    const note = (): void => this.engine.loop.post(() => noteAttempt(this.engine, this.#instances[index]!, notes));
    if (this.#instances[index]) note();
    else void this.recorded(index)?.then(() => this.#instances[index] && note());
  }

  recorded(count: number): Promise<void> | undefined {
    return this.#relay?.recorded(count);
  }

  #push(request: AttemptRequest): void {
    this.job.attempts.push(request);
    this.#size += sizeOf(request.inputs);
  }

  #begin(index: number, entry: Entry): Instance {
    const { engine, lane } = this;
    const { pool, slots } = this.line;
    const instance = (this.#instances[index] = takeFirst(entry));
    this.#entries[index] = entry;
    instance.abort = () => lane.abort(index);
    beginAttempt(engine, instance, {
      state: "running",
      queuedAt: entry.queuedAt,
      now: engine.clock.now(),
      pool,
      slots,
    });
    return instance;
  }

  #ended(index: number, result: AttemptResult): void {
    if (this.#relay) this.#relay.ended(index, result);
    else this.#conclude(index, result);
  }

  #conclude(index: number, result: AttemptResult): void {
    const { dispatcher, loop } = this.engine;
    if (++this.#concluded === this.job.attempts.length) {
      for (const { limit, amount } of this.line.needs) limit.held -= amount;
      if (this.lane.ledger) loop.writes.run(...this.lane.ledger.close());
      dispatcher.jobs--;
      dispatcher.stale = true;
    }
    const instance = this.#instances[index];
    if (!instance) return;
    if (result.outcome.type !== "unstarted" && result.startedAt > 0)
      dispatcher.time(instance, result.endedAt - result.startedAt);
    concludeAttempt(this.engine, instance, result, this.#entries[index]);
  }
}
