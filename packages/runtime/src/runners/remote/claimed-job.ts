import type { AttemptResult, Job, JobListener, Lane, Notes } from "../types.js";
import type { Report, WorkerJobs } from "../../store/jobs.js";
import type { HeldLogs } from "./held-logs.js";

/** A job that ends sooner than this, in milliseconds, is reported once. */
const REPORT_DELAY = 15;
/** A job that has had nothing to report for this long names its worker, so that the web app can say where it runs. */
const NAMING_DELAY = 250;

/** Runs a job that this worker has claimed, and reports on it until the store has the last word. */
export class ClaimedJob implements JobListener {
  /** Resolves when its processes are done and that is stored; rejects if the store refuses it. */
  readonly finished: Promise<void>;
  readonly #report: Report = { ended: {}, noted: {} };
  #left: number;
  #timer: NodeJS.Timeout | undefined;
  readonly #naming = setTimeout(() => this.noted(0, {}), NAMING_DELAY);
  #sending: Promise<unknown> = Promise.resolve();
  #finish!: (sent: Promise<void>) => void;

  constructor(
    private readonly id: string,
    private readonly job: Job,
    private readonly lane: Lane,
    private readonly worker: { name: string; jobs: WorkerJobs; logs: HeldLogs },
  ) {
    this.#left = job.attempts.length;
    this.finished = new Promise((resolve) => (this.#finish = resolve));
    lane.run(job, this);
  }

  /** Aborts these attempts, or all. */
  abort(indexes: Iterable<number> = this.job.attempts.keys()): void {
    for (const index of indexes) if (!this.#report.ended[index]) this.lane.abort(index);
  }

  ended(index: number, result: AttemptResult): void {
    clearTimeout(this.#naming);
    delete this.#report.noted[index];
    this.#report.ended[index] = { ...result, notes: { ...result.notes, worker: this.worker.name } };
    if (--this.#left > 0) {
      // The journal has this result already, and `salvageJournals` can restore only a short log.
      this.worker.logs.hurry();
      return this.#sendSoon();
    }
    // The last report need not wait its turn, since the store takes none after it.
    this.#finish(this.#send());
  }

  noted(index: number, notes: Notes): void {
    clearTimeout(this.#naming);
    this.#report.noted[index] = { ...notes, worker: this.worker.name };
    this.#sendSoon();
  }

  #sendSoon(): void {
    const send = (): unknown => this.#left > 0 && this.#send().catch(() => {});
    this.#timer ??= setTimeout(() => void (this.#sending = this.#sending.then(send)), REPORT_DELAY);
  }

  #send(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const { runs, attempts } = this.job;
    const logs = attempts
      .filter((_, index) => this.#report.ended[index])
      .map(({ run, taskId, mapIndex, attempt }) => ({ runId: runs[run]!.runId, taskId, mapIndex, attempt }));
    return this.worker.logs.storeBefore(logs, this.worker.jobs.report(this.id, this.#report, this.#left === 0));
  }
}
