import { TaskflowError } from "@taskflow/sdk/errors";
import type { RunState } from "@taskflow/sdk/states";
import { type BackfillRow, readBackfill, TICKS_WITHOUT_RUNS } from "../store/backfills.js";
import type { Queries } from "../store/database.js";
import { readHeldBy } from "./held.js";
import { inScope, ofChosenDag, type Scope } from "./scope.js";
import type { Page } from "./shapes/common.js";
import type { Backfill } from "./shapes/dags.js";
import { allOf, cursorKey, isoTime, onePast, type Paging, toPage } from "./sql.js";

const RUNNING = "SELECT run_id FROM runs WHERE backfill_id = ? AND state = 'running'";

/** A backfill with its progress. Rejects with `not_found` if there is none. */
export async function getBackfill(db: Queries, id: string): Promise<Backfill> {
  const row = await readBackfill(db, id);
  if (!row) throw new TaskflowError("not_found", `There is no backfill "${id}".`);
  return withProgress(db, row);
}

/** Backfills with their progress, newest first. */
export async function listBackfills(
  db: Queries,
  query: Paging & Scope & { dagId?: string | undefined } = {},
): Promise<Page<Backfill>> {
  const where = allOf(await ofChosenDag(db, query), inScope(query), ["id < ?", cursorKey(query, "string")[0]]);
  const sql = `SELECT * FROM backfills WHERE ${where.sql} ORDER BY id DESC LIMIT ?`;
  const rows = await db.all<BackfillRow>(sql, [...where.params, onePast(query)]);
  return toPage(rows, query, ["id"], (row) => withProgress(db, row));
}

async function withProgress(db: Queries, row: BackfillRow): Promise<Backfill> {
  // One statement, so that a tick which gets its run meanwhile is counted once.
  const groups = await db.all<{ state: RunState; runs: number }>(
    `SELECT state, count(*) AS runs FROM runs WHERE backfill_id = ? GROUP BY state
     UNION ALL SELECT 'queued', (${TICKS_WITHOUT_RUNS})`,
    [row.id, row.id],
  );
  const counts: Backfill["counts"] = {};
  for (const { state, runs } of groups) if (runs > 0) counts[state] = (counts[state] ?? 0) + runs;
  // A tick that was dropped while its run was being created has that run.
  const dropped = Math.min(row.dropped, row.total - groups.reduce((sum, { runs }) => sum + runs, 0));
  if (dropped > 0) counts.cancelled = (counts.cancelled ?? 0) + dropped;
  return {
    backfillId: row.id,
    dagId: row.dag_id,
    from: isoTime(row.from_date),
    to: isoTime(row.to_date),
    concurrency: row.concurrency,
    createdAt: isoTime(row.created_at),
    total: row.total,
    counts,
    done: !counts.queued && !counts.running,
    heldBy: counts.running ? await readHeldBy(db, RUNNING, row.id) : [],
    error: row.error,
  };
}
