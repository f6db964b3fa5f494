/** Which stored instances a clear, a mark or a resume resets. A graph started from the remaining ones does the rest. */
import type { MapIndex } from "@taskflow/sdk/states";
import { type Layout, layoutOf, type Link } from "./layout.js";
import { mapKey } from "./map-key.js";
import { type DagPlan, sharedDepth, type TaskPlan } from "./plan.js";
import { type SetupScope, setupScopes } from "./setups.js";
import { compareIndexes, offsetFrom, sliceSpan, type Span, type StoredSpan } from "./spans.js";
import type { InstanceId } from "./types.js";

/** As `StoredSpans.overlapping`. */
export type Lookup = (span: Span) => Iterable<StoredSpan>;

/** Yields after each step, so that its caller can do other work. Returns spans in the order of tasks and indexes. */
export type Resets = Generator<void, StoredSpan[]>;

/** Clears a task's instances at or below an index, and with `downstream` all that follows from them. */
export function resetForClear(
  plan: DagPlan,
  stored: Lookup,
  { taskId, mapIndex, downstream }: InstanceId & { downstream: boolean },
): Resets {
  const clearing = new Clearing(plan, stored);
  clearing.add(downstream ? "tree" : "all", plan.task(taskId), { mapIndex, count: 1 });
  return clearing.result();
}

/** Clears all that failed, was cancelled or never ended. A skip stands, unless what caused it is cleared. */
export function* resetForResume(plan: DagPlan, stored: Lookup): Resets {
  const clearing = new Clearing(plan, stored);
  for (const task of plan.tasks) {
    for (const span of stored({ taskId: task.id, mapIndex: [], count: 1 })) {
      if (span.state !== "success" && span.state !== "skipped") yield clearing.reset(task, span);
    }
  }
  return yield* clearing.result();
}

/** Clears what never ran because of instances that are being marked. It leaves out those instances themselves. */
export function* resetForMark(plan: DagPlan, stored: Lookup, { taskId, mapIndex }: InstanceId): Resets {
  const clearing = new Clearing(plan, stored);
  clearing.follow(plan.task(taskId), { mapIndex, count: 1 }, "decided");
  return (yield* clearing.result()).flatMap((span) => (span.taskId === taskId ? without(span, mapIndex) : [span]));
}

/**
 * `decided`: the instances that the graph ended without running them. `all`: every one. `tree`: every one, and so on
 * downstream. `around`: a setup or teardown that runs again for another task's sake.
 */
type Mode = "decided" | "all" | "tree" | "around";

/** Consecutive map indexes, of whichever task. */
type Indexes = Pick<Span, "mapIndex" | "count">;

class Clearing {
  private readonly layout: Layout;
  private readonly scopes = new Map<TaskPlan, SetupScope[]>();
  private readonly pending: [Mode, TaskPlan, Indexes][] = [];
  private readonly seen = new Set<string>();
  /** By the task's index. An instance may be chosen several times. */
  private readonly chosen: StoredSpan[][] = [];

  constructor(
    plan: DagPlan,
    private readonly stored: Lookup,
  ) {
    this.layout = layoutOf(plan);
    for (const task of plan.tasks) this.scopes.set(task, []);
    for (const scope of setupScopes(plan)) {
      for (const task of [scope.setup, ...scope.tasks]) this.scopes.get(task)!.push(scope);
    }
  }

  add(mode: Mode, task: TaskPlan, indexes: Indexes): void {
    if (this.isNew(mode, task.id, indexes)) this.pending.push([mode, task, indexes]);
  }

  *result(): Resets {
    for (let next = this.pending.pop(); next; next = this.pending.pop()) yield* this.visit(...next);
    return this.chosen.flatMap(union);
  }

  reset(task: TaskPlan, span: StoredSpan, mode: Mode = "all"): void {
    (this.chosen[task.index] ??= []).push(span);
    this.follow(task, span, "lists");
    // A setup or teardown that succeeded is expected to again. What it skipped would drag further setups along.
    if (mode !== "around" || span.state !== "success") this.follow(task, span, "decided");
    if (span.state === "pending") return;
    for (const { setup, teardowns } of this.scopes.get(task)!) {
      for (const other of [setup, ...teardowns]) {
        if (other !== task) this.add("around", other, cutTo(span, sharedDepth(task, other)));
      }
    }
  }

