/**
 * Removes what is older than the config's `retention`.
 *
 * A run goes in two steps. One transaction deletes its row, after which nobody can see or resume it, and leaves a mark
 * in `settings`. The rest, which may be large and partly outside the database, goes afterwards, and the mark last. So a
 * crash or a failing `xcomBackend` leaves only marked runs, which the next pass finishes.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { findRun } from "../queries/runs.js";
import { removeOffloaded } from "../storage/overlay.js";
import type { Store } from "../store.js";
import {
  backendHandles,
  deleteMarked,
  deleteUnused,
  type Marked,
  markChosen,
  markExpired,
  readMarks,
} from "../store/retention.js";

const HANDLES_AT_ONCE = 100;

/** Does nothing unless the current build's config sets `retention`. Resolves with how much it removed. */
export async function applyRetention(
  store: Store,
  { now = Date.now(), signal }: { now?: number; signal?: AbortSignal } = {},
): Promise<{ runs: number; builds: number }> {
  const retention = (await store.builds.current())?.config.retention;
  if (retention === undefined) return { runs: 0, builds: 0 };
  const before = now - retention;
  const failures: unknown[] = [];
  let runs = await removeMarked(store, await readMarks(store.db), failures);
  for (let after = ""; !signal?.aborted; await nextTurn()) {
    const marked = await markExpired(store.db, after, before);
    if (marked.length === 0) break;
    runs += await removeMarked(store, marked, failures);
    after = marked.at(-1)!.run_id;
  }
  const unused = await deleteUnused(store.db, before);
  for (const hash of unused) await store.builds.forget(hash);
  if (failures.length === 0) return { runs, builds: unused.length };
  throw new TaskflowError(
    "failed",
    `Retention could not remove some values, and will try again: ${messageOf(failures[0])}`,
  );
}

/** Removes one run that has ended, as retention would. A `waitFor` that took it turns stale: call `tellReaders` next. */
export async function deleteRun(store: Store, runId: string): Promise<void> {
  await findRun(store.db, runId);
  const failures: unknown[] = [];
  await removeMarked(store, await markChosen(store.db, runId), failures);
  if (failures.length > 0)
    throw new TaskflowError(
      "failed",
      `The run is deleted, but its xcomBackend kept some values: ${messageOf(failures[0])}`,
    );
}

/** Resolves with the runs that have no value left in a backend. */
async function deleteBackendValues(store: Store, runs: Marked[], failures: unknown[]): Promise<Marked[]> {
  const left = new Map<Marked, string[]>();
  for (const run of runs) {
    const handles = await backendHandles(store.db, run);
    if (handles.length > 0) left.set(run, handles);
  }
  if (left.size === 0) return runs;
  const { withBackend } = await import("../queries/backend.js");
  await withBackend(store, async (runner) => {
    for (const [run, handles] of left) {
      try {
        while (handles.length > 0)
          await runner.call(run.build, "deleteValues", { handles: handles.splice(0, HANDLES_AT_ONCE) });
        left.delete(run);
      } catch (error) {
        failures.push(error);
      }
    }
  });
  return runs.filter((run) => !left.has(run));
}

async function removeMarked(store: Store, marked: Marked[], failures: unknown[]): Promise<number> {
  const runs = await deleteBackendValues(store, marked, failures);
  if (runs.length === 0) return 0;
  for (const { run_id } of runs) await Promise.all([store.logs.removeRun(run_id), store.blobs.removeRun(run_id)]);
  for (const { run_id } of runs) await removeOffloaded(store.db, run_id);
  await deleteMarked(store.db, runs);
  return runs.length;
}
