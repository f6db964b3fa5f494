/** A job on a remote worker, as its row in `jobs` shows it. It outlives its scheduler. */
import type { LeftJob } from "@taskflow/runtime/runners/recovered";
import type { AttemptResult, Job, JobListener, Recovered } from "@taskflow/runtime/runners/types";
import type { Database } from "@taskflow/runtime/store/database";
import type { Process } from "./world.js";

/** The owner that stands for every remote worker. */
export const REMOTE_WORKER = "remote";

export class RemoteJob {
  readonly #results = new Map<number, AttemptResult>();
  readonly #followers: { place: number; tell(result: AttemptResult): void }[] = [];

  constructor(
    private readonly db: Database,
    readonly id: string,
    private readonly job: Job,
    readonly abort: (place: number) => void,
  ) {
    void db.run("UPDATE jobs SET worker = ? WHERE id = ?", [REMOTE_WORKER, id]);
  }

  ended(place: number, result: AttemptResult) {
    this.#results.set(place, result);
    if (this.#results.size === this.job.attempts.length)
      void this.db.run("UPDATE jobs SET done = 1 WHERE id = ?", [this.id]);
    for (const follower of this.#followers) if (follower.place === place) follower.tell(result);
  }

  /** The job as its journal has it, except for the attempts that have not ended. */
  recovered(journalled: LeftJob): LeftJob<Recovered["result"]> {
    const resultOf = (place: number) =>
      this.#results.has(place) ? journalled.resultOf(place) : { job: this.id, place, needs: this.job.needs! };
    return { ...journalled, resultOf };
  }

  follow(process: Process, place: number, listener: JobListener) {
    const tell = (result: AttemptResult) => process.after(process.world.below(20), () => listener.ended(0, result));
    if (this.#results.has(place)) tell(this.#results.get(place)!);
    else this.#followers.push({ place, tell });
  }
}
