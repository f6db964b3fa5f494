/** Finds the log that a request names. `../logs/read.ts` reads it. */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { MapIndex } from "@taskflow/sdk/states";
import { instanceName, mapKey } from "../graph/map-key.js";
import type { DagPlan } from "../graph/plan.js";
import { findByAnyId, findDag } from "../graph/renames.js";
import { type LogId, runLog } from "../logs/types.js";
import type { Store } from "../store.js";
import type { Queries } from "../store/database.js";
import { QUICK_TRIES } from "../machine/run/delivery.js";
import { AWAITS_OWNER, type InstanceRow } from "../store/rows.js";
import { getInstance } from "./instances.js";
import { openRun } from "./runs.js";

const MOST_REMOVED_LOGS = 20;

/** The tasks that have had attempts in a run, and that its present build lacks. */
async function removedTasks(db: Queries, plan: DagPlan, runId: string): Promise<string[]> {
  const of = (table: string): string =>
    `SELECT task_id FROM ${table} WHERE run_id = ? AND attempt > 0 GROUP BY task_id`;
  const rows = await db.all<InstanceRow>(`${of("instances")} UNION ${of("attempts")} ORDER BY task_id`, [runId, runId]);
  return rows.map((row) => row.task_id).filter((id) => !plan.find(id));
}

/** The first logs of each task that a run's build no longer has. */
export async function listRemovedLogs(store: Store, runId: string): Promise<Omit<LogId, "runId">[]> {
  const taskIds = await removedTasks(store.db, (await openRun(store, runId)).plan, runId);
  const logs = await Promise.all(taskIds.map((taskId) => store.logs.list(runId, taskId)));
  return logs.flatMap((each) => each.slice(0, MOST_REMOVED_LOGS).map(({ runId: _runId, ...log }) => log));
}

/** The id under which a run has a task's logs. The task may have been removed or renamed since. */
async function loggedId(store: Store, plan: DagPlan, runId: string, taskId: string): Promise<string> {
  if (plan.find(taskId) || (await removedTasks(store.db, plan, runId)).includes(taskId)) return taskId;
  const present = findDag(await store.builds.current(), plan.dag.id)?.tasks.find(({ id }) => id === taskId);
  return (findByAnyId(plan, present?.options.formerly ?? []) ?? plan.task(taskId)).id;
}

/** The logs of a run, or of one of its tasks, that are not empty. That of the run's own callbacks comes last. */
export async function listLogs(store: Store, runId: string, taskId?: string): Promise<LogId[]> {
  const { plan } = await openRun(store, runId);
  if (taskId !== undefined) return store.logs.list(runId, await loggedId(store, plan, runId, taskId));
  const byTask: LogId[][] = [];
  for (const task of plan.tasks) byTask.push(await store.logs.list(runId, task.id));
  for (const id of await removedTasks(store.db, plan, runId)) byTask.push(await store.logs.list(runId, id));
  if ((await store.logs.size(runLog(runId))) > 0) byTask.push([runLog(runId)]);
  return byTask.flat();
}

/** The log of an attempt: by default the latest, or the first while that has yet to start. */
export async function findLog(
  store: Store,
  runId: string,
  taskId: string,
  mapIndex: MapIndex = [],
  attempt?: number,
): Promise<LogId> {
  const { plan } = await openRun(store, runId);
  taskId = await loggedId(store, plan, runId, taskId);
  if (!plan.find(taskId)) {
    const logs = (await store.logs.list(runId, taskId)).filter((log) => mapKey(log.mapIndex) === mapKey(mapIndex));
    return { runId, taskId, mapIndex, attempt: attempt ?? logs.at(-1)?.attempt ?? 1 };
  }
  const { attempts, state, ...instance } = await getInstance(store, runId, taskId, mapIndex);
  const coming = state === "pending" || state === "queued" || state === "up_for_retry";
  if (attempt !== undefined && attempt > attempts + (coming ? 1 : 0)) {
    const name = instanceName(taskId, mapIndex);
    throw new TaskflowError("not_found", `${name} has no attempt ${attempt}: it has had ${attempts}.`);
  }
  const latest = attempts === 0 && coming ? 1 : attempts;
  return { runId, taskId, mapIndex: coming ? mapIndex : instance.mapIndex, attempt: attempt ?? latest };
}

/** Whether the attempt, or one of its callbacks, may still write to its log. */
export async function isLive(db: Queries, { runId, taskId, mapIndex, attempt }: LogId): Promise<boolean> {
  const key = [runId, taskId, mapKey(mapIndex)];
  // Nobody wants to follow a delivery that is tried again for a day.
  const delivering = `state = 'pending' AND tries < ${QUICK_TRIES}`;
  const isOpen = `SELECT 1 FROM runs WHERE run_id = ? AND (ended_at IS NULL
    OR (owner <> '${AWAITS_OWNER}' AND EXISTS (SELECT 1 FROM outbox WHERE run_id = runs.run_id AND ${delivering})))`;
  if (!(await db.get(isOpen, [runId]))) return false;
  const same = "run_id = ? AND task_id = ? AND map_key = ?";
  const row = await db.get<InstanceRow>(`SELECT state, attempt FROM instances WHERE ${same}`, key);
  if (!row) return true;
  if (row.attempt > attempt) return false;
  if (row.state === "running" || row.state === "waiting") return true;
  if (row.attempt < attempt && ["pending", "queued", "up_for_retry"].includes(row.state)) return true;
  return (await db.get(`SELECT 1 FROM outbox WHERE ${same} AND ${delivering} LIMIT 1`, key)) !== undefined;
}
