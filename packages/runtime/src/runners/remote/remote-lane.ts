import { REVOKED, type JobStatus, type Report } from "../../store/jobs.js";
import type { JobRow } from "../../store/rows.js";
import { interrupted, unstarted } from "../recovered.js";
import type { AttemptResult, Job, JobListener, Lane, Placement } from "../types.js";
import type { Broker } from "./broker.js";

export const WORKER_LOST = "worker died or stopped answering";

export interface LaneEvents {
  readonly broker: Broker;
  /** Takes a place that a worker has just freed, and gives that worker. */
  takeVacancy(queue: string): string | undefined;
  started(lane: RemoteLane): void;
  recorded(lane: RemoteLane): void;
  aborted(lane: RemoteLane): void;
  freed(lane: RemoteLane): void;
}

/** One job's way through the broker, as its scheduler sees it. */
export class RemoteLane implements Lane {
  /** When its ticket was sent. */
  sentAt: number | undefined;
  /** The worker that it was handed over to, or that had claimed it at the last look. */
  worker: string | null = null;
  /** The last signal about it, if that has overtaken the answer to its commit. */
  earlySignal: string | undefined;
  readonly aborts = new Set<number>();
  readonly #open = new Set<number>();
  #listener: JobListener | undefined;

  constructor(
    readonly id: string,
    private readonly owner: string,
    readonly placement: Placement,
    private readonly events: LaneEvents,
  ) {}

  prepare(job: Job): JobRow {
    const { id, owner, placement } = this;
    const worker = (this.worker = this.events.takeVacancy(placement.queue) ?? null);
    const isSent = worker !== null || this.events.broker.isStore;
    const handover = isSent ? { worker, ticket: JSON.stringify({ id, ...placement }) } : undefined;
    return { id, owner, queue: placement.queue, job: JSON.stringify(job), handover };
  }

  recorded(): void {
    this.events.recorded(this);
  }

  run(job: Job, listener: JobListener): void {
    for (const index of job.attempts.keys()) this.#open.add(index);
    this.#listener = listener;
    this.sentAt = Date.now();
    this.events.started(this);
  }

  abort(index: number): void {
    if (!this.#open.has(index)) return;
    this.aborts.add(index);
    this.events.aborted(this);
  }

  get isAborting(): boolean {
    return [...this.aborts].some((index) => this.#open.has(index));
  }

  release(): void {
    this.events.freed(this);
  }

  reported({ ended, noted }: Report): void {
    for (const index of this.#open) {
      if (ended[index]) this.#end(index, ended[index]);
      else if (noted[index]) this.#listener!.noted(index, noted[index]);
    }
  }

  /** Takes in what the store says about the job. */
  update({ worker, lost, report }: JobStatus): void {
    if (!this.#listener) return;
    this.worker = worker;
    if (report !== null && report !== this.#lastReport) this.reported(JSON.parse(report) as Report);
    this.#lastReport = report;
    if (worker !== REVOKED && !lost) return;
    for (const index of this.#open) this.#end(index, lost ? interrupted(WORKER_LOST) : unstarted());
  }

  #lastReport: string | null = null;

  #end(index: number, result: AttemptResult): void {
    this.#open.delete(index);
    if (this.#open.size === 0) this.release();
    this.#listener!.ended(index, result);
  }
}