  /** Passes a reset on to what depends on a task, per item of the groups that they share. */
  follow(task: TaskPlan, indexes: Indexes, what: "decided" | "tree" | "lists"): void {
    for (const [depth, links] of this.layout.tasks.get(task.id)!.listeners.entries()) {
      if (links.length === 0) continue;
      if (what === "lists") {
        for (const link of links) if (link.kind === "source") this.recompute(link, indexes);
        continue;
      }
      const scope = cutTo(indexes, depth);
      if (!this.isNew(`follow ${what} ${depth}`, task.id, scope)) continue;
      for (const { kind, to } of links) {
        if (kind === "work") continue;
        for (const node of to.task ? [to] : to.own.tasks) this.add(what, node.task, scope);
      }
    }
  }

  private *visit(mode: Mode, task: TaskPlan, indexes: Indexes): Generator<void> {
    const { mapIndex, count } = indexes;
    /** How many of `indexes`, from the first, have been seen to have an instance or to lack one. */
    let covered = 0;
    // A map over nothing has no instance to pass the reset on.
    const passGap = (end: number): void => {
      if (end <= covered || task.depth === 0 || mode === "around") return;
      const gap = sliceSpan({ taskId: task.id, mapIndex, count }, covered, end - covered);
      this.follow(task, gap, "decided");
      if (mode !== "decided") this.follow(task, gap, "lists");
    };
    for (const span of this.stored({ taskId: task.id, mapIndex, count })) {
      const found = cutTo(span, mapIndex.length);
      const offset = offsetFrom(mapIndex, found.mapIndex);
      passGap(offset ?? 0);
      covered = Math.max(covered, offset === undefined ? count : offset + found.count);
      if (mode !== "decided" || neverRan(task, span)) this.reset(task, span, mode);
      yield;
    }
    if (mode === "tree") this.follow(task, indexes, "tree");
    passGap(count);
  }

  /** A result that was computed from an item of the old list must not pass for that of the new list's item. */
  private recompute(link: Link, indexes: Indexes): void {
    const level = link.to.own!;
    const scope = cutTo(indexes, link.depth + (isItemForItem(link) ? 1 : 0));
    if (!this.isNew("list", level.id, scope)) return;
    for (const node of level.tasks) this.add("all", node.task, scope);
  }

  private isNew(what: string, id: string, { mapIndex, count }: Indexes): boolean {
    const { size } = this.seen;
    return this.seen.add(`${what} ${mapKey(mapIndex)} ${count} ${id}`).size > size;
  }
}

/** The indexes without the levels below `depth`. */
function cutTo(indexes: Indexes, depth: number): Indexes {
  return depth < indexes.mapIndex.length ? { mapIndex: indexes.mapIndex.slice(0, depth), count: 1 } : indexes;
}

/** One task's spans in order, with each instance once. */
function union(spans: StoredSpan[]): StoredSpan[] {
  const distinct: StoredSpan[] = [];
  for (const span of spans.sort((a, b) => compareIndexes(a.mapIndex, b.mapIndex))) {
    const last = distinct.at(-1);
    const overlap = last ? last.count - (offsetFrom(last.mapIndex, span.mapIndex) ?? Infinity) : 0;
    if (overlap < span.count) distinct.push(sliceSpan(span, Math.max(0, overlap)));
  }
  return distinct;
}

/** What is left of a span without the instances at or below an index. */
function without(span: StoredSpan, mapIndex: MapIndex): StoredSpan[] {
  const offset = offsetFrom(cutTo(span, mapIndex.length).mapIndex, mapIndex);
  if (offset === undefined) return [span];
  if (span.mapIndex.length > mapIndex.length) return offset === 0 ? [] : [span];
  if (offset < 0 || offset >= span.count) return [span];
  return [sliceSpan(span, 0, offset), sliceSpan(span, offset + 1)].filter(({ count }) => count > 0);
}

function neverRan(task: TaskPlan, { state, reason, mapIndex }: StoredSpan): boolean {
  if (reason === "marked") return false;
  if (state === "failed") return mapIndex.length < task.depth || task.manifest.kind === "match";
  return state === "upstream_failed" || (state === "skipped" && reason !== "skipped_itself");
}

/** Whether a list has exactly one item for each item of its source, as in a chain of maps. */
function isItemForItem({ from, to, depth }: Link): boolean {
  const map = to.own!.map!;
  if (depth !== to.scope.depth || from.task.depth === depth) return false;
  return map.kind === "result" || (map.kind === "collect" && map.group === from.task.levels[depth]);
}
