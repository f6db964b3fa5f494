import { isFinal } from "@taskflow/sdk/states";
import { noSuchRun } from "../machine/machine.js";
import type { Queries } from "../store/database.js";
import type { RunRow } from "../store/rows.js";
import { readRun } from "../store/run-reads.js";

/** Those who wait for runs to end. */
export class Endings {
  readonly #waiting = new Map<string, { resolve(row: RunRow): void; reject(error: unknown): void }[]>();
  #failure: { error: unknown } | undefined;

  /** @param isExecuting Whether a run's end is still to come in one of this scheduler's commits. */
  constructor(
    private readonly db: Queries,
    private readonly isExecuting: (runId: string) => boolean,
  ) {}

  of(runId: string): Promise<RunRow> {
    return new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure.error);
      const waiter = { resolve, reject };
      if (!this.#waiting.get(runId)?.push(waiter)) this.#waiting.set(runId, [waiter]);
      if (!this.isExecuting(runId)) this.look([runId]).catch(reject);
    });
  }

  /** Reads the runs that other processes may have ended. */
  async look(runIds: Iterable<string> = this.#waiting.keys()): Promise<void> {
    for (const runId of runIds) {
      if (this.isExecuting(runId)) continue;
      const row = await readRun(this.db, runId);
      if (!row) throw noSuchRun(runId);
      this.tell(row);
    }
  }

  /** Takes a row that is on disk. */
  tell(row: RunRow): void {
    if (!isFinal(row.state)) return;
    for (const { resolve } of this.#waiting.get(row.run_id) ?? []) resolve({ ...row });
    this.#waiting.delete(row.run_id);
  }

  fail(error: unknown): void {
    this.#failure = { error };
    for (const { reject } of [...this.#waiting.values()].flat()) reject(error);
  }
}
