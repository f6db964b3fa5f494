import type { Database } from "../../store/database.js";
import { OwnerJobs, REVOKED, type Report } from "../../store/jobs.js";
import { interrupted, unstarted } from "../recovered.js";
import type { JobListener, JobPlace } from "../types.js";
import { WORKER_LOST } from "./remote-lane.js";

const POLL_INTERVAL = 200;

interface Adopted extends JobPlace {
  listener: JobListener;
  isAborted: boolean;
  /** The last report that the listener has heard of. */
  report?: string | null;
}

/** Follows the attempts that remote workers began for an earlier scheduler. */
export class AdoptedAttempts {
  readonly #jobs: OwnerJobs;
  readonly #open = new Set<Adopted>();
  #timer: NodeJS.Timeout | undefined;

  constructor(db: Database, owner: string) {
    this.#jobs = new OwnerJobs(db, owner);
  }

  /** Gives the function that aborts the attempt. */
  adopt(where: JobPlace, listener: JobListener): () => void {
    const adopted: Adopted = { ...where, listener, isAborted: false };
    this.#open.add(adopted);
    this.#lookAfter(0);
    return () => void (adopted.isAborted = true);
  }

  close(): void {
    this.#open.clear();
    clearTimeout(this.#timer);
  }

  /** A look that fails, while the database is away, is repeated by the next. */
  #lookAfter(delay: number): void {
    const look = async (): Promise<void> => {
      await this.#look().catch(() => {});
      this.#timer = undefined;
      if (this.#open.size > 0) this.#lookAfter(POLL_INTERVAL);
    };
    this.#timer ??= setTimeout(() => void look(), delay);
  }

  async #look(): Promise<void> {
    const open = [...this.#open];
    for (const { job, place, isAborted } of open) if (isAborted) await this.#jobs.abort(job, [place]);
    const statuses = new Map((await this.#jobs.left()).map((status) => [status.id, status]));
    for (const adopted of open) {
      const { report = null, lost = true, worker } = statuses.get(adopted.job) ?? {};
      const left = lost ? interrupted(WORKER_LOST) : worker === REVOKED ? unstarted() : undefined;
      if (!left && report === adopted.report) continue;
      adopted.report = report;
      const { ended, noted } = JSON.parse(report ?? "{}") as Partial<Report>;
      const result = ended?.[adopted.place] ?? left;
      const notes = noted?.[adopted.place];
      if (result && this.#open.delete(adopted)) adopted.listener.ended(0, result);
      else if (notes) adopted.listener.noted(0, notes);
    }
  }
}
