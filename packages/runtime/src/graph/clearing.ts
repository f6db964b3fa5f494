/**
 * Which stored instances a clear, a mark or a resume resets, and which it leaves stale. A graph started from the
 * remaining ones does the rest.
 */
import type { FinalState } from "@taskflow/sdk/states";
import { type Layout, layoutOf, type Link } from "./layout.js";
import { mapKey } from "./map-key.js";
import { type DagPlan, reach, sharedDepth, type TaskPlan } from "./plan.js";
import type { Pulls } from "./pulls.js";
import { readersOf } from "./reads.js";
import { type SetupScope, setupScopes } from "./setups.js";
import {
  compareIndexes,
  cutTo,
  gather,
  type Indexes,
  offsetFrom,
  sliceSpan,
  type Span,
  type StoredSpan,
  StoredSpans,
  subtract,
} from "./spans.js";
import type { InstanceId } from "./types.js";

/** As `StoredSpans.overlapping`. */
export type Lookup = (span: Span) => Iterable<StoredSpan>;

/** Both lists are in the order of tasks and indexes. */
export interface Cleared {
  reset: StoredSpan[];
  /** The instances that are kept, although they read a result that is being replaced, or a stale one. */
  stale: StoredSpan[];
}

/** What the plan does not tell about how a run's results came about. */
export interface Past {
  /** The tasks that read other tasks now than when they ran. */
  rewired?: readonly TaskPlan[];
  pulls?: Pulls;
  /** Whether the run stays ended, so that no approval needs to ask again. */
  hasEnded?: boolean;
  /** Whether the run has succeeded, so that a resume is there to replace what is stale. */
  hasSucceeded?: boolean;
}

/** Yields after each step, so that its caller can do other work. */
export type Resets = Generator<void, Cleared>;

/** All of a task's instances. */
export const wholeTask = (taskId: string): Span => ({ taskId, mapIndex: [], count: 1 });

/** Clears the instances at or below `chosen`, and with `downstream` all that follows from them. */
export function* resetForClear(
  plan: DagPlan,
  stored: Lookup,
  chosen: readonly Span[],
  downstream: boolean,
  past: Past = {},
): Resets {
  const clearing = new Clearing(plan, stored, "stale", past);
  for (const span of chosen) yield clearing.add(downstream ? "tree" : "all", plan.task(span.taskId), span);
  return yield* clearing.result();
}

/**
 * Clears all that failed, was cancelled or waits for a retry, and all that read it. A skip stands, unless what caused it
 * is cleared. It also clears the stale instances of the tasks that pass `refreshes`. Those of them whose mark stands are
 * `marked` instead: they are to lose their pushed values, so what pulled from them is cleared.
 */
export function* resetForResume(
  plan: DagPlan,
  stored: Lookup,
  past: Past = {},
  refreshes?: (task: TaskPlan) => boolean,
): Generator<void, Cleared & { marked: StoredSpan[] }> {
  const clearing = new Clearing(plan, stored, "reader", past);
  const marked: StoredSpan[] = [];
  for (const task of plan.tasks) {
    for (const span of stored(wholeTask(task.id))) {
      const isRefreshed = span.isStale && refreshes?.(task);
      if (isRefreshed && markStands(span)) {
        marked.push(span);
        clearing.followPullers(task, span, "reader");
      } else if (isRefreshed || RESUMED.includes(span.state)) clearing.reset(task, span);
      yield;
    }
  }
  const { reset, stale } = yield* clearing.result();
  return { reset, stale: yield* gather(subtract(stale, marked)), marked: yield* gather(subtract(marked, reset)) };
}

/** Clears items of groups that run again, and all that read them. The setups around those groups are still in use. */
export function resetForRetry(plan: DagPlan, stored: Lookup, items: readonly Span[], past: Past): Resets {
  const clearing = new Clearing(plan, stored, "reader", past);
  for (const span of items) {
    clearing.ignoreSetupsOf(plan.task(span.taskId));
    clearing.add("all", plan.task(span.taskId), span);
  }
  return clearing.result();
}

