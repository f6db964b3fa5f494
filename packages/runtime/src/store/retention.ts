/** The deletions behind `retention/retention.ts`, which explains the marks. */
import type { Database } from "./database.js";
import type { RunRow } from "./rows.js";

const RUNS_AT_ONCE = 100;
/** The builds of this many deploys stay, so that they can be rolled back to. */
const KEPT_DEPLOYS = 10;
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
  "recovered",
  "edit_steps",
  "backend_values",
  "answers",
];

/** A run stays while its backfill is under way, as the backfill would start it again, and while a run that stays links to it. */
const EXPIRED = `SELECT run_id, build FROM runs WHERE run_id > ? AND ended_at < ? AND owner IS NULL
  AND NOT EXISTS (SELECT 1 FROM backfill_ticks tick WHERE tick.backfill_id = runs.backfill_id)
  AND NOT EXISTS (
    SELECT 1 FROM run_links link JOIN runs other ON other.run_id = link.run_id
    WHERE link.other_run_id = runs.run_id AND (other.ended_at IS NULL OR other.ended_at >= ?))
  ORDER BY run_id LIMIT ${RUNS_AT_ONCE}`;

/** What is kept of a run between the two steps of its removal. */
export type Marked = Pick<RunRow, "run_id" | "build">;

export async function readMarks(db: Database): Promise<Marked[]> {
  const rows = await db.all<{ value: string }>("SELECT value FROM settings WHERE name LIKE ?", [`${MARK}%`]);
  return rows.map(({ value }) => JSON.parse(value) as Marked);
}

/** Deletes and marks the next runs that ended before `before`, from the run id `after` on. */
export async function markExpired(db: Database, after: string, before: number): Promise<Marked[]> {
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

/** Every value that the run gave its `xcomBackend`, also in attempts that failed or were cleared. */
export async function backendHandles(db: Database, { run_id }: Marked): Promise<string[]> {
  const rows = await db.all<{ handle: string }>("SELECT DISTINCT handle FROM backend_values WHERE run_id = ?", [
    run_id,
  ]);
  return rows.map(({ handle }) => handle);
}

/** Deletes the remaining rows of marked runs, and their marks. */
export function deleteMarked(db: Database, runs: Marked[]): Promise<void> {
  return db.transaction(async (tx) => {
    for (const { run_id } of runs) {
      for (const table of RUN_TABLES) await tx.run(`DELETE FROM ${table} WHERE run_id = ?`, [run_id]);
      await tx.run("DELETE FROM settings WHERE name = ?", [MARK + run_id]);
    }
  });
}

/** Removes the old backfills, asset events and builds that nothing needs. Resolves with the builds' hashes. */
export async function deleteUnused(db: Database, before: number): Promise<string[]> {
  const needed = new Set((await readMarks(db)).map(({ build }) => build));
  return db.transaction(async (tx) => {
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
       AND hash NOT IN (SELECT build FROM deploys ORDER BY id DESC LIMIT ${KEPT_DEPLOYS})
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
}
