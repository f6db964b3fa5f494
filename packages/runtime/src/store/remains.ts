/** An instance's remains are its pushed values, and a state that another attempt would get. They rest on what it has read. */
import { mapKey } from "../graph/map-key.js";
import type { InstanceId } from "../graph/types.js";
import type { Remains } from "../machine/ports.js";
import type { Queries, SqlValue, Transaction } from "./database.js";
import { INSTANCE } from "./instance-conditions.js";
import type { InstanceRow } from "./rows.js";

/** Tests whether a resume may continue the instance of a row of `instances`. */
export const WAS_CUT_SHORT = `state = 'up_for_retry' OR coalesce(error, '') LIKE '{"name":"Interrupted"%'`;

/** Tests whether the instance of a row of `table` has a state that no clear has dropped. */
export const hasState = (table: string): string => `EXISTS (SELECT 1 FROM instance_state kept
  WHERE kept.run_id = ${table}.run_id AND kept.task_id = ${table}.task_id AND kept.map_key = ${table}.map_key AND cleared = 0)`;

const STATE = `(state IN ('queued', 'running', 'waiting') OR ${WAS_CUT_SHORT}) AND ${hasState("instances")}`;
const PUSHED = `EXISTS (SELECT 1 FROM xcoms
  WHERE xcoms.run_id = instances.run_id AND xcoms.task_id = instances.task_id AND xcoms.map_key = instances.map_key)`;

/** Tests a row of `instances`. */
export const HAS_REMAINS = `(${PUSHED} OR ${STATE})`;

/** Tests whether anything of a row of `instances` rests on its inputs. Any other row is never stale. */
export const HAS_READ = `(state IN ('success', 'running', 'waiting')
  OR coalesce(reason, '') LIKE '{"type":"skipped_itself"%' OR ${HAS_REMAINS})`;

export async function readRemains(db: Queries, runId: string, { taskId, mapIndex }: InstanceId): Promise<Remains> {
  const sql = `SELECT CASE WHEN ${STATE} THEN 'state' WHEN ${PUSHED} THEN 'pushed' END AS remains FROM instances WHERE ${INSTANCE}`;
  return (await db.get<{ remains: Remains }>(sql, [runId, taskId, mapKey(mapIndex)]))?.remains ?? null;
}

/** Takes `stale` from the rows that pass `condition` and fail `HAS_READ`. */
export function dropNeedlessStale(tx: Transaction, condition: string, params: SqlValue[]): void {
  tx.send(`UPDATE instances SET stale = NULL WHERE ${condition} AND stale = 1 AND NOT ${HAS_READ}`, params);
}

/** Follows the write of the machine's rows, which stay stale after an attempt since the machine does not know their remains. */
export function checkStale(tx: Transaction, rows: readonly InstanceRow[]): void {
  for (const row of rows) if (row.stale) dropNeedlessStale(tx, INSTANCE, [row.run_id, row.task_id, row.map_key]);
}
