import { partsOf } from "@taskflow/sdk/graph/values";
import type { Expr } from "@taskflow/sdk/manifest";
import { type DagPlan, sharedDepth, type TaskPlan } from "./plan.js";
import type { InstanceId } from "./types.js";

/** What some expressions read. */
export interface ExprReads {
  /** The tasks whose results they read. */
  tasks: Set<string>;
  /** The mapped tasks and groups whose items they read or count. */
  lists: Set<string>;
}

export function readsOf(exprs: readonly Expr[]): ExprReads {
  const reads: ExprReads = { tasks: new Set(), lists: new Set() };
  const visit = (expr: Expr): void => {
    if (expr.kind === "result" || expr.kind === "match") reads.tasks.add(expr.task);
    if (expr.kind === "item") reads.lists.add(expr.of);
    if (expr.kind === "collect") reads.lists.add(expr.group);
    partsOf(expr).forEach(visit);
  };
  exprs.forEach(visit);
  return reads;
}

/** The list that a mapped task or group is mapped over. */
export function listOf(plan: DagPlan, id: string): Expr | undefined {
  return (plan.find(id)?.manifest ?? plan.group(id))?.map;
}

/** The ids of the tasks whose results make a task's arguments, apart from those that make its own items. */
export function inputsOf(plan: DagPlan, task: TaskPlan): Set<string> {
  const { tasks, lists } = readsOf(task.manifest.args);
  for (const id of lists) {
    if (task.levels.includes(id)) continue;
    const more = readsOf([listOf(plan, id)!]);
    for (const source of more.tasks) tasks.add(source);
    for (const list of more.lists) lists.add(list);
  }
  return tasks;
}

/** The instances whose results go into those at or below this one, directly or through others, in the plan's order. */
export function sourcesOf(plan: DagPlan, { taskId, mapIndex }: InstanceId): InstanceId[] {
  const depths = new Map([[taskId, mapIndex.length]]);
  for (const task of plan.tasks.toReversed()) {
    const depth = depths.get(task.id);
    if (depth === undefined) continue;
    const lists = readsOf(task.levels.map((id) => listOf(plan, id)!));
    for (const id of [...inputsOf(plan, task), ...lists.tasks])
      depths.set(id, Math.min(depths.get(id) ?? depth, depth, sharedDepth(task, plan.task(id))));
  }
  depths.delete(taskId);
  return plan.tasks.flatMap(({ id }) =>
    depths.has(id) ? [{ taskId: id, mapIndex: mapIndex.slice(0, depths.get(id)) }] : [],
  );
}

const readers = new WeakMap<DagPlan, Map<string, TaskPlan[]>>();

/** The tasks that have this one among their `inputsOf`. */
export function readersOf(plan: DagPlan, taskId: string): readonly TaskPlan[] {
  let byInput = readers.get(plan);
  if (!byInput) {
    readers.set(plan, (byInput = new Map()));
    for (const task of plan.tasks) {
      for (const id of inputsOf(plan, task)) if (!byInput.get(id)?.push(task)) byInput.set(id, [task]);
    }
  }
  return byInput.get(taskId) ?? [];
}

/** The ids of the tasks and groups that are mapped over a list which this task's result goes into. */
export function mappedOver({ dag }: DagPlan, taskId: string): string[] {
  return [...dag.groups, ...dag.tasks].filter(({ map }) => map && readsOf([map]).tasks.has(taskId)).map(({ id }) => id);
}
