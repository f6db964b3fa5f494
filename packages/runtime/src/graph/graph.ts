/**
 * The dependency logic of one run. An instance's outcome depends on how its upstreams ended and never on their order,
 * so a graph that is built again from the stored instances continues exactly where the last one stopped.
 */
import { encode } from "@taskflow/sdk/codec";
import { type ErrorInfo, messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { MapIndex } from "@taskflow/sdk/states";
import { finish } from "./finish.js";
import { type GroupNode, isInGroup, type Layout, layoutOf, type Level, type Node, type TaskNode } from "./layout.js";
import { type FinishedGraph, findOverruled, isChosen } from "./overruled.js";
import type { DagPlan } from "./plan.js";
import { Replay } from "./replay.js";
import { ABSENT, END_OF, type Ends, SUCCESS } from "./rules.js";
import { offsetFrom } from "./spans.js";
import { DECIDED, DONE, GOES_ON, PLACEHOLDER, STOPS, Tables } from "./tables.js";
import type {
  Change,
  Ending,
  GraphLimits,
  Inputs,
  InstanceId,
  Reading,
  RunGraph,
  Settled,
  StoredValue,
} from "./types.js";
import { MissingValue, Values } from "./values.js";
import { NO_ITEMS, Verdicts } from "./verdicts.js";

/** How many mapped instances one run may have. Tasks that are not mapped do not count. */
const MOST_MAPPED_INSTANCES = 1_000_000;

const CANCEL: Ending = { state: "cancelled", reason: { type: "cancelled" } };

const UNLIMITED: GraphLimits = { steps: Infinity, characters: Infinity, runId: "" };

/** The graph of a run with these parsed params. Only `restore` may come before `start`. */
export function createRunGraph(plan: DagPlan, params: StoredValue, limits: GraphLimits = UNLIMITED): RunGraph {
  return new Graph(plan, layoutOf(plan), params, limits);
}

class Graph implements RunGraph {
  private readonly tables: Tables;
  private readonly values: Values;
  private readonly verdicts: Verdicts;
  private replay: Replay | undefined;
  private changes: Change[] = [];
  /** Why a group has no list, by level and by the parent's row. */
  private readonly blocks: Map<number, Ending>[] = [];
  /** What to wake when a handle is provided. */
  private needs: Map<StoredValue, [Node, number][]> | undefined;
  /** The first failure of each task. */
  private failures: Map<TaskNode, Settled> | undefined;
  /** Work on many rows, which `proceed` does a step at a time: the latest first, and all before `Tables.woken`. */
  private readonly sweeps: Iterator<unknown>[] = [];
  /** How much of `Tables.woken` is decided. */
  private decided = 0;
  private instances = 0;
  private cancelled = false;
  /** Whether `cancelUndecided` is still to run. It comes last, so that it never covers an instance that is being restored. */
  private owesCancel = false;
  private finished = false;
  private hasRestored = false;

  constructor(
    private readonly plan: DagPlan,
    private readonly layout: Layout,
    params: StoredValue,
    private readonly limits: GraphLimits,
  ) {
    this.tables = new Tables(layout);
    this.values = new Values(layout, this.tables, params, limits);
    this.verdicts = new Verdicts(this.tables, this.values);
  }

  get busy(): boolean {
    return this.sweeps.length > 0 || this.tables.woken.length > 0 || (this.owesCancel && !this.needs?.size);
  }

  restore(ended: Iterable<Settled>): void {
    for (const settled of ended) {
      const node = this.layout.tasks.get(settled.taskId);
      if (!node) continue;
      this.hasRestored = true;
      const value = settled.state === "success" ? this.values.keep(node, settled.value) : undefined;
      (this.replay ??= new Replay(this.tables)).add(node, settled.mapIndex, this.note(node, settled), value);
    }
  }

  start(cancelled: boolean): Change[] {
    this.cancelled = cancelled;
    this.replay?.begin();
    this.sweeps.push(this.decideRoots());
    return this.proceed();
  }

  settle(ended: Settled): Change[] {
    const node = this.node(ended.taskId);
    const depth = ended.mapIndex.length;
    const row = this.tables.locate(node.home, ended.mapIndex);
    if (row < 0 || this.tables.status(node, depth, row) & DONE) return [];
    const wasBusy = this.busy;
    const outcome = this.note(node, ended);
    if (depth === node.home.depth) {
      if (ended.state === "success") this.tables.setValue(node, row, this.values.keep(node, ended.value));
      this.tables.end(node, depth, row, outcome);
    } else {
      for (const [level, at] of this.rows(node.home, depth, row)) this.tables.end(node, level.depth, at, outcome);
    }
    // The caller of a busy graph calls `proceed` once a turn. Doing so for each end would put all its work in one turn.
    return wasBusy ? [] : this.proceed();
  }

  withhold({ taskId, mapIndex }: InstanceId, groupId: string): void {
    const { home, listeners } = this.node(taskId);
    const row = this.tables.locate(home, mapIndex);
    for (const { kind, to, depth } of listeners.flat()) {
      if (kind === "work" && !isInGroup(this.plan, to, groupId))
        this.tables.withhold(to, depth, this.tables.ancestor(home, row, depth));
    }
  }

  hasEnded(taskId: string, mapIndex: MapIndex): boolean {
    const node = this.node(taskId);
    for (let depth = 0; depth <= mapIndex.length; depth++) {
      const row = this.tables.locate(node.home, mapIndex.slice(0, depth));
      if (row < 0 || this.tables.status(node, depth, row) & DONE) return true;
    }
    return false;
  }

  provide(handle: StoredValue, encoded: string | ErrorInfo): Change[] {
    const waiting = this.needs?.get(handle);
    if (!waiting) return [];
    this.needs!.delete(handle);
    this.values.provide(handle, encoded);
    for (const [node, row] of waiting) this.tables.woken.push(node, node.scope.depth, row);
    return this.proceed();
  }

  cancel(): Change[] {
    this.cancelled = this.owesCancel = true;
    return this.proceed();
  }

  get mayBeOverruled(): boolean {
    return this.hasRestored && this.layout.root.tasks.some(isChosen);
  }

  overruled(isMarked: (id: InstanceId) => boolean): Reading<InstanceId[]> {
    const graph: FinishedGraph = {
      layout: this.layout,
      tables: this.tables,
      values: this.values,
      rows: ({ scope }) => this.rows(scope, 0, 0),
      hasNoItems: (node, row) => this.blockOf(node, row) === NO_ITEMS,
      choice: (node, row) => {
        const ending = this.verdicts.choice(node, row, graph.hasNoItems(node, row));
        return ending?.reason && ending.reason.type !== "trigger_rule" ? this.endOf(ending) : 0;
      },
    };
    return findOverruled(graph, isMarked);
  }

  inputs(taskId: string, mapIndex: MapIndex): Inputs {
    const { task, home } = this.node(taskId);
    const row = mapIndex.length === home.depth ? this.tables.locate(home, mapIndex) : -1;
    if (row < 0) throw new TaskflowError("not_found", `Task "${taskId}" has no instance [${mapIndex.join(", ")}].`);
    return this.values.inputs(task.manifest.args, home, row);
  }

  resultInputs(): Inputs {
    const { result } = this.plan.dag;
    return result ? this.values.inputs([result], this.layout.root, 0) : [];
  }

  private node(taskId: string): TaskNode {
    return this.layout.tasks.get(taskId) ?? this.node(this.plan.task(taskId).id);
  }

  proceed(): Change[] {
    const { sweeps } = this;
    const { woken } = this.tables;
    for (let steps = this.limits.steps; steps > 0; steps--) {
      const last = sweeps.length - 1;
      if (last >= 0) {
        if (sweeps[last]!.next().done) sweeps.splice(last, 1);
        continue;
      }
      if (this.decided === woken.length) {
        if (!this.owesCancel || this.needs?.size) break;
        this.owesCancel = false;
        sweeps.push(this.cancelUndecided());
        continue;
      }
      const node = woken[this.decided++] as Node;
      const depth = woken[this.decided++] as number;
      const row = woken[this.decided++] as number;
      if (depth === node.scope.depth) this.decide(node, row);
      else sweeps.push(this.decideBelow(node, depth, row));
    }
    if (this.decided > 0 && this.decided === woken.length) this.decided = woken.length = 0;
    if (this.tables.open === 0 && !this.finished && !this.needs?.size && !this.busy) {
      this.finished = true;
      this.changes.push(
        this.cancelled ? { type: "finished", state: "cancelled" } : finish(this.layout, this.tables, this.failures),
      );
    }
    const { changes } = this;
    this.changes = [];
    return changes;
  }

  private *decideRoots(): Generator<void> {
    for (const node of this.layout.root.nodes) yield this.decide(node, 0);
  }

  private *decideBelow(node: Node, depth: number, row: number): Generator<unknown> {
    for (const [level, at] of this.rows(node.scope, depth, row)) yield level === node.scope && this.decide(node, at);
  }

  private *cancelUndecided(): Generator<unknown> {
    for (const node of this.layout.root.tasks) {
      if (node.task.manifest.role === "teardown") continue;
      for (const [level, row] of this.rows(node.scope, 0, 0)) {
        yield this.tables.status(node, level.depth, row) & (DECIDED | DONE) || this.end(node, level, row, CANCEL);
      }
    }
  }

  /** The deepest rows that exist on the way from one row to `target`. */
  private *rows(target: Level, depth: number, row: number): Generator<[Level, number]> {
    const next = target.path[depth + 1];
    const count = next ? Math.abs(this.tables.length(next, row)) : 0;
    if (!next || count === 0) return yield [target.path[depth]!, row];
    const first = this.tables.first(next, row);
    for (let at = first; at < first + count; at++) {
      if (next === target) yield [next, at];
      else yield* this.rows(target, depth + 1, at);
    }
  }

  private decide(node: Node, row: number): void {
    const { scope } = node;
    if (this.tables.status(node, scope.depth, row) & (DECIDED | DONE) || !this.tables.released(node, row)) return;
    const block = this.blockOf(node, row);
    try {
      if (node.task) this.decideTask(node, row, block);
      else this.expandGroup(node, row, block);
    } catch (error) {
      if (error instanceof MissingValue) this.ask(error.handle, node, row);
      else if (node.task) this.end(node, scope, row, failure(error));
      else throw error;
    }
  }

  private blockOf({ scope }: Node, row: number): Ending | undefined {
    return this.blocks[scope.index]?.get(this.tables.ancestor(scope, row, scope.depth - 1));
  }

  private ask(handle: StoredValue, node: Node, row: number): void {
    const waiting = (this.needs ??= new Map()).get(handle);
    if (waiting) return void waiting.push([node, row]);
    this.needs.set(handle, [[node, row]]);
    this.changes.push({ type: "need", handle });
  }

  private decideTask(node: TaskNode, row: number, block: Ending | undefined): void {
    const verdict = this.verdicts.task(node, row, block);
    if (verdict === "wait") return;
    const { manifest } = node.task;
    const halted = this.cancelled && manifest.role !== "teardown";
    if (node.own) return this.expandTask(node, node.own, row, verdict === "run" ? undefined : verdict, block, halted);
    if (verdict !== "run" || halted) return this.end(node, node.scope, row, verdict === "run" ? CANCEL : verdict);
    if (manifest.kind === "empty") return this.end(node, node.scope, row, { state: "success" });
    if (manifest.kind !== "match") {
      this.tables.markDecided(node, row);
      return this.ready(node, this.tables.mapIndex(node.scope, row), 1);
    }

    const key = this.values.key(manifest.args[0]!, node.scope, row);
    if (!manifest.arms.some(([arm]) => arm === key)) {
      const arms = manifest.arms.map(([arm]) => `"${arm}"`).join(", ");
      throw new TaskflowError("failed", `match() got ${JSON.stringify(key.slice(0, 200))}, but its arms are ${arms}.`);
    }
    this.end(node, node.scope, row, { state: "success", value: encode(key) });
  }

  /** Reports instances as ready, as part of the previous change if that ends with the item before. */
  private ready({ task }: TaskNode, mapIndex: MapIndex, count: number): void {
    const last = this.changes.at(-1);
    if (last?.type === "ready" && last.taskId === task.id && offsetFrom(last.mapIndex, mapIndex) === last.count)
      last.count += count;
    else this.changes.push({ type: "ready", taskId: task.id, mapIndex, count });
  }

  /** A task that does not run expands only if its list is a literal, or some of its items have already ended. */
  private expandTask(node: TaskNode, own: Level, row: number, refusal?: Ending, block?: Ending, halted = false): void {
    const stored = this.replay?.length(own, row) ?? 0;
    if (refusal && stored === 0 && (block || !node.literal)) return this.end(node, node.scope, row, refusal);
    const measured = block ?? (refusal && this.verdicts.source(node, row)) ?? this.measure(own, row);
    const ending = refusal ?? (typeof measured === "number" ? undefined : measured);
    const length = typeof measured === "number" ? measured : stored;
    if (length === 0) {
      if (!ending) this.addRows(node, own, row, 0);
      return this.end(node, node.scope, row, ending ?? NO_ITEMS);
    }

    const first = this.addRows(node, own, row, length);
    if (stored === 0 && !ending && !halted) this.ready(node, this.tables.mapIndex(own, first), length);
    else this.sweeps.push(this.decideItems(node, first, length, ending));
  }

  /** Goes through a task's new items, of which some may have ended before the graph was built. */
  private *decideItems(node: TaskNode, first: number, length: number, ending: Ending | undefined): Generator<void> {
    const { home, task } = node;
    for (let row = first; row < first + length; row++, yield) {
      if (this.tables.status(node, home.depth, row) & DONE) continue;
      const halted = this.cancelled && task.manifest.role !== "teardown";
      if (ending || halted) this.end(node, home, row, ending ?? CANCEL);
      else this.ready(node, this.tables.mapIndex(home, row), 1);
    }
  }

  private expandGroup(node: GroupNode, row: number, outer: Ending | undefined): void {
    const { own, scope } = node;
    const ended = own.tasks.length > 0 && own.tasks.every((task) => this.tables.status(task, scope.depth, row) & DONE);
    if (ended) return this.tables.markDecided(node, row);
    const measured = outer ?? this.verdicts.group(node, row) ?? this.measure(own, row);
    let length = typeof measured === "number" ? measured : 0;
    if (length === 0) {
      const block = typeof measured === "number" ? NO_ITEMS : measured;
      (this.blocks[own.index] ??= new Map()).set(row, block);
      if (block !== NO_ITEMS) length = this.replay?.length(own, row) ?? 0;
    }
    this.addRows(node, own, row, length || PLACEHOLDER, length > 0 || measured === 0);
    for (const inner of own.nodes) this.tables.woken.push(inner, scope.depth, row);
  }

  /** The length of a level's list in one row, or how its tasks fail for want of one. */
  private measure(level: Level, row: number): number | Ending {
    try {
      const length = this.values.expand(level, row);
      const total = Math.max(this.instances + length * level.weight, this.tables.rowCount(level) + length);
      if (total <= MOST_MAPPED_INSTANCES) return length;
      const [items, count, limit] = [length, total, MOST_MAPPED_INSTANCES].map((n) => n.toLocaleString("en-US"));
      throw new TaskflowError(
        "failed",
        `Mapping "${level.id}" over ${items} items would give this run ${count} mapped instances, and the limit is ${limit}. Map over batches of items instead.`,
      );
    } catch (error) {
      if (error instanceof MissingValue) throw error;
      return failure(error);
    }
  }

  private addRows(node: Node, level: Level, row: number, length: number, report = true): number {
    const items = Math.max(0, length);
    const first = this.tables.addRows(level, row, length);
    this.tables.markDecided(node, row);
    this.instances += items * level.weight;
    if (report) {
      this.changes.push({
        type: "expanded",
        id: level.id,
        scope: this.tables.mapIndex(node.scope, row),
        length: items,
      });
    }
    (this.replay ??= new Replay(this.tables)).expanded(level, row);
    return first;
  }

  /** Ends a task in a row without running it. */
  private end(node: TaskNode, level: Level, row: number, ending: Ending): void {
    if (ending === NO_ITEMS) return this.tables.end(node, level.depth, row, SUCCESS);
    if (this.cancelled && ending.state === "upstream_failed") ending = CANCEL;
    const settled = {
      type: "settled",
      taskId: node.task.id,
      mapIndex: this.tables.mapIndex(level, row),
      ...ending,
    } as const;
    this.changes.push(settled);
    this.tables.setValue(node, row, ending.value);
    this.tables.end(node, level.depth, row, this.note(node, settled));
  }

  /** Remembers a failure for the run's error, and returns the bits that stand for this end. */
  private note(node: TaskNode, settled: Settled): number {
    const { state } = settled;
    if (state === "success" && node.task.manifest.kind === "shortCircuit") {
      return SUCCESS | (settled.stops ? STOPS : GOES_ON);
    }
    if (state === "failed" && !this.failures?.has(node)) (this.failures ??= new Map()).set(node, settled);
    return this.endOf(settled);
  }

  private endOf({ state, reason }: Ending): Ends {
    const byMatch = reason?.type === "not_chosen" && this.plan.find(reason.by.taskId)?.manifest.kind === "match";
    return state === "skipped" && byMatch ? ABSENT : END_OF[state];
  }
}

function failure(error: unknown): Ending {
  return { state: "failed", error: { name: "TaskflowError", message: messageOf(error) } };
}
