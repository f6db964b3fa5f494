import { decode } from "@taskflow/sdk/codec";
import type { JobRecord } from "@taskflow/sdk/job-records";
import { parseMapKey } from "../graph/map-key.js";
import type { LiveJob } from "../machine/ports.js";
import type { Queries } from "./database.js";
import { WAS_CUT_SHORT } from "./remains.js";
import type { InstanceRow } from "./rows.js";

/** The jobs of an instance that has ended are cancelled by the delivery of that event. */
const MAY_RUN = `CASE WHEN state IN ('queued', 'running', 'waiting', 'up_for_retry') THEN cleared = 0 ELSE
  (task_id, map_key) IN (SELECT task_id, map_key FROM outbox WHERE run_id = ? AND outbox.state <> 'delivered') END`;

type Row = Pick<InstanceRow, "task_id" | "map_key" | "state" | "attempt"> & { record: string; continues: 0 | 1 };

export async function readLiveJobs(db: Queries, runId: string): Promise<LiveJob[]> {
  const sql = `SELECT task_id, map_key, state, attempt, instance_state.value AS record,
      CASE WHEN cleared = 0 AND stale IS NULL AND (${WAS_CUT_SHORT}) THEN 1 ELSE 0 END AS continues
    FROM instance_state JOIN instances USING (run_id, task_id, map_key)
    WHERE run_id = ? AND kind = 'job' AND ${MAY_RUN}`;
  return (await db.all<Row>(sql, [runId, runId]))
    .filter(({ record }) => !(decode(record) as JobRecord).finished)
    .map(({ task_id, map_key, state, attempt, record, continues }) => ({
      taskId: task_id,
      mapIndex: parseMapKey(map_key),
      state,
      attempt,
      record,
      mayContinue: continues === 1,
    }));
}