/** Clears what never ran because of instances that are being marked. It leaves out those instances themselves. */
export function* resetForMark(
  plan: DagPlan,
  stored: Lookup,
  marked: readonly Span[],
  state: FinalState,
  past: Past = {},
): Resets {
  const clearing = new Clearing(plan, stored, "stale", past);
  for (const span of marked) {
    const task = plan.task(span.taskId);
    clearing.follow(task, span, "decided");
    clearing.followLists(task, span, state === "success" ? "all" : "stale");
    yield clearing.followReaders(task, span);
  }
  const { reset, stale } = yield* clearing.result();
  return { reset: yield* gather(subtract(reset, marked)), stale };
}

/** Makes stale all that read the stale instances of these tasks. Only approvals are cleared, so that they ask again. */
export function* resetForStale(plan: DagPlan, stored: Lookup, tasks: readonly TaskPlan[], past: Past): Resets {
  const clearing = new Clearing(plan, stored, "stale", past);
  for (const task of tasks)
    for (const span of stored(wholeTask(task.id))) if (span.isStale) yield clearing.add("stale", task, span);
  return yield* clearing.result();
}

/** Makes stale what succeeded or called `skip()` at or below these indexes, and all that read them. It clears nothing. */
export function* resetForOverruled(
  plan: DagPlan,
  stored: Lookup,
  overruled: readonly InstanceId[],
  pulls: Pulls,
): Resets {
  const clearing = new Clearing(plan, stored, "stale", { pulls, hasEnded: true });
  for (const id of overruled) {
    for (const span of stored({ ...id, count: 1 }))
      if (span.state !== "failed" && !markStands(span) && !span.isStale)
        clearing.add("stale", plan.task(id.taskId), span);
    yield;
  }
  return yield* clearing.result();
}

/** The states from which every resume runs an instance again. */
export const RESUMED: readonly StoredSpan["state"][] = ["failed", "upstream_failed", "cancelled", "up_for_retry"];

/**
 * `decided`: the instances that the graph ended without running them. `all`: every one. `tree`: every one, and so on
 * downstream. `around`: a setup or teardown that runs again for another task's sake. `reader`: those that have read
 * their inputs. `stale`: the same, but they are kept.
 */
type Mode = "decided" | "all" | "tree" | "around" | "reader" | "stale";

class Clearing {
  private readonly layout: Layout;
  private readonly scopes = new Map<TaskPlan, SetupScope[]>();
  private readonly pending: [Mode, TaskPlan, Indexes][] = [];
  private readonly seen = new Set<string>();
  /** By the task's index. An instance may be chosen several times. */
  private readonly chosen: StoredSpan[][] = [];
  private readonly stale: StoredSpan[][] = [];

  /** @param readers What becomes of an instance that has read a result which is being replaced. */
  constructor(
    private readonly plan: DagPlan,
    private readonly stored: Lookup,
    private readonly readers: "reader" | "stale",
    private readonly past: Past,
  ) {
    this.layout = layoutOf(plan);
    for (const task of plan.tasks) this.scopes.set(task, []);
    for (const scope of setupScopes(plan)) {
      for (const task of [scope.setup, ...scope.tasks]) this.scopes.get(task)!.push(scope);
    }
    for (const task of past.rewired ?? []) this.add(readers, task, wholeTask(task.id));
  }

  add(mode: Mode, task: TaskPlan, indexes: Indexes): void {
    if (this.isNew(mode, task.id, indexes)) this.pending.push([mode, task, indexes]);
  }

  ignoreSetupsOf(task: TaskPlan): void {
    this.scopes.set(task, []);
  }

  *result(): Resets {
    yield* this.drain();
    // Only now is it known which tasks run again, and an approval that asks again may add to those.
    while (!this.past.hasEnded && (yield* this.askAgain())) yield* this.drain();
    const reset = yield* gather(unions(this.chosen));
    return { reset, stale: yield* gather(subtract(unions(this.stale), reset)) };
  }

