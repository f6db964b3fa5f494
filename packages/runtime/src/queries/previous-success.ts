import type { PreviousRun } from "@taskflow/sdk/scope";
import type { Database } from "../store/database.js";

/** The DAG's successful run with the latest logical date before this one. */
export async function previousSuccess(db: Database, dagId: string, logicalDate: number): Promise<PreviousRun | null> {
  const run = await db.get<PreviousRun>(
    `SELECT interval_start AS "intervalStart", logical_date AS "logicalDate", started_at AS "startedAt", ended_at AS "endedAt"
     FROM runs WHERE dag_id = ? AND logical_date < ? AND state = 'success'
     ORDER BY logical_date DESC, run_id DESC LIMIT 1`,
    [dagId, logicalDate],
  );
  return run ?? null;
}
