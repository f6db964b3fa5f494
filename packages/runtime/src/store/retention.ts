/** The deletions behind `retention/retention.ts`, which explains the marks. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { OF_RUN } from "./asset-cursor.js";
import { type Database, placeholders, type Transaction } from "./database.js";
import { outdateWaiters } from "./readers.js";
import type { RunRow } from "./rows.js";
import { readRun } from "./run-reads.js";
import { perDateUris } from "./schedules.js";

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
  "group_places",
  "group_retries",
  "held_updates",
  "outbox",
  "commands",
  "sla_misses",
  "run_links",
  "pulls",
  "notes",
  "recovered",
  "left_attempts",
  "edit_steps",
  "backend_values",
  "offloaded",
  "rerun_runs",
  "answers",
  "cache_entries",
  "cache_bypasses",
  "short_logs",
];

/** A run stays while its backfill is under way, as the backfill would start it again, while a rerun waits to open it, and while a run that stays links to it. */
const EXPIRED = `SELECT run_id, build FROM runs WHERE run_id > ? AND ended_at < ? AND owner IS NULL
  AND NOT EXISTS (SELECT 1 FROM backfill_ticks tick WHERE tick.backfill_id = runs.backfill_id)
  AND NOT EXISTS (SELECT 1 FROM rerun_runs WHERE run_id = runs.run_id AND stage = 'waiting')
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
    for (const run of runs) mark(tx, run);
    return runs;
  });
}

function mark(tx: Transaction, { run_id, build }: Marked): void {
  tx.send(`DELETE FROM asset_triggers WHERE ${OF_RUN}`, [run_id]);
  tx.send("DELETE FROM runs WHERE run_id = ?", [run_id]);
  tx.send("INSERT INTO settings (name, value) VALUES (?, ?)", [MARK + run_id, JSON.stringify({ run_id, build })]);
}

/** Deletes and marks a run that a person has chosen. Refuses while anything still needs it. */
export function markChosen(db: Database, runId: string): Promise<Marked[]> {
  return db.transaction(async (tx) => {
    const run = await readRun(tx, runId);
    if (!run) return [];
    const refuse = (problem: string): never => {
      throw new TaskflowError("conflict", `The run ${runId} was not deleted: ${problem}`);
    };
    if (run.ended_at === null) refuse("it has not ended. Cancel it first.");
    if (run.owner !== null) refuse("its callbacks are still to be delivered. Try again once they are.");
    if (await tx.get("SELECT 1 FROM backfill_ticks WHERE backfill_id = ? LIMIT 1", [run.backfill_id]))
      refuse("its backfill is under way. Wait for that, or cancel it.");
    const parent = await tx.get<RunRow>(
      `SELECT runs.run_id FROM run_links link JOIN runs ON runs.run_id = link.run_id
       WHERE link.other_run_id = ? AND link.kind = 'triggered' AND ended_at IS NULL LIMIT 1`,
      [runId],
    );
    if (parent) refuse(`the run ${parent.run_id}, which started it, has not ended.`);
    const resumable = await tx.get<RunRow>(
      `SELECT run_id FROM run_links link JOIN instances USING (run_id, task_id, map_key)
       WHERE link.other_run_id = ? AND link.kind = 'triggered' AND state IN ('failed', 'cancelled') LIMIT 1`,
      [runId],
    );
    if (resumable && run.idempotency_key !== null)
      refuse(
        `a resume of the run ${resumable.run_id}, which started it, would then do its work again. Resume or delete that run first.`,
      );
    mark(tx, run);
    outdateWaiters(tx, runId);
    // An outdated link stays, as it tells `spread` and a resume which `waitFor` is stale.
    await tx.run("DELETE FROM run_links WHERE other_run_id = ? AND (kind <> 'awaited' OR outdated IS NULL)", [runId]);
    await tx.run("UPDATE backfills SET total = total - 1 WHERE id = ?", [run.backfill_id]);
    // This wakes the runs whose `dependsOnPast` it held back.
    await tx.run("UPDATE runs SET changed_at = ? WHERE dag_id = ? AND ended_at IS NULL", [Date.now(), run.dag_id]);
    return [run];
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
      for (const table of RUN_TABLES) tx.send(`DELETE FROM ${table} WHERE run_id = ?`, [run_id]);
      tx.send("DELETE FROM settings WHERE name = ?", [MARK + run_id]);
    }
  });
}

/** Removes the old backfills, reruns, asset events and builds that nothing needs. Resolves with the builds' hashes. */
export async function deleteUnused(db: Database, before: number): Promise<string[]> {
  const needed = new Set((await readMarks(db)).map(({ build }) => build));
  return db.transaction(async (tx) => {
    await tx.run(
      `DELETE FROM backfills WHERE created_at < ?
       AND NOT EXISTS (SELECT 1 FROM runs WHERE backfill_id = backfills.id)
       AND NOT EXISTS (SELECT 1 FROM backfill_ticks WHERE backfill_id = backfills.id)`,
      [before],
    );
    await tx.run("DELETE FROM reruns WHERE created_at < ? AND id NOT IN (SELECT rerun_id FROM rerun_runs)", [before]);
    // A DAG that runs `perDate` needs the last update of each date, since any date may be repaired.
    const dated = await perDateUris(tx);
    const isReplaced = `AND (uri NOT IN (${placeholders(dated)}) OR EXISTS (SELECT 1 FROM asset_events later
      WHERE later.uri = asset_events.uri AND later.logical_date = asset_events.logical_date AND later.id > asset_events.id))`;
    await tx.run(
      `DELETE FROM asset_events WHERE created_at < ? AND id <= coalesce((SELECT min(asset_cursor) FROM schedules), id)
       ${dated.length > 0 ? isReplaced : ""}`,
      [before, ...dated],
    );
    const unused = await tx.all<{ hash: string }>(
      `SELECT hash FROM builds WHERE created_at < ?
       AND hash NOT IN (SELECT value FROM settings WHERE name = 'current_build')
       AND hash NOT IN (SELECT build FROM deploys ORDER BY id DESC LIMIT ${KEPT_DEPLOYS})
       AND hash NOT IN (SELECT build FROM runs)
       AND NOT EXISTS (SELECT 1 FROM outbox WHERE state <> 'delivered' AND event LIKE '%"droppedJob":{"build":"' || hash || '"%')`,
      [before],
    );
    const hashes = unused.map(({ hash }) => hash).filter((hash) => !needed.has(hash));
    for (const hash of hashes) {
      tx.send("DELETE FROM build_files WHERE hash = ?", [hash]);
      tx.send("DELETE FROM builds WHERE hash = ?", [hash]);
    }
    return hashes;
  });
}