  reset(task: TaskPlan, span: StoredSpan, mode: Mode = "all"): void {
    (this.chosen[task.index] ??= []).push(span);
    this.followLists(task, span, "all");
    // A setup or teardown that succeeded should succeed again. Resetting the tasks that it skipped would reset further setups.
    const isRepeat = mode === "around" && span.state === "success";
    if (!isRepeat) this.follow(task, span, "decided");
    // One failed item must not make all the others that read the setup do their work twice.
    this.followReaders(task, span, isRepeat && !this.past.hasSucceeded ? "stale" : this.readers);
    if (span.state === "pending") return;
    for (const { setup, teardowns } of this.scopes.get(task)!) {
      for (const other of [setup, ...teardowns]) {
        if (other !== task) this.add("around", other, cutTo(span, sharedDepth(task, other)));
      }
    }
  }

  /** Passes a reset on to what depends on a task, per item of the groups that they share. */
  follow(task: TaskPlan, indexes: Indexes, what: "decided" | "tree"): void {
    for (const [depth, links] of this.layout.tasks.get(task.id)!.listeners.entries()) {
      if (links.length === 0) continue;
      const scope = cutTo(indexes, depth);
      if (!this.isNew(`follow ${what} ${depth}`, task.id, scope)) continue;
      for (const { kind, to } of links) {
        if (kind === "work") continue;
        for (const node of to.task ? [to] : to.own.tasks) this.add(what, node.task, scope);
      }
    }
  }

  /** A result that was computed from an item of the old list must not pass for that of the new list's item. */
  followLists(task: TaskPlan, indexes: Indexes, mode: "all" | "stale"): void {
    for (const links of this.layout.tasks.get(task.id)!.listeners) {
      for (const link of links) {
        if (link.kind !== "source") continue;
        const level = link.to.own!;
        const scope = cutTo(indexes, link.depth + (isItemForItem(link) ? 1 : 0));
        if (this.isNew(`list ${mode}`, level.id, scope))
          for (const node of level.tasks) this.add(mode, node.task, scope);
      }
    }
  }

  followReaders(task: TaskPlan, indexes: Indexes, mode: "reader" | "stale" = this.readers): void {
    for (const reader of readersOf(this.plan, task.id))
      this.add(mode, reader, cutTo(indexes, sharedDepth(task, reader)));
    this.followPullers(task, indexes, mode);
  }

  followPullers(task: TaskPlan, indexes: Indexes, mode: "reader" | "stale"): void {
    for (const span of this.past.pulls?.readersOf({ ...indexes, taskId: task.id }) ?? []) {
      const reader = this.plan.find(span.taskId);
      if (reader) this.add(mode, reader, span);
    }
  }

  private *drain(): Generator<void> {
    for (let next = this.pending.pop(); next; next = this.pending.pop()) yield* this.visit(...next);
  }

  /** Resets the approvals that are or become stale, and that a task after them has yet to act on. Gives whether there were any. */
  private *askAgain(): Generator<void, boolean> {
    let found = false;
    for (const task of this.plan.tasks) {
      if (task.manifest.kind !== "approval") continue;
      const earlier = [...this.stored(wholeTask(task.id))].filter(({ isStale }) => isStale);
      const stale = [...unions([[...earlier, ...(this.stale[task.index] ?? [])]])];
      if (stale.length === 0) continue;
      const later = [...reach([task], "downstream")];
      const resets = new StoredSpans();
      for (const other of later) resets.set(other.id, [...unions([this.chosen[other.index]])]);
      for (const span of subtract(stale, [...unions([this.chosen[task.index]])])) {
        for (let offset = 0; offset < span.count; offset++) {
          const one = sliceSpan(span, offset, 1);
          if (later.some((other) => this.isToRun(other, cutTo(one, sharedDepth(task, other)), resets))) {
            this.reset(task, one);
            found = true;
          }
          yield;
        }
      }
    }
    return found;
  }

