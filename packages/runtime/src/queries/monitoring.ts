/** What the server's health check, metrics and event stream read. */
import type { Queries } from "../store/database.js";
import type { RunRow } from "../store/rows.js";
import { inScope, type Scope } from "./scope.js";
import { allOf, COUNT } from "./sql.js";

export type RunVersion = Pick<RunRow, "run_id" | "dag_id" | "state" | "changed_at">;

const RUN_VERSIONS = "SELECT run_id, dag_id, state, changed_at FROM runs";

export function runsChangedSince(db: Queries, since: number): Promise<RunVersion[]> {
  return db.all(`${RUN_VERSIONS} WHERE changed_at > ?`, [since]);
}

export function readRunVersion(db: Queries, runId: string): Promise<RunVersion | undefined> {
  return db.get(`${RUN_VERSIONS} WHERE run_id = ?`, [runId]);
}

export function countUnfinishedRuns(db: Queries): Promise<{ dag_id: string; state: string; count: number }[]> {
  return db.all(`SELECT dag_id, state, ${COUNT} AS count FROM runs WHERE ended_at IS NULL GROUP BY dag_id, state`);
}

export async function countFailingSchedules(db: Queries, scope: Scope): Promise<number> {
  const { sql, params } = allOf(["error IS NOT NULL"], inScope(scope));
  return (await db.all(`SELECT 1 FROM schedules WHERE ${sql}`, params)).length;
}

export function countMissedTicks(db: Queries): Promise<{ dag_id: string; missed_ticks: number }[]> {
  return db.all("SELECT dag_id, missed_ticks FROM schedules WHERE definition IS NOT NULL");
}

/** Rejects if the store cannot be read. */
export function pingStore(db: Queries): Promise<unknown> {
  return db.get("SELECT 1 FROM migrations");
}

/** How many events of each DAG are given up, or are pending after a failed try. */
export function countTroubledDeliveries(db: Queries): Promise<{ dag_id: string; state: string; count: number }[]> {
  return db.all(`SELECT dag_id, outbox.state, ${COUNT} AS count FROM outbox JOIN runs ON runs.run_id = outbox.run_id
    WHERE outbox.state <> 'delivered' AND outbox.error IS NOT NULL GROUP BY dag_id, outbox.state`);
}
