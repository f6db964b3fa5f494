/** What a forecast reads: the past from the real store, and its outcome from its own. */
import { LATEST_FIRST, ofDag } from "../store/dag-history.js";
import { placeholders, type Queries } from "../store/database.js";
import type { AttemptRow, InstanceRow, RunRow } from "../store/rows.js";
import type { Outlook } from "./shapes/forecast.js";
import { isoTime } from "./sql.js";

/** A DAG's unfinished runs, then the latest `limit` that have ended. */
export async function readRecentRuns(db: Queries, dagId: string, limit: number): Promise<RunRow[]> {
  const [dag, ...ids] = await ofDag(db, dagId);
  const latest = (ended: string): string =>
    `SELECT * FROM runs WHERE ${dag} AND ended_at IS ${ended} ORDER BY ${LATEST_FIRST}`;
  return [
    ...(await db.all<RunRow>(latest("NULL"), ids)),
    ...(await db.all<RunRow>(`${latest("NOT NULL")} LIMIT ?`, [...ids, limit])),
  ];
}

/** A run's instances, in which only these tasks have their results. */
export function readInstances(db: Queries, runId: string, withResults: readonly string[]): Promise<InstanceRow[]> {
  const value = withResults.length > 0 ? `CASE WHEN task_id IN (${placeholders(withResults)}) THEN value END` : "NULL";
  const sql = `SELECT task_id, map_key, state, attempt, pool, slots, queue, started_at, ended_at, reason, progress, notes,
    ${value} AS value FROM instances WHERE run_id = ?`;
  return db.all(sql, [...withResults, runId]);
}

export function readFailedAttempts(db: Queries, runId: string): Promise<AttemptRow[]> {
  const sql = `SELECT task_id, map_key, started_at, ended_at FROM attempts
    WHERE run_id = ? AND state = 'failed' AND ended_at IS NOT NULL ORDER BY attempt`;
  return db.all(sql, [runId]);
}

/** What is unfinished counts as ending at `to`. */
export async function countRuns(db: Queries, to: number): Promise<Omit<Outlook["dags"][number], "noHistory">[]> {
  const sql = `SELECT dag_id AS "dagId", count(*) AS runs, sum(state = 'failed') AS failed,
    sum(ended_at IS NULL) AS unfinished, max(coalesce(ended_at, ?) - created_at) AS longest
    FROM runs GROUP BY dag_id ORDER BY dag_id`;
  return db.all(sql, [to]);
}

/** The most often missed first. What is unfinished counts as ending at `to`. */
export async function countSlaMisses(db: Queries, to: number): Promise<Outlook["slaMisses"]> {
  const rows = await db.all<{ dag_id: string; task_id: string; count: number; first: number; late: number }>(
    `SELECT m.dag_id, m.task_id, count(*) AS count, min(m.deadline) AS first, max(coalesce(
       (SELECT max(coalesce(i.ended_at, ?)) FROM instances i WHERE i.run_id = m.run_id AND i.task_id = m.task_id),
       runs.ended_at, ?) - m.deadline) AS late
     FROM sla_misses m JOIN runs USING (run_id) GROUP BY m.dag_id, m.task_id ORDER BY count DESC, late DESC, 1, 2`,
    [to, to],
  );
  return rows.map(({ dag_id, task_id, count, first, late }) => ({
    dagId: dag_id,
    taskId: task_id || null,
    count,
    firstDeadline: isoTime(first),
    mostLate: Math.max(0, late),
  }));
}
