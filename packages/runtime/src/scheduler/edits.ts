/** What a clear, a resume, a mark or an approval would do to a run's rows. It only reads. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { isFinal, type MapIndex, type TaskState } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import { type Lookup, resetForClear, resetForMark, resetForResume } from "../graph/clearing.js";
import { instanceName, mapKey, parseMapKey } from "../graph/map-key.js";
import type { DagPlan } from "../graph/plan.js";
import type { InstanceId } from "../graph/types.js";
import { InstanceList, type Listed } from "../queries/instance-list.js";
import { countInstances, countUpTo, instanceKeys, Layout } from "../queries/layout.js";
import type { Queries } from "../store/database.js";
import type { Command, Selection } from "./types.js";

export interface Edit {
  /** The instances that go back to `pending`. */
  reset: Listed[];
  /** The instances that a mark or an approval ends. */
  ended: Listed[];
}

const UNFINISHED: readonly TaskState[] = ["running", "waiting", "queued", "pending"];

/** In the order of the plan's tasks. */
export function affectedBy(plan: DagPlan, { reset, ended }: Edit): InstanceId[] {
  const position = ({ taskId }: Listed): number => plan.find(taskId)?.index ?? plan.tasks.length;
  return [...ended, ...reset]
    .sort((a, b) => position(a) - position(b))
    .map(({ taskId, mapIndex }) => ({ taskId, mapIndex }));
}

/** What a clear would affect. Most clears stay within their item, so of the large tasks only that is read at first. */
export async function previewClear(
  db: Queries,
  runId: string,
  plan: DagPlan,
  command: Extract<Command, { type: "clear" }>,
): Promise<InstanceId[]> {
  const scope = (taskId: string): MapIndex | null =>
    taskId === command.taskId || command.mapIndex.length > 0 ? command.mapIndex : null;
  const near = await InstanceList.read(db, runId, { scope });
  let edit = await planEdit(db, runId, plan, near, command);
  if (near.fellShort) edit = await planEdit(db, runId, plan, await InstanceList.read(db, runId), command);
  return affectedBy(plan, edit);
}

export async function planEdit(
  db: Queries,
  runId: string,
  plan: DagPlan,
  list: InstanceList,
  command: Exclude<Command, { type: "cancel" }>,
): Promise<Edit> {
  const stored: Lookup<Listed> = (taskId, mapIndex) => list.overlapping(taskId, mapIndex);
  const changed = (instances: Listed[]): Listed[] => instances.filter(({ state }) => state !== "pending");

  if (command.type === "resume") {
    // In another build a task may be mapped differently; what it did before then stands for nothing.
    const misfits: Listed[] = [];
    for (const each of list.where(() => true)) if (misfit(plan, each)) misfits.push(each);
    function* ended(taskId: string, mapIndex: MapIndex): Generator<Listed> {
      for (const each of stored(taskId, mapIndex))
        if (!UNFINISHED.includes(each.state) && !misfit(plan, each)) yield each;
    }
    return { reset: changed([...resetForResume(plan, ended), ...misfits]), ended: [] };
  }
  const keys = await select(db, runId, plan, command);
  if (command.type === "clear") return { reset: changed(resetForClear(plan, stored, command)), ended: [] };
  const selected = [...list.at(command.taskId, keys)];
  if (command.type === "mark") return { reset: changed(resetForMark(plan, stored, command)), ended: selected };

  const waiting = selected.filter(({ state }) => state === "waiting");
  if (plan.task(command.taskId).manifest.kind !== "approval") {
    throw new TaskflowError("invalid", `Task "${command.taskId}" is not an approval. To decide its state, mark it.`);
  }
  if (waiting.length === 0) {
    const state = selected[0]?.state ?? "pending";
    const problem = isFinal(state)
      ? `is ${state}, not waiting for an answer. Clear it to ask again.`
      : `has not been reached yet. \`taskflow why ${runId} ${command.taskId}\` says what it waits for.`;
    throw new TaskflowError("conflict", `"${instanceName(command.taskId, command.mapIndex)}" ${problem}`);
  }
  return { reset: [], ended: waiting };
}

function misfit(plan: DagPlan, { taskId, mapIndex, state, reason }: Listed): boolean {
  const depth = plan.find(taskId)?.depth ?? mapIndex.length;
  return mapIndex.length > depth || (mapIndex.length < depth && state === "success" && reason?.type !== "marked");
}

/** The map keys of the selected instances. Throws if there is no such task or item. */
async function select(db: Queries, runId: string, plan: DagPlan, { taskId, mapIndex }: Selection): Promise<string[]> {
  const task = plan.find(taskId);
  if (!task) {
    const hint = suggest(
      taskId,
      plan.tasks.map(({ id }) => id),
    );
    throw new TaskflowError("not_found", `DAG "${plan.dag.id}" has no task "${taskId}". ${hint}`);
  }
  const prefix = mapKey(mapIndex);
  const blocks = await (await Layout.of(db, runId)).blocks(task);
  const keys: string[] = [];
  for (const key of instanceKeys(blocks, Math.max(0, countUpTo(blocks, prefix) - 1))) {
    if (key.startsWith(prefix)) keys.push(key);
    else if (key > prefix) break;
  }
  if (keys.length > 0 || prefix === "") return keys;
  const [last] = instanceKeys(blocks, Math.max(0, countInstances(blocks) - 1));
  const has = last
    ? `Its last is ${instanceName(taskId, parseMapKey(last))}.`
    : "It has no mapped instances, so leave the map index out.";
  throw new TaskflowError("not_found", `Task "${taskId}" has no instance ${instanceName(taskId, mapIndex)}. ${has}`);
}
