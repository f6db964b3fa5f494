import { decode, encode } from "@taskflow/sdk/codec";
import { withoutSealed } from "../secrets/params.js";
import { ofDag, standsForDate } from "./dag-history.js";
import { type Database, insertRow, type Queries, type Table } from "./database.js";
import { announce, type Tick } from "./schedules.js";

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
  /** Whether it was asked to run the dates that had succeeded too. */
  rerun: 0 | 1;
  idempotency_key: string | null;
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

/**
 * Unless `rerun` is set, leaves out the ticks whose newest run succeeded, that have an unfinished run, or that wait in
 * another backfill.
 */
export async function ticksToRun(db: Queries, row: Omit<NewBackfill, "params">, ticks: Tick[]): Promise<Tick[]> {
  if (row.rerun) return ticks;
  const [dag, ...ids] = await ofDag(db, row.dag_id);
  const rows = await db.all<{ logical_date: number }>(
    `SELECT logical_date FROM runs
     WHERE ${dag} AND logical_date BETWEEN ? AND ? AND (ended_at IS NULL OR (state = 'success' AND ${standsForDate(dag)}))
     UNION SELECT logical_date FROM backfill_ticks WHERE backfill_id IN (SELECT id FROM backfills WHERE ${dag})`,
    [...ids, row.from_date, row.to_date, ...ids, ...ids],
  );
  const taken = new Set(rows.map((row) => row.logical_date));
  return ticks.filter((tick) => !taken.has(tick.logicalDate));
}

/** The backfill that `row` asks for a second time: one with its key, or an unfinished one with its period and params. */
async function findRepeated(tx: Queries, row: NewBackfill): Promise<BackfillRow | undefined> {
  const [dag, ...ids] = await ofDag(tx, row.dag_id);
  const keyed = `SELECT * FROM backfills WHERE ${dag} AND idempotency_key = ?`;
  const unfinished = await tx.all<BackfillRow>(
    `SELECT * FROM backfills b WHERE ${dag} AND from_date = ? AND to_date = ? AND rerun = ? AND dropped = 0
     AND (EXISTS (SELECT 1 FROM backfill_ticks WHERE backfill_id = b.id)
       OR EXISTS (SELECT 1 FROM runs WHERE backfill_id = b.id AND ended_at IS NULL AND stopping IS NULL))`,
    [...ids, row.from_date, row.to_date, row.rerun],
  );
  // Sealing a secret gives another text each time, so params are compared without their secrets.
  const shown = ({ params }: NewBackfill): string => encode(withoutSealed(decode(params)));
  return (
    (await tx.get<BackfillRow>(keyed, [...ids, row.idempotency_key])) ??
    unfinished.find((other) => shown(other) === shown(row))
  );
}

/** Stores a backfill of `ticksToRun`, unless there are none or it is a repeat. Gives its id and the ticks that it added. */
export function insertBackfill(db: Database, row: NewBackfill, ticks: Tick[]): Promise<{ id?: string; added: Tick[] }> {
  return db.transaction(async (tx) => {
    const repeated = await findRepeated(tx, row);
    if (repeated) return { id: repeated.id, added: [] };
    const chosen = await ticksToRun(tx, row, ticks);
    if (chosen.length === 0) return { added: [] };
    await insertRow(tx, "backfills", { ...row, total: chosen.length });
    await tx.upsert(
      BACKFILL_TICKS,
      chosen.map((tick) => ({
        backfill_id: row.id,
        logical_date: tick.logicalDate,
        interval_start: tick.intervalStart,
      })),
    );
    await announce(tx);
    return { id: row.id, added: chosen };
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

/** The dates from `first` to `last` for which their backfill has a run. */
export async function datesWithRuns(db: Queries, first: BackfillTickRow, last: BackfillTickRow): Promise<Set<number>> {
  const sql = "SELECT logical_date FROM runs WHERE backfill_id = ? AND logical_date BETWEEN ? AND ?";
  const rows = await db.all<{ logical_date: number }>(sql, [first.backfill_id, first.logical_date, last.logical_date]);
  return new Set(rows.map((row) => row.logical_date));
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
