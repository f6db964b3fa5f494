/** Sends `spread` to the runs whose instances a repair of another run has made stale. The store lists them until it is done. */
import { isTaskflowError, messageOf } from "@taskflow/sdk/errors";
import type { Database } from "../store/database.js";
import { readRunsToSpread } from "../store/readers.js";
import type { Router } from "./routing.js";

/** Commands that are sent together share their commits. */
const RUNS_AT_ONCE = 50;

export interface ReaderParts {
  db: Database;
  send: Router["send"];
  /** Whether it may take over an unfinished run. Otherwise the run's next owner does the `spread`. */
  takesOrphans: boolean;
  /** Repeats work while the store is away. */
  persist<T>(work: () => Promise<T>): Promise<T>;
  warn(message: string): void;
}

export class Readers {
  /** Whether `tell` is under way. */
  isTelling = false;
  #isAskedAgain = false;

  constructor(private readonly parts: ReaderParts) {}

  /** Goes on until no run is left, apart from those that refuse twice. It never rejects. */
  async tell(): Promise<void> {
    const { db, send, takesOrphans, persist, warn } = this.parts;
    this.#isAskedAgain = true;
    if (this.isTelling) return;
    this.isTelling = true;
    const [refusedOnce, refused] = [new Set<string>(), new Set<string>()];
    const tellOne = (runId: string): Promise<unknown> =>
      persist(() => send(runId, { type: "spread" })).catch((error: unknown) => {
        if (!isTaskflowError(error)) throw error;
        // A run that breaks refuses the commands that are waiting, and serves the next once its failure is stored.
        if (!refusedOnce.has(runId)) return void refusedOnce.add(runId);
        refused.add(runId);
        warn(
          `The run ${runId} read a result that was replaced, and shows only a part of what is stale: ${error.message}`,
        );
      });
    try {
      while (this.#isAskedAgain) {
        this.#isAskedAgain = false;
        const runIds = (await persist(() => readRunsToSpread(db, takesOrphans))).filter((id) => !refused.has(id));
        for (let at = 0; at < runIds.length; at += RUNS_AT_ONCE)
          await Promise.all(runIds.slice(at, at + RUNS_AT_ONCE).map(tellOne));
        this.#isAskedAgain ||= runIds.length > 0;
      }
    } catch (error) {
      warn(messageOf(error));
    }
    this.isTelling = false;
  }
}
