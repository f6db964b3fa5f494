/** Offers jobs to remote workers, as many as they have room for, and follows each to its end. */
import { setTimeout as sleep } from "node:timers/promises";
import type { RunnerContext, Lane, Placement } from "../types.js";
import type { Reason } from "../../graph/types.js";
import type { Database } from "../../store/database.js";
import type { Broker } from "./broker.js";
import { roomFor } from "./capacity.js";
import { OwnerJobs, type Report } from "../../store/jobs.js";
import { RemoteLane, type LaneEvents } from "./remote-lane.js";
import { listWorkers, type WorkerInfo } from "../../store/workers.js";

/** In milliseconds, with signals from workers and without. */
const POLL_INTERVAL = { heard: 250, unheard: 25 };
/** A job that no worker has claimed by then goes back in line. This also replaces a ticket that the broker lost. */
const CLAIM_TIMEOUT = 2000;
/** Another scheduler's shorter jobs are not counted against the workers' room: the broker's order shares it out. */
const LONG_JOB = 1000;
/**
 * A job that follows the end of another is handed over to that worker, which has room and warm code. That spares the
 * round trips of the broker and of the claim. The place is kept this long after the end is heard, and after it is recorded.
 */
const HANDOVER_WITHIN = { heard: 500, recorded: 20 };
const CLOSE_TIMEOUT = 10_000;

export class RemoteLanes implements LaneEvents {
  readonly #jobs: OwnerJobs;
  readonly #lanes = new Map<string, RemoteLane>();
  #workers: WorkerInfo[] = [];
  /** The jobs that take up room, by queue. */
  #out = new Map<string, number>();
  /** The places that workers have just freed, by the job that had each. */
  readonly #vacancies = new Map<RemoteLane, { worker: string; until: number }>();
  #refused = false;
  #lastJob = 0;
  #looking = false;
  #lookedAt = 0;
  readonly #timer = setInterval(() => this.#pollIfDue(), POLL_INTERVAL.unheard).unref();

  constructor(
    private readonly db: Database,
    readonly broker: Broker,
    private readonly context: RunnerContext,
    private readonly hearsSignals: () => boolean,
  ) {
    this.#jobs = new OwnerJobs(db, context.ownerId);
  }

  acquire(placement: Placement): Lane | Reason {
    const fresh = Date.now() - this.#lookedAt < CLAIM_TIMEOUT;
    if (!fresh || roomFor(placement.queue, this.#workers, this.#out) <= 0) {
      this.#refused = true;
      if (!fresh) this.#poll();
      const { queue } = placement;
      const isUnserved = this.#lookedAt > 0 && !this.#workers.some(({ queues }) => queues.includes(queue));
      return { type: isUnserved ? "no_worker" : "worker", queue };
    }
    const { ownerId } = this.context;
    const lane = new RemoteLane(`${ownerId}-${++this.#lastJob}`, ownerId, placement, this);
    this.#lanes.set(lane.id, lane);
    this.#count(placement.queue, 1);
    return lane;
  }

  #count(queue: string, change: number): void {
    this.#out.set(queue, Math.max(0, (this.#out.get(queue) ?? 0) + change));
  }

  takeVacancy(queue: string): string | undefined {
    for (const [lane, { worker, until }] of this.#vacancies) {
      const isFresh = Date.now() <= until;
      if (!isFresh || lane.placement.queue === queue) this.#vacancies.delete(lane);
      if (isFresh && lane.placement.queue === queue) return worker;
    }
    return undefined;
  }

  recorded(lane: RemoteLane): void {
    const vacancy = this.#vacancies.get(lane);
    if (vacancy) vacancy.until = Math.min(vacancy.until, Date.now() + HANDOVER_WITHIN.recorded);
  }

  started({ id, placement, worker, earlySignal }: RemoteLane): void {
    if (worker === null && !this.broker.isStore) this.broker.send({ id, ...placement });
    if (earlySignal !== undefined) this.hear(earlySignal);
  }

  aborted(): void {
    setImmediate(() => this.#poll());
  }

  freed(lane: RemoteLane): void {
    this.#lanes.delete(lane.id);
    this.#count(lane.placement.queue, -1);
  }

  /** A worker's signal: a job's id, its own if it can be handed a job, then the job's report if that fitted. */
  hear(signal: string): void {
    const [id = "", worker = ""] = signal.split(" ", 2);
    const report = signal.slice(id.length + worker.length + 2);
    const lane = this.#lanes.get(id);
    if (!lane) return;
    if (lane.sentAt === undefined) return void (lane.earlySignal = signal);
    if (report === "") return void this.#jobs.status(id).then((status) => status && lane.update(status), ignore);
    lane.reported(JSON.parse(report) as Report);
    if (worker !== "" && !this.#lanes.has(id))
      this.#vacancies.set(lane, { worker, until: Date.now() + HANDOVER_WITHIN.heard });
  }

  #pollIfDue(): void {
    if (!this.hearsSignals() || Date.now() - this.#lookedAt >= POLL_INTERVAL.heard) this.#poll();
  }

  /** A look that fails, while the database is away, is repeated by the next. */
  #poll(): void {
    if (this.#looking || (this.#lanes.size === 0 && !this.#refused)) return;
    this.#looking = true;
    void this.#look()
      .catch(ignore)
      .finally(() => (this.#looking = false));
  }

  async #look(): Promise<void> {
    for (const lane of this.#lanes.values()) {
      if (lane.sentAt === undefined) continue;
      const overdue = Date.now() - lane.sentAt > CLAIM_TIMEOUT;
      if (lane.worker === null && (overdue || lane.aborts.size > 0)) await this.#jobs.revoke(lane.id);
      if (lane.aborts.size > 0) await this.#jobs.abort(lane.id, [...lane.aborts]);
    }
    const [statuses, workers, foreign] = await Promise.all([
      this.#jobs.statuses(),
      listWorkers(this.db),
      this.#jobs.othersOlderThan(LONG_JOB),
    ]);
    for (const status of statuses) this.#lanes.get(status.id)?.update(status);

    this.#lookedAt = Date.now();
    this.#workers = workers.filter(({ draining }) => !draining);
    this.#out = new Map();
    const own = [...this.#lanes.values()].map(({ placement, worker }) => ({ queue: placement.queue, worker }));
    for (const { queue, worker } of [...own, ...foreign]) {
      if (worker === null || this.#workers.some(({ id }) => id === worker)) this.#count(queue, 1);
    }
    if (!this.#refused) return;
    this.#refused = false;
    this.context.onCapacity();
  }

  /** Waits a while for the attempts that are being aborted. The others go on, for the next scheduler to adopt. */
  async close(): Promise<void> {
    const isAborting = (): boolean => [...this.#lanes.values()].some((lane) => lane.isAborting);
    for (const giveUpAt = Date.now() + CLOSE_TIMEOUT; isAborting() && Date.now() < giveUpAt;) await sleep(20);
    clearInterval(this.#timer);
    await this.broker.close();
  }
}

function ignore(): void {}
