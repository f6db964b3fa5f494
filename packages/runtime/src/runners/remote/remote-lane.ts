import type { AttemptResult, Job, JobListener, Lane, Outcome, Placement } from "../types.js";
import type { Statement } from "../../store/database.js";
import { deleteJob, insertJob, REVOKED, type JobStatus, type Report } from "./jobs.js";

export const WORKER_LOST: Outcome = {
  type: "interrupted",
  message: "The attempt was interrupted: its worker died or stopped answering. `taskflow resume` runs it again.",
};

export function resultOf(outcome: Outcome): AttemptResult {
  return { outcome, startedAt: 0, endedAt: Date.now() };
}

export interface LaneEvents {
  started(lane: RemoteLane): void;
  aborted(lane: RemoteLane): void;
  freed(lane: RemoteLane): void;
}

/** One job's way through the broker, as its scheduler sees it. */
export class RemoteLane implements Lane {
  /** When its ticket was sent. */
  sentAt: number | undefined;
  /** The worker that had claimed it at the last look. */
  worker: string | null = null;
  readonly aborts = new Set<number>();
  readonly #open = new Set<number>();
  #listener: JobListener | undefined;

  constructor(
    readonly id: string,
    private readonly owner: string,
    readonly placement: Placement,
    private readonly events: LaneEvents,
  ) {}

  readonly ledger = {
    open: (job: Job): Statement => insertJob(this.id, this.owner, this.placement.queue, job),
    close: (): Statement => deleteJob(this.id),
  };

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

  abortAll(): void {
    for (const index of this.#open) this.abort(index);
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
    this.worker = worker;
    if (report !== null && report !== this.#lastReport) this.reported(JSON.parse(report) as Report);
    this.#lastReport = report;
    if (worker !== REVOKED && !lost) return;
    for (const index of this.#open) this.#end(index, resultOf(lost ? WORKER_LOST : { type: "unstarted" }));
  }

  #lastReport: string | null = null;

  #end(index: number, result: AttemptResult): void {
    this.#open.delete(index);
    if (this.#open.size === 0) this.release();
    this.#listener!.ended(index, result);
  }
}
