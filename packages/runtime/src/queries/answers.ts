import type { MapIndex } from "@taskflow/sdk/states";
import { parseMapKey } from "../graph/map-key.js";
import type { Store } from "../store.js";
import { findRun } from "./runs.js";
import type { Answer } from "./shapes/runs.js";
import { allOf, atOrBelow, isoTime } from "./sql.js";

const MOST_ANSWERS = 1000;

/** Who answered a run's approvals, up to 1,000. An answer that was cleared, or marked otherwise, is left out. */
export async function listAnswers(
  store: Store,
  runId: string,
  { taskId, mapIndex }: { taskId?: string | undefined; mapIndex?: MapIndex } = {},
): Promise<Answer[]> {
  await findRun(store.db, runId);
  const where = allOf(["run_id = ?", runId], ["task_id = ?", taskId], atOrBelow(mapIndex));
  const rows = await store.db.all<{
    task_id: string;
    map_key: string;
    author: string;
    approved: number;
    created_at: number;
  }>(
    `SELECT answers.* FROM answers JOIN instances USING (run_id, task_id, map_key, attempt)
     WHERE ${where.sql} AND state = CASE approved WHEN 1 THEN 'success' ELSE 'failed' END
     ORDER BY task_id, map_key LIMIT ${MOST_ANSWERS}`,
    where.params,
  );
  return rows.map((row) => ({
    taskId: row.task_id,
    mapIndex: parseMapKey(row.map_key),
    by: row.author,
    approved: row.approved === 1,
    at: isoTime(row.created_at),
  }));
}
