/** What a `waitFor` on another server needs to know of this one. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { sourcesOf } from "../graph/reads.js";
import { findByAnyId, findDag, idsOf } from "../graph/renames.js";
import type { Store } from "../store.js";
import { readRunOn, readStaleTask } from "../store/run-reads.js";
import { awaitedDate, type WaitingNode } from "../timetable/awaited-date.js";
import { currentBuild } from "./current.js";
import { taskState } from "./layout.js";
import type { AwaitedRun } from "./shapes/awaited.js";
import { isoTime } from "./sql.js";

export async function getAwaited(
  store: Store,
  dagId: string,
  taskId: string | undefined,
  waiter: WaitingNode,
): Promise<AwaitedRun> {
  const { db, builds } = store;
  const current = await currentBuild(store);
  const plan = await builds.plan(current.hash, findDag(current, dagId)?.id ?? dagId);
  const { logicalDate, noTick = null } = await awaitedDate(waiter, plan.dag);
  const date = { logicalDate: isoTime(logicalDate)!, noTick };
  const run = await readRunOn(db, plan.dag.id, logicalDate);
  const runPlan = run ? await builds.plan(run.build, run.dag_id) : plan;
  const task = taskId === undefined ? undefined : findByAnyId(runPlan, idsOf(plan, taskId));
  if (taskId !== undefined && !task && !findByAnyId(plan, [taskId]))
    throw new TaskflowError("not_found", `The DAG "${dagId}" has no task "${taskId}".`);
  if (!run) return { ...date, run: null };
  const whole = task && { taskId: task.id, mapIndex: [] };
  const state = task ? (await taskState(db, run.run_id, task)).state : taskId === undefined ? run.state : null;
  const stale = await readStaleTask(db, run.run_id, whole && [whole, ...sourcesOf(runPlan, whole)]);
  return { ...date, run: { runId: run.run_id, runState: run.state, state, isStale: stale !== undefined } };
}
