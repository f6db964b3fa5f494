/** What keeps a backfill or a rerun from ending until a person acts. */
import type { Reason } from "../graph/types.js";
import type { Queries } from "../store/database.js";
import type { RunRow, WaitRow } from "../store/rows.js";
import type { HeldBy } from "./shapes/common.js";
import { isoTime } from "./sql.js";

const OF_TASK = "SELECT 1 FROM instances WHERE instances.run_id = runs.run_id AND task_id = ?";

/**
 * A stored wait outlasts a repair by a moment, so this asks whether the task still has not succeeded. A task that was
 * renamed has no rows under its present id, and then the run's state decides.
 */
const NEEDS_REPAIR = `SELECT logical_date FROM runs WHERE run_id = ? AND ended_at IS NOT NULL
  AND (EXISTS (${OF_TASK} AND instances.state NOT IN ('success', 'skipped'))
    OR (runs.state <> 'success' AND NOT EXISTS (${OF_TASK})))`;

/** The ended runs for which `dependsOnPast` holds one of the runs that the query `runIds` selects, oldest date first. */
export async function readHeldBy(db: Queries, runIds: string, id: string): Promise<HeldBy> {
  const waits = await db.all<Pick<WaitRow, "task_id" | "reason">>(
    `SELECT DISTINCT task_id, reason FROM waits WHERE run_id IN (${runIds})`,
    [id],
  );
  const dates = new Map<string, number>();
  for (const { task_id: taskId, reason: text } of waits) {
    const reason = JSON.parse(text) as Reason;
    if (reason.type !== "depends_on_past" || reason.rerunId || dates.has(reason.runId)) continue;
    const earlier = await db.get<Pick<RunRow, "logical_date">>(NEEDS_REPAIR, [reason.runId, taskId, taskId]);
    if (earlier) dates.set(reason.runId, earlier.logical_date);
  }
  return [...dates].sort(([, a], [, b]) => a - b).map(([runId, date]) => ({ runId, logicalDate: isoTime(date) }));
}
