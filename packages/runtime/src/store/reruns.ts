/** Reruns, and how far each of their runs has come. */
import { IS_STALE, ofDag, standsForDate } from "./dag-history.js";
import { type Database, insertRow, type Queries, type Transaction } from "./database.js";
import { type RerunRunRow, type RunRow, TABLES } from "./rows.js";
import { announce } from "./schedules.js";

/** What a rerun does in each run. */
export interface RerunChoice {
  /** Ids of tasks and groups, or globs. None means every task. */
  tasks: string[];
  downstream: boolean;
  onlyFailed: boolean;
  original: boolean;
}

export interface RerunRow {
  id: string;
  dag_id: string;
  from_date: number;
  to_date: number;
  /** A `RerunChoice` as JSON. */
  choice: string;
  concurrency: number;
  cancelled: 0 | 1;
  created_at: number;
}

export type ChosenRun = Pick<
  RunRow,
  "run_id" | "dag_id" | "build" | "logical_date" | "state" | "started_at" | "slas_from"
>;

/** Makes the unfinished runs that wait for their turn look again whether `dependsOnPast` still holds them for it. */
const WAKE = `UPDATE runs SET changed_at = ? WHERE ended_at IS NULL
  AND run_id IN (SELECT run_id FROM rerun_runs WHERE stage = 'waiting' AND rerun_id = ?)`;
const STARTED = "EXISTS (SELECT 1 FROM rerun_runs WHERE rerun_id = ? AND run_id = runs.run_id AND stage = 'started')";

/** The newest run of each logical date in a period, oldest date first. */
export async function runsInPeriod(
  db: Queries,
  { dag_id, from_date, to_date }: RerunRow,
  onlyFailed: boolean,
  limit: number,
): Promise<ChosenRun[]> {
  const [dag, ...ids] = await ofDag(db, dag_id);
  const failed = `AND (state IN ('failed', 'cancelled')
    OR EXISTS (SELECT 1 FROM instances WHERE run_id = runs.run_id AND instances.state = 'failed'))`;
  return db.all(
    `SELECT run_id, dag_id, build, logical_date, state, started_at, slas_from FROM runs WHERE ${dag} AND logical_date BETWEEN ? AND ?
     AND ${standsForDate(dag)} ${onlyFailed ? failed : ""} ORDER BY logical_date LIMIT ?`,
    [...ids, from_date, to_date, ...ids, limit],
  );
}

/** Stores a rerun of these runs, unless the same one is under way or there are none. Gives the id of the one that counts. */
export function insertRerun(db: Database, row: RerunRow, runs: readonly ChosenRun[]): Promise<string | undefined> {
  return db.transaction(async (tx) => {
    const [dag, ...ids] = await ofDag(tx, row.dag_id);
    const alike = await tx.all<RerunRow>(
      `SELECT * FROM reruns WHERE ${dag} AND from_date = ? AND to_date = ? AND choice = ? AND cancelled = 0 ORDER BY id DESC LIMIT 1`,
      [...ids, row.from_date, row.to_date, row.choice],
    );
    for (const { id } of alike)
      if ((await waitingRuns(tx, id, 1)).length + (await activeRuns(tx, id)).length > 0) return id;
    if (runs.length === 0) return undefined;
    await insertRow(tx, "reruns", row);
    await tx.upsert(
      TABLES.rerunRuns,
      runs.map(({ run_id, logical_date }): RerunRunRow => ({
        rerun_id: row.id,
        run_id,
        logical_date,
        stage: "waiting",
      })),
    );
    await announce(tx);
    return row.id;
  });
}

export function readRerun(db: Queries, id: string): Promise<RerunRow | undefined> {
  return db.get("SELECT * FROM reruns WHERE id = ?", [id]);
}

/** The reruns that still have runs to start. */
export function rerunsWithWork(db: Queries): Promise<RerunRow[]> {
  return db.all("SELECT * FROM reruns WHERE id IN (SELECT rerun_id FROM rerun_runs WHERE stage = 'waiting')");
}

/** Oldest date first. */
export function waitingRuns(db: Queries, id: string, limit: number): Promise<ChosenRun[]> {
  return db.all(
    `SELECT runs.run_id, dag_id, build, runs.logical_date, state, started_at, slas_from FROM rerun_runs chosen JOIN runs ON runs.run_id = chosen.run_id
     WHERE stage = 'waiting' AND rerun_id = ? ORDER BY chosen.logical_date LIMIT ?`,
    [id, limit],
  );
}

/** The runs that the rerun has opened again, and that have not ended. */
export function activeRuns(db: Queries, id: string): Promise<{ run_id: string }[]> {
  return db.all(`SELECT run_id FROM runs WHERE ended_at IS NULL AND ${STARTED}`, [id]);
}

export async function awaitsRerun(db: Queries, id: string, runId: string): Promise<boolean> {
  const sql = "SELECT 1 FROM rerun_runs WHERE rerun_id = ? AND run_id = ? AND stage = 'waiting'";
  return (await db.get(sql, [id, runId])) !== undefined;
}

export async function readComingRerun(db: Queries, runId: string): Promise<string | undefined> {
  const sql = "SELECT rerun_id FROM rerun_runs WHERE run_id = ? AND stage = 'waiting' LIMIT 1";
  return (await db.get<RerunRunRow>(sql, [runId]))?.rerun_id;
}

/** As `Operations.keepOutcome`. */
export function keepOutcome(tx: Transaction, runId: string): void {
  tx.send(
    `UPDATE rerun_runs SET stage = (SELECT state FROM runs WHERE run_id = rerun_runs.run_id), stale = (SELECT ${IS_STALE} FROM runs WHERE run_id = rerun_runs.run_id)
     WHERE run_id = ? AND stage = 'started'`,
    [runId],
  );
}

/** Passes over a waiting run: with an error because it refused, and otherwise because it had nothing to run again. */
export async function passOver(db: Database, id: string, runId: string, error: string | null): Promise<void> {
  if (!(await awaitsRerun(db, id, runId))) return;
  const sql = "UPDATE rerun_runs SET stage = ?, error = ? WHERE rerun_id = ? AND run_id = ? AND stage = 'waiting'";
  await db.transaction(async (tx) => {
    tx.send(`${WAKE} AND run_id = ?`, [Date.now(), id, runId]);
    await tx.run(sql, [error === null ? "unchanged" : "refused", error, id, runId]);
  });
}

/** Gives up the runs that still wait. */
export function dropWaiting(db: Database, id: string): Promise<void> {
  return db.transaction(async (tx) => {
    await tx.run("UPDATE reruns SET cancelled = 1 WHERE id = ?", [id]);
    await tx.run(WAKE, [Date.now(), id]);
    await tx.run("UPDATE rerun_runs SET stage = 'dropped' WHERE stage = 'waiting' AND rerun_id = ?", [id]);
    await announce(tx);
  });
}
