import type { Database, Queries, Table } from "./database.js";
import { announce } from "./schedules.js";

export interface BackfillRow {
  id: string;
  dag_id: string;
  from_date: number;
  to_date: number;
  concurrency: number;
  /** In the XCom encoding, as the user gave them. */
  params: string;
  total: number;
  /** How many ticks were given up before they had a run. */
  dropped: number;
  error: string | null;
  created_at: number;
}

/** A tick that may have no run yet. */
export interface BackfillTickRow {
  backfill_id: string;
  logical_date: number;
  interval_start: number;
}

const BACKFILL_TICKS: Table<BackfillTickRow> = {
  name: "backfill_ticks",
  key: ["backfill_id", "logical_date"],
  columns: ["backfill_id", "logical_date", "interval_start"],
};

/** Counts a backfill's ticks that have no run. */
export const TICKS_WITHOUT_RUNS = `
  SELECT count(*) FROM backfill_ticks t WHERE t.backfill_id = ? AND NOT EXISTS (
    SELECT 1 FROM runs r WHERE r.backfill_id = t.backfill_id AND r.logical_date = t.logical_date)`;

type NewBackfill = Omit<BackfillRow, "total" | "dropped" | "error">;
type Tick = { logicalDate: number; intervalStart: number };

/** Unless `rerun` is set, leaves out the ticks whose run succeeded or is unfinished, or that wait in another backfill. */
export async function ticksToRun(
  db: Queries,
  row: Omit<NewBackfill, "params">,
  ticks: Tick[],
  rerun = false,
): Promise<Tick[]> {
  if (rerun) return ticks;
  const rows = await db.all<{ logical_date: number }>(
    `SELECT logical_date FROM runs
     WHERE dag_id = ? AND logical_date BETWEEN ? AND ? AND (state = 'success' OR ended_at IS NULL)
     UNION SELECT logical_date FROM backfill_ticks WHERE backfill_id IN (SELECT id FROM backfills WHERE dag_id = ?)`,
    [row.dag_id, row.from_date, row.to_date, row.dag_id],
  );
  const taken = new Set(rows.map((row) => row.logical_date));
  return ticks.filter((tick) => !taken.has(tick.logicalDate));
}

/** Stores a backfill of `ticksToRun`, unless there are none, and returns those ticks. */
export function insertBackfill(db: Database, row: NewBackfill, ticks: Tick[], rerun = false): Promise<Tick[]> {
  return db.transaction(async (tx) => {
    const chosen = await ticksToRun(tx, row, ticks, rerun);
    if (chosen.length === 0) return chosen;
    await tx.run(
      "INSERT INTO backfills (id, dag_id, from_date, to_date, concurrency, params, total, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      [row.id, row.dag_id, row.from_date, row.to_date, row.concurrency, row.params, chosen.length, row.created_at],
    );
    await tx.upsert(
      BACKFILL_TICKS,
      chosen.map((tick) => ({
        backfill_id: row.id,
        logical_date: tick.logicalDate,
        interval_start: tick.intervalStart,
      })),
    );
    await announce(tx);
    return chosen;
  });
}

export function readBackfill(db: Queries, id: string): Promise<BackfillRow | undefined> {
  return db.get("SELECT * FROM backfills WHERE id = ?", [id]);
}

/** The backfills that still have runs to start. */
export function backfillsWithTicks(db: Queries): Promise<BackfillRow[]> {
  return db.all("SELECT * FROM backfills b WHERE EXISTS (SELECT 1 FROM backfill_ticks t WHERE t.backfill_id = b.id)");
}

export function unfinishedRuns(db: Queries, id: string): Promise<{ run_id: string }[]> {
  return db.all("SELECT run_id FROM runs WHERE backfill_id = ? AND backfill_id IS NOT NULL AND ended_at IS NULL", [id]);
}

export function oldestTicks(db: Queries, id: string, limit: number): Promise<BackfillTickRow[]> {
  return db.all("SELECT * FROM backfill_ticks WHERE backfill_id = ? ORDER BY logical_date LIMIT ?", [id, limit]);
}

/** Deletes the ticks up to `last`, which have their runs now. */
export function deleteTicks(db: Queries, last: BackfillTickRow): Promise<unknown> {
  const sql = "DELETE FROM backfill_ticks WHERE backfill_id = ? AND logical_date <= ?";
  return db.run(sql, [last.backfill_id, last.logical_date]);
}

/** Gives up the ticks that have no run yet. */
export function dropTicks(db: Database, id: string, error: string | null): Promise<void> {
  return db.transaction(async (tx) => {
    const sql = `UPDATE backfills SET dropped = dropped + (${TICKS_WITHOUT_RUNS}), error = coalesce(error, ?) WHERE id = ?`;
    await tx.run(sql, [id, error, id]);
    await tx.run("DELETE FROM backfill_ticks WHERE backfill_id = ?", [id]);
  });
}
