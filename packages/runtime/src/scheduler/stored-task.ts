import type { TaskState } from "@taskflow/sdk/states";
import type { TaskPlan } from "../graph/plan.js";
import { countInstances, Layout } from "../queries/layout.js";
import type { Queries } from "../store/database.js";

/** The first of these that any instance has stands for the whole task. */
const PRECEDENCE: readonly TaskState[] = [
  "running",
  "waiting",
  "up_for_retry",
  "queued",
  "pending",
  "failed",
  "upstream_failed",
  "cancelled",
  "success",
  "skipped",
];

/** The stored state of a task as a whole. It is final only when every instance has ended. */
export async function storedTaskState(
  db: Queries,
  runId: string,
  task: TaskPlan,
): Promise<{ state: TaskState; attempt: number }> {
  const layout = await Layout.of(db, runId);
  const expected = countInstances(await layout.blocks(task));
  const rows = await db.all<{ state: TaskState; count: number; attempt: number }>(
    "SELECT state, count(*) AS count, max(attempt) AS attempt FROM instances WHERE run_id = ? AND task_id = ? GROUP BY state",
    [runId, task.id],
  );
  const states = new Set(rows.map((row) => layout.state(task, row.state)));
  if (rows.reduce((sum, row) => sum + row.count, 0) < expected) states.add(layout.state(task));
  const state = PRECEDENCE.find((candidate) => states.has(candidate)) ?? "success";
  return { state, attempt: Math.max(0, ...rows.map((row) => row.attempt)) };
}

/** Whether a task that others wait for has ended without a failure. */
export function endedWell(state: TaskState): boolean {
  return state === "success" || state === "skipped";
}
