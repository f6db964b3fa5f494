/**
 * Removes what is older than the config's `retention`.
 *
 * A run goes in two steps. One transaction deletes its row, after which nobody can see or resume it, and leaves a mark
 * in `settings`. The rest, which may be large and partly outside the database, goes afterwards, and the mark last. So a
 * crash or a failing `xcomBackend` leaves only marked runs, which the next pass finishes.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { BACKEND_PREFIX } from "../blobs/handles.js";
import type { Store } from "../store.js";
import type { RunRow } from "../store/rows.js";

const RUNS_AT_ONCE = 100;
const HANDLES_AT_ONCE = 100;
const MARK = "removing:";
const RUN_TABLES = [
  "instances",
  "attempts",
  "expansions",
  "waits",
  "xcoms",
  "instance_state",
  "outbox",
  "commands",
  "sla_misses",
  "run_links",
  "notes",
];

/** A run stays while its backfill is under way, which would start it again, or a run that stays links to it. */
const EXPIRED = `SELECT run_id, build, result FROM runs WHERE run_id > ? AND ended_at < ? AND owner IS NULL
  AND NOT EXISTS (SELECT 1 FROM backfill_ticks tick WHERE tick.backfill_id = runs.backfill_id)
  AND NOT EXISTS (
    SELECT 1 FROM run_links link JOIN runs other ON other.run_id = link.run_id
    WHERE link.other_run_id = runs.run_id AND (other.ended_at IS NULL OR other.ended_at >= ?))
  ORDER BY run_id LIMIT ${RUNS_AT_ONCE}`;

type Marked = Pick<RunRow, "run_id" | "build" | "result">;

/** Does nothing unless the current build's config sets `retention`. Resolves with how much it removed. */
export async function applyRetention(
  store: Store,
  { now = Date.now(), signal }: { now?: number; signal?: AbortSignal } = {},
): Promise<{ runs: number; builds: number }> {
  const retention = (await store.builds.current())?.config.retention;
  if (retention === undefined) return { runs: 0, builds: 0 };
  const before = now - retention;
  const failures: unknown[] = [];
  let runs = await removeMarked(store, await readMarks(store), failures);
  for (let after = ""; !signal?.aborted; await nextTurn()) {
    const marked = await markExpired(store, after, before);
    if (marked.length === 0) break;
    runs += await removeMarked(store, marked, failures);
    after = marked.at(-1)!.run_id;
  }
  const builds = await removeUnused(store, before);
  if (failures.length === 0) return { runs, builds };
  throw new TaskflowError(
    "failed",
    `Retention could not remove some values, and will try again: ${messageOf(failures[0])}`,
  );
}

async function readMarks({ db }: Store): Promise<Marked[]> {
  const rows = await db.all<{ value: string }>("SELECT value FROM settings WHERE name LIKE ?", [`${MARK}%`]);
  return rows.map(({ value }) => JSON.parse(value) as Marked);
}

async function markExpired({ db }: Store, after: string, before: number): Promise<Marked[]> {
  // The search may be long, so it takes the writers' lock only once it has found something.
  if (!(await db.get(EXPIRED, [after, before, before]))) return [];
  return db.transaction(async (tx) => {
    const runs = await tx.all<Marked>(EXPIRED, [after, before, before]);
    for (const run of runs) {
      await tx.run("DELETE FROM runs WHERE run_id = ?", [run.run_id]);
      await tx.run("INSERT INTO settings (name, value) VALUES (?, ?)", [MARK + run.run_id, JSON.stringify(run)]);
    }
    return runs;
  });
}

async function backendHandles({ db }: Store, { run_id, result }: Marked): Promise<string[]> {
  const where = `WHERE run_id = ? AND value LIKE '${BACKEND_PREFIX}%'`;
  const sql = `SELECT value FROM instances ${where} UNION SELECT value FROM xcoms ${where}`;
  const handles = (await db.all<{ value: string }>(sql, [run_id, run_id])).map(({ value }) => value);
  return result?.startsWith(BACKEND_PREFIX) && !handles.includes(result) ? [...handles, result] : handles;
}

/** Resolves with the runs that have no value left in a backend. */
async function deleteBackendValues(store: Store, runs: Marked[], failures: unknown[]): Promise<Marked[]> {
  const left = new Map<Marked, string[]>();
  for (const run of runs) {
    const handles = await backendHandles(store, run);
    if (handles.length > 0) left.set(run, handles);
  }
  if (left.size === 0) return runs;
  const { withBackend } = await import("../queries/backend.js");
  await withBackend(store, async (executor) => {
    for (const [run, handles] of left) {
      try {
        while (handles.length > 0)
          await executor.call(run.build, "deleteValues", { handles: handles.splice(0, HANDLES_AT_ONCE) });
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
  await store.db.transaction(async (tx) => {
    for (const { run_id } of runs) {
      for (const table of RUN_TABLES) await tx.run(`DELETE FROM ${table} WHERE run_id = ?`, [run_id]);
      await tx.run("DELETE FROM settings WHERE name = ?", [MARK + run_id]);
    }
  });
  return runs.length;
}

/** Removes the old backfills, asset events and builds that nothing needs. Resolves with the number of builds. */
async function removeUnused(store: Store, before: number): Promise<number> {
  const needed = new Set((await readMarks(store)).map(({ build }) => build));
  const removed = await store.db.transaction(async (tx) => {
    await tx.run(
      `DELETE FROM backfills WHERE created_at < ?
       AND NOT EXISTS (SELECT 1 FROM runs WHERE backfill_id = backfills.id)
       AND NOT EXISTS (SELECT 1 FROM backfill_ticks WHERE backfill_id = backfills.id)`,
      [before],
    );
    await tx.run(
      "DELETE FROM asset_events WHERE created_at < ? AND id <= coalesce((SELECT min(asset_cursor) FROM schedules), id)",
      [before],
    );
    const unused = await tx.all<{ hash: string }>(
      `SELECT hash FROM builds WHERE created_at < ?
       AND hash NOT IN (SELECT value FROM settings WHERE name = 'current_build')
       AND hash NOT IN (SELECT build FROM runs)`,
      [before],
    );
    const hashes = unused.map(({ hash }) => hash).filter((hash) => !needed.has(hash));
    for (const hash of hashes) {
      await tx.run("DELETE FROM build_files WHERE hash = ?", [hash]);
      await tx.run("DELETE FROM builds WHERE hash = ?", [hash]);
    }
    return hashes;
  });
  for (const hash of removed) await store.builds.forget(hash);
  return removed.length;
}
