/** Which log is meant. `../logs/read.ts` reads it. */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { MapIndex } from "@taskflow/sdk/states";
import { mapKey } from "../graph/map-key.js";
import { type LogId, runLog } from "../logs/types.js";
import type { Store } from "../store.js";
import type { Queries } from "../store/database.js";
import type { InstanceRow } from "../store/rows.js";
import { getInstance } from "./instances.js";
import { instanceName } from "./reasons.js";
import { openRun } from "./runs.js";

/** The logs of a run, or of one of its tasks, that are not empty. That of the run's own callbacks comes last. */
export async function listLogs(store: Store, runId: string, taskId?: string): Promise<LogId[]> {
  const { plan } = await openRun(store, runId);
  if (taskId !== undefined) return store.logs.list(runId, plan.task(taskId).id);
  const byTask: LogId[][] = [];
  for (const task of plan.tasks) byTask.push(await store.logs.list(runId, task.id));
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
  if (!(await db.get("SELECT 1 FROM runs WHERE run_id = ? AND (ended_at IS NULL OR owner IS NOT NULL)", [runId]))) {
    return false;
  }
  const same = "run_id = ? AND task_id = ? AND map_key = ?";
  const row = await db.get<InstanceRow>(`SELECT state, attempt FROM instances WHERE ${same}`, key);
  if (!row) return true;
  if (row.attempt > attempt) return false;
  if (row.state === "running" || row.state === "waiting") return true;
  if (row.attempt < attempt && ["pending", "queued", "up_for_retry"].includes(row.state)) return true;
  return (await db.get(`SELECT 1 FROM outbox WHERE ${same} AND state = 'pending' LIMIT 1`, key)) !== undefined;
}
