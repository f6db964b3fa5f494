/** The index of what is in object storage. */
import type { Queries, Table } from "./database.js";
import type { RunRow } from "./rows.js";

/** An object that holds a blob, or the first `size` bytes of a log. What is appended to that log later stays local. */
export interface OffloadedRow {
  /** A blob's key, or `logName`. */
  name: string;
  run_id: string;
  /** These three are null for a blob. */
  task_id: string | null;
  map_key: string | null;
  attempt: number | null;
  /** `s3://bucket/key`. */
  url: string;
  size: number;
  /** The object's SHA-256. */
  hash: string;
  /** Whether the local copy may still exist. After a crash, `hash` tells it from what was appended since. */
  is_local: 0 | 1;
}

const OFFLOADED: Table<OffloadedRow> = {
  name: "offloaded",
  key: ["name"],
  columns: ["name", "run_id", "task_id", "map_key", "attempt", "url", "size", "hash", "is_local"],
};

export function saveOffloaded(db: Queries, rows: readonly OffloadedRow[]): Promise<void> {
  return db.upsert(OFFLOADED, rows);
}

export function readOffloaded(db: Queries, name: string): Promise<OffloadedRow | undefined> {
  return db.get("SELECT * FROM offloaded WHERE name = ?", [name]);
}

export function readOffloadedOfRun(db: Queries, runId: string): Promise<OffloadedRow[]> {
  return db.all("SELECT * FROM offloaded WHERE run_id = ?", [runId]);
}

export function readOffloadedOfTask(db: Queries, runId: string, taskId: string): Promise<OffloadedRow[]> {
  return db.all("SELECT * FROM offloaded WHERE run_id = ? AND task_id = ?", [runId, taskId]);
}

export async function deleteOffloaded(db: Queries, name: string): Promise<void> {
  await db.run("DELETE FROM offloaded WHERE name = ?", [name]);
}

export type RunCursor = Pick<RunRow, "changed_at" | "run_id">;

/** The next runs that have ended and have no owner, in the order of their last change. */
export function readSettledRuns(db: Queries, { changed_at, run_id }: RunCursor): Promise<RunCursor[]> {
  const sql = `SELECT changed_at, run_id FROM runs WHERE changed_at >= ? AND (changed_at > ? OR run_id > ?)
    AND ended_at IS NOT NULL AND owner IS NULL ORDER BY changed_at, run_id LIMIT 100`;
  return db.all(sql, [changed_at, changed_at, run_id]);
}

/** Undefined if the run is deleted. */
export async function isSettled(db: Queries, runId: string): Promise<boolean | undefined> {
  const run = await db.get<RunRow>("SELECT owner, ended_at FROM runs WHERE run_id = ?", [runId]);
  return run && run.owner === null && run.ended_at !== null;
}