  /** Whether one of the task's instances at or below `indexes` has not ended well, or is among `resets`. */
  private isToRun(task: TaskPlan, { mapIndex, count }: Indexes, resets: StoredSpans): boolean {
    const wanted = { taskId: task.id, mapIndex, count };
    const spans = [...this.stored(wanted)];
    if (spans.length === 0 || spans.some(({ state }) => state !== "success" && state !== "skipped")) return true;
    return [...resets.overlapping(wanted)].length > 0;
  }

  private keepStale(task: TaskPlan, span: StoredSpan): void {
    // An approval that waits would go on showing a question about the old value.
    if (span.state === "waiting" && task.manifest.kind === "approval") return this.reset(task, span);
    (this.stale[task.index] ??= []).push(span);
    // Only its pushed values are stale. Its result is a person's.
    if (markStands(span)) return this.followPullers(task, span, "stale");
    this.followLists(task, span, "stale");
    this.followReaders(task, span, "stale");
  }

  private *visit(mode: Mode, task: TaskPlan, indexes: Indexes): Generator<void> {
    const { mapIndex, count } = indexes;
    /** How many of `indexes`, from the first, have been seen to have an instance or to lack one. */
    let covered = 0;
    // A map over nothing has no instance to pass the reset on.
    const passGap = (end: number): void => {
      if (end <= covered || task.depth === 0 || mode === "around" || mode === "reader") return;
      const gap = sliceSpan({ taskId: task.id, mapIndex, count }, covered, end - covered);
      if (mode !== "stale") this.follow(task, gap, "decided");
      if (mode === "decided") return;
      this.followLists(task, gap, mode === "stale" ? mode : "all");
      this.followReaders(task, gap, mode === "stale" ? mode : this.readers);
    };
    for (const span of this.stored({ taskId: task.id, mapIndex, count })) {
      const found = cutTo(span, mapIndex.length);
      const offset = offsetFrom(mapIndex, found.mapIndex);
      passGap(offset ?? 0);
      covered = Math.max(covered, offset === undefined ? count : offset + found.count);
      if (mode === "stale" || (mode === "reader" && markStands(span))) {
        if (hasRead(span)) this.keepStale(task, span);
      } else if (mode === "reader" ? hasRead(span) : mode !== "decided" || neverRan(task, span))
        this.reset(task, span, mode);
      yield;
    }
    if (mode === "tree") this.follow(task, indexes, "tree");
    passGap(count);
  }

  private isNew(what: string, id: string, { mapIndex, count }: Indexes): boolean {
    const { size } = this.seen;
    return this.seen.add(`${what} ${mapKey(mapIndex)} ${count} ${id}`).size > size;
  }
}

/** The spans of each task in order, with each instance once. */
function* unions(byTask: (StoredSpan[] | undefined)[]): Generator<StoredSpan> {
  for (const spans of byTask) {
    let last: StoredSpan | undefined;
    for (const span of spans?.sort((a, b) => compareIndexes(a.mapIndex, b.mapIndex)) ?? []) {
      const overlap: number = last ? last.count - (offsetFrom(last.mapIndex, span.mapIndex) ?? Infinity) : 0;
      if (overlap < span.count) yield (last = sliceSpan(span, Math.max(0, overlap)));
    }
  }
}

/** Whether the instances' outcome, present or to come, rests on inputs that they have been given already. */
function hasRead({ state, reason, hasRemains }: StoredSpan): boolean {
  if (hasRemains) return true;
  if (reason === "marked") return false;
  return state === "success" || state === "running" || state === "waiting" || reason === "skipped_itself";
}

/** Whether a person has ended the instances so that a resume does not run them. */
function markStands({ state, reason }: StoredSpan): boolean {
  return reason === "marked" && state !== "failed";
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
