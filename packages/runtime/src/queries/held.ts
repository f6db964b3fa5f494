/** What keeps a backfill or a rerun from ending until a person acts. */
import type { Reason } from "../graph/types.js";
import type { Queries } from "../store/database.js";
import type { RunRow, WaitRow } from "../store/rows.js";
import type { HeldBy } from "./shapes/common.js";
import { isoTime } from "./sql.js";

/** Keeps a statement below the databases' limits on parameters. */
const PAIRS_PER_QUERY = 10_000;

const OF_TASK = "SELECT 1 FROM instances WHERE instances.run_id = runs.run_id AND instances.task_id = awaited.task_id";

/**
 * Takes `pairs` pairs of a run's id and a task's. A stored wait outlasts a repair by a moment, so this asks whether the
 * task still has not succeeded. A task that was renamed has no rows under its present id, and then the run's state decides.
 */
const needingRepair = (pairs: number): string => `
  WITH awaited (run_id, task_id) AS (VALUES ${Array(pairs).fill("(?, ?)").join()})
  SELECT runs.run_id, logical_date FROM awaited JOIN runs ON runs.run_id = awaited.run_id WHERE ended_at IS NOT NULL
  AND (EXISTS (${OF_TASK} AND instances.state NOT IN ('success', 'skipped'))
    OR (runs.state <> 'success' AND NOT EXISTS (${OF_TASK})))`;

/** The ended runs for which `dependsOnPast` holds one of the runs that the query `runIds` selects, oldest date first. */
export async function readHeldBy(db: Queries, runIds: string, id: string): Promise<HeldBy> {
  const waits = await db.all<Pick<WaitRow, "task_id" | "reason">>(
    `SELECT DISTINCT task_id, reason FROM waits WHERE run_id IN (${runIds})`,
    [id],
  );
  const awaited = waits.flatMap(({ task_id: taskId, reason: text }) => {
    const reason = JSON.parse(text) as Reason;
    return reason.type === "depends_on_past" && !reason.rerunId ? [[reason.runId, taskId]] : [];
  });
  const dates = new Map<string, number>();
  while (awaited.length > 0) {
    const pairs = awaited.splice(0, PAIRS_PER_QUERY);
    const rows = await db.all<Pick<RunRow, "run_id" | "logical_date">>(needingRepair(pairs.length), pairs.flat());
    for (const row of rows) dates.set(row.run_id, row.logical_date);
  }
  return [...dates].sort(([, a], [, b]) => a - b).map(([runId, date]) => ({ runId, logicalDate: isoTime(date) }));
}
