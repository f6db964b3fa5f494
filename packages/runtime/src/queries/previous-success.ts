import type { PreviousRun } from "@taskflow/sdk/scope";
import { LATEST_FIRST, ofDag } from "../store/dag-history.js";
import type { Database } from "../store/database.js";

/** The DAG's successful run with the latest logical date before this one. */
export async function previousSuccess(db: Database, dagId: string, logicalDate: number): Promise<PreviousRun | null> {
  const [dag, ...ids] = await ofDag(db, dagId);
  const run = await db.get<PreviousRun>(
    `SELECT interval_start AS "intervalStart", logical_date AS "logicalDate", started_at AS "startedAt", ended_at AS "endedAt"
     FROM runs WHERE ${dag} AND logical_date < ? AND state = 'success'
     ORDER BY ${LATEST_FIRST} LIMIT 1`,
    [...ids, logicalDate],
  );
  return run ?? null;
}
