/**
 * A repair keeps what has succeeded, also where a branch, a short-circuit or a `match` has since decided otherwise. Such
 * an instance is *overruled*: a graph that started afresh from the present choices would skip it.
 */
import type { Layout, Level, TaskNode } from "./layout.js";
import { ANY_END, type Ends, judge, SKIPPED, SUCCESS } from "./rules.js";
import type { Tables } from "./tables.js";
import type { InstanceId, Reading } from "./types.js";
import { MissingValue, type Values } from "./values.js";

/** Beside the ends of some instances: a choice rules out one of them, directly or through its upstreams. */
const RULED_OUT = ANY_END + 1;

/** What the search needs of a graph that has finished. */
export interface FinishedGraph {
  layout: Layout;
  tables: Tables;
  values: Values;
  /** The deepest rows that exist on the way to a task's scope. */
  rows(node: TaskNode): Iterable<[Level, number]>;
  /** How a choice ends the task in a row, or 0 if none rules it out. */
  choice(node: TaskNode, row: number): Ends;
}

/** Whether a choice decides directly if the task runs. */
export function isChosen({ holds }: TaskNode): boolean {
  return holds.some(({ kind }) => kind === "arm" || kind === "branch" || kind === "shortCircuit");
}

/** As `RunGraph.overruled`. */
export function* findOverruled(graph: FinishedGraph, isMarked: (id: InstanceId) => boolean): Reading<InstanceId[]> {
  const { layout, tables } = graph;
  /** How the tasks that a choice can reach would end now, by depth and row. */
  const present = new Map<TaskNode, Ends[][]>();
  const overruled: InstanceId[] = [];

  const passedOn = (node: TaskNode, row: number): Ends => {
    let ends = 0;
    for (const { from, depth } of node.upstream) {
      const at = tables.ancestor(node.scope, row, depth);
      ends |= present.get(from)?.[depth]![at] ?? tables.status(from, depth, at) & ANY_END;
    }
    if (!(ends & RULED_OUT)) return 0;
    const verdict = judge(node.rule, { ends: ends & ANY_END, setups: 0, done: true });
    return typeof verdict === "object" && verdict.state === "skipped" ? SKIPPED : 0;
  };

  for (const node of layout.tasks.values()) {
    if (!isChosen(node) && !node.upstream.some(({ from }) => present.has(from))) continue;
    const byDepth = node.scope.path.map((): Ends[] => []);
    present.set(node, byDepth);
    for (const [level, row] of graph.rows(node)) {
      let ends = tables.status(node, level.depth, row) & ANY_END;
      const skip = level === node.scope && ((yield* choiceOf(graph, node, row)) || passedOn(node, row));
      if (skip) {
        const id = { taskId: node.task.id, mapIndex: tables.mapIndex(level, row) };
        if (ends & SUCCESS) overruled.push(id);
        if (!isMarked(id)) ends = skip | RULED_OUT;
      }
      for (let depth = 0; depth <= level.depth; depth++) {
        const at = tables.ancestor(level, row, depth);
        byDepth[depth]![at] = (byDepth[depth]![at] ?? 0) | ends;
      }
      yield;
    }
  }
  return overruled;
}

function* choiceOf(graph: FinishedGraph, node: TaskNode, row: number): Reading<Ends> {
  for (;;) {
    try {
      return graph.choice(node, row);
    } catch (error) {
      if (!(error instanceof MissingValue)) throw error;
      graph.values.provide(error.handle, (yield error.handle)!);
    }
  }
}
