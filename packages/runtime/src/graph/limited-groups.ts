/** The groups that have `retries` or `maxActive`. An *item* of a group is the group at one map index. */
import { tasksOfLimitedGroups } from "@taskflow/sdk/graph/group-limits";
import type { GroupManifest } from "@taskflow/sdk/manifest";
import type { DagPlan, TaskPlan } from "./plan.js";

export interface LimitedGroup extends GroupManifest {
  /** How many numbers its items' map indexes have. */
  depth: number;
  /** At any depth. */
  tasks: ReadonlySet<TaskPlan>;
}

export interface LimitedGroups {
  all: readonly LimitedGroup[];
  /** Those around each task, outermost first. */
  around: ReadonlyMap<TaskPlan, readonly LimitedGroup[]>;
}

const NONE: LimitedGroups = { all: [], around: new Map() };
const byPlan = new WeakMap<DagPlan, LimitedGroups>();

export function limitedGroupsOf(plan: DagPlan): LimitedGroups {
  if (plan.dag.groups.length === 0) return NONE;
  let groups = byPlan.get(plan);
  if (groups) return groups;
  const all = [...tasksOfLimitedGroups(plan.dag)].map(([group, tasks]) => ({
    ...group,
    depth: groupIdsFrom(plan, group.id).filter((id) => plan.group(id)!.map).length,
    tasks: new Set(tasks.map(({ id }) => plan.task(id))),
  }));
  const around = new Map<TaskPlan, LimitedGroup[]>();
  for (const group of all) for (const task of group.tasks) around.set(task, [...(around.get(task) ?? []), group]);
  byPlan.set(plan, (groups = { all, around }));
  return groups;
}

/** The id of a group, and those of the groups around it. */
export function groupIdsFrom(plan: DagPlan, id: string | undefined): string[] {
  return id === undefined ? [] : [id, ...groupIdsFrom(plan, plan.group(id)?.parent)];
}

/** The task's upstreams, and all tasks of each group with `retries` that holds one of those and not the task. */
export function awaitedBy(plan: DagPlan, task: TaskPlan): TaskPlan[] {
  const { around } = limitedGroupsOf(plan);
  const groups = new Set(task.upstream.flatMap((upstream) => around.get(upstream) ?? []));
  return [
    ...task.upstream,
    ...[...groups].flatMap(({ retries, tasks }) => (retries && !tasks.has(task) ? [...tasks] : [])),
  ];
}
