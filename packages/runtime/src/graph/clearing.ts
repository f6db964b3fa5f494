/** Which stored instances a clear, a mark or a resume resets. A graph started from the remaining ones does the rest. */
import type { MapIndex, TaskState } from "@taskflow/sdk/states";
import { type Layout, layoutOf, type Link } from "./layout.js";
import { mapKey } from "./map-key.js";
import { type DagPlan, sharedDepth, type TaskPlan } from "./plan.js";
import { type SetupScope, setupScopes } from "./setups.js";
import type { InstanceId, Reason } from "./types.js";

export interface StoredInstance extends InstanceId {
  state: TaskState;
  /** Needed for a skipped instance only. */
  reason?: Reason | undefined;
}

/** Gives a task's instances at or below an index, and those with a shorter index that stand for it. */
export type Lookup<T> = (taskId: string, mapIndex: MapIndex) => Iterable<T>;

/** Clears a task's instances at or below an index, and with `downstream` all that follows from them. */
export function resetForClear<T extends StoredInstance>(
  plan: DagPlan,
  stored: Lookup<T>,
  { taskId, mapIndex, downstream }: InstanceId & { downstream: boolean },
): T[] {
  const clearing = new Clearing(plan, stored);
  clearing.add(downstream ? "tree" : "all", plan.task(taskId), mapIndex);
  return clearing.result();
}

/** Clears all that failed, was cancelled or never ended. A skip stands, unless what caused it is cleared. */
export function resetForResume<T extends StoredInstance>(plan: DagPlan, stored: Lookup<T>): T[] {
  const clearing = new Clearing(plan, stored);
  for (const task of plan.tasks) {
    for (const instance of stored(task.id, [])) {
      if (instance.state !== "success" && instance.state !== "skipped") clearing.reset(task, instance);
    }
  }
  return clearing.result();
}

/** Clears what never ran because of instances that are being marked. It leaves out those instances themselves. */
export function resetForMark<T extends StoredInstance>(
  plan: DagPlan,
  stored: Lookup<T>,
  { taskId, mapIndex }: InstanceId,
): T[] {
  const clearing = new Clearing(plan, stored);
  clearing.follow(plan.task(taskId), mapIndex, "decided");
  const marked = (instance: T): boolean =>
    instance.taskId === taskId && mapIndex.every((index, depth) => instance.mapIndex[depth] === index);
  return clearing.result().filter((instance) => !marked(instance));
}

/**
 * `decided`: the instances that the graph ended without running them. `all`: every one. `tree`: every one, and so on
 * downstream. `around`: a setup or teardown that runs again for another task's sake.
 */
type Mode = "decided" | "all" | "tree" | "around";

class Clearing<T extends StoredInstance> {
  private readonly layout: Layout;
  private readonly scopes = new Map<TaskPlan, SetupScope[]>();
  private readonly pending: [Mode, TaskPlan, MapIndex][] = [];
  private readonly seen = new Set<string>();
  /** By the task's index. An instance may be chosen several times. */
  private readonly chosen: T[][] = [];

  constructor(
    plan: DagPlan,
    private readonly stored: Lookup<T>,
  ) {
    this.layout = layoutOf(plan);
    for (const task of plan.tasks) this.scopes.set(task, []);
    for (const scope of setupScopes(plan)) {
      for (const task of [scope.setup, ...scope.tasks]) this.scopes.get(task)!.push(scope);
    }
  }

  add(mode: Mode, task: TaskPlan, mapIndex: MapIndex): void {
    if (this.isNew(mode, task.id, mapIndex)) this.pending.push([mode, task, mapIndex]);
  }

  /** In the order of the tasks, and then of the map indexes. */
  result(): T[] {
    for (let next = this.pending.pop(); next; next = this.pending.pop()) this.visit(...next);
    return this.chosen.flatMap((some) =>
      some.sort(byIndex).filter((each, at) => at === 0 || byIndex(some[at - 1]!, each) !== 0),
    );
  }

  reset(task: TaskPlan, instance: T, mode: Mode = "all"): void {
    const { mapIndex, state } = instance;
    (this.chosen[task.index] ??= []).push(instance);
    this.follow(task, mapIndex, "lists");
    // A setup or teardown that succeeded is expected to again. What it skipped would drag further setups along.
    if (mode !== "around" || state !== "success") this.follow(task, mapIndex, "decided");
    if (state === "pending") return;
    for (const { setup, teardowns } of this.scopes.get(task)!) {
      for (const other of [setup, ...teardowns]) {
        if (other !== task) this.add("around", other, mapIndex.slice(0, sharedDepth(task, other)));
      }
    }
  }

  /** Passes a reset on to what depends on a task, per item of the groups that they share. */
  follow(task: TaskPlan, mapIndex: MapIndex, what: "decided" | "tree" | "lists"): void {
    for (const [depth, links] of this.layout.tasks.get(task.id)!.listeners.entries()) {
      if (links.length === 0) continue;
      if (what === "lists") {
        for (const link of links) if (link.kind === "source") this.recompute(link, mapIndex);
        continue;
      }
      const scope = mapIndex.slice(0, depth);
      if (!this.isNew(`follow ${what} ${depth}`, task.id, scope)) continue;
      for (const { kind, to } of links) {
        if (kind === "work") continue;
        for (const node of to.task ? [to] : to.own.tasks) this.add(what, node.task, scope);
      }
    }
  }

  private visit(mode: Mode, task: TaskPlan, mapIndex: MapIndex): void {
    let found = false;
    for (const instance of this.stored(task.id, mapIndex)) {
      found = true;
      if (mode !== "decided" || neverRan(task, instance)) this.reset(task, instance, mode);
    }
    if (mode === "tree") this.follow(task, mapIndex, "tree");
    // A map over nothing has no instance to pass the reset on.
    if (!found && task.depth > 0 && mode !== "around") {
      this.follow(task, mapIndex, "decided");
      if (mode !== "decided") this.follow(task, mapIndex, "lists");
    }
  }

  /** A result that was computed from an item of the old list must not pass for that of the new list's item. */
  private recompute(link: Link, mapIndex: MapIndex): void {
    const level = link.to.own!;
    const scope = mapIndex.slice(0, link.depth + (isItemForItem(link) ? 1 : 0));
    if (!this.isNew("list", level.id, scope)) return;
    for (const node of level.tasks) this.add("all", node.task, scope);
  }

  private isNew(what: string, id: string, mapIndex: MapIndex): boolean {
    const { size } = this.seen;
    return this.seen.add(`${what} ${mapKey(mapIndex)} ${id}`).size > size;
  }
}

function byIndex({ mapIndex: a }: InstanceId, { mapIndex: b }: InstanceId): number {
  let depth = 0;
  while (depth < a.length && a[depth] === b[depth]) depth++;
  return (a[depth] ?? -1) - (b[depth] ?? -1);
}

function neverRan(task: TaskPlan, { state, reason, mapIndex }: StoredInstance): boolean {
  if (reason?.type === "marked") return false;
  if (state === "failed") return mapIndex.length < task.depth || task.manifest.kind === "match";
  return state === "upstream_failed" || (state === "skipped" && reason?.type !== "skipped_itself");
}

/** Whether a list has exactly one item for each item of its source, as in a chain of maps. */
function isItemForItem({ from, to, depth }: Link): boolean {
  const map = to.own!.map!;
  if (depth !== to.scope.depth || from.task.depth === depth) return false;
  return map.kind === "result" || (map.kind === "collect" && map.group === from.task.levels[depth]);
}
