/** What a clear, a resume, a mark or an approval would do to a run's rows. It only reads. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { isFinal } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import { resetForClear, resetForMark, resetForResume, type StoredInstance } from "../core/clearing.js";
import { instanceName, mapKey, parseMapKey } from "../core/map-key.js";
import type { DagPlan } from "../core/plan.js";
import type { InstanceId, Reason } from "../core/types.js";
import { countInstances, countUpTo, instanceKeys, Layout } from "../queries/layout.js";
import type { Queries } from "../store/database.js";
import type { InstanceRow } from "../store/rows.js";
import { blankRow, instanceKey } from "./live-run.js";
import type { Command, Selection } from "./types.js";

export interface Edit {
  /** The rows that go back to `pending`. */
  reset: InstanceRow[];
  /** The rows that a mark or an approval ends. */
  ended: InstanceRow[];
}

/** In the order of the plan's tasks. */
export function affectedBy(plan: DagPlan, { reset, ended }: Edit): InstanceId[] {
  const position = (row: InstanceRow): number => plan.find(row.task_id)?.index ?? plan.tasks.length;
  return [...ended, ...reset]
    .sort((a, b) => position(a) - position(b))
    .map((row) => ({ taskId: row.task_id, mapIndex: parseMapKey(row.map_key) }));
}

export async function planEdit(
  db: Queries,
  runId: string,
  plan: DagPlan,
  rows: ReadonlyMap<string, InstanceRow>,
  command: Exclude<Command, { type: "cancel" }>,
): Promise<Edit> {
  const stored = [...rows.values()].map((row): StoredInstance & { row: InstanceRow } => ({
    taskId: row.task_id,
    mapIndex: parseMapKey(row.map_key),
    state: row.state,
    reason: row.reason === null ? undefined : (JSON.parse(row.reason) as Reason),
    row,
  }));
  const rowsOf = ({ instances }: { instances: typeof stored }): InstanceRow[] =>
    instances.map(({ row }) => row).filter((row) => row.state !== "pending");

  if (command.type === "resume") {
    // In another build a task may be mapped differently; what it did before then stands for nothing.
    const misfits = new Set(stored.filter((each) => misfit(plan, each)));
    const unfinished = ["running", "waiting", "queued", "pending"];
    const ended = stored.filter((each) => !misfits.has(each) && !unfinished.includes(each.state));
    return { reset: [...rowsOf(resetForResume(plan, ended)), ...rowsOf({ instances: [...misfits] })], ended: [] };
  }
  const selected = (await select(db, runId, plan, command)).map(
    (key) => rows.get(instanceKey(command.taskId, key)) ?? blankRow(runId, command.taskId, key),
  );
  if (command.type === "clear") return { reset: rowsOf(resetForClear(plan, stored, command)), ended: [] };
  if (command.type === "mark") return { reset: rowsOf(resetForMark(plan, stored, command)), ended: selected };

  const waiting = selected.filter((row) => row.state === "waiting");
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

function misfit(plan: DagPlan, { taskId, mapIndex, state, reason }: StoredInstance): boolean {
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
