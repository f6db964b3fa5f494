/**
 * A repair keeps what has succeeded, also where a branch, a short-circuit or a `match` has since decided otherwise. Such
 * an instance is *overruled*: a graph that started afresh from the present choices would skip it.
 */
import type { Layout, Level, Link, Node, TaskNode } from "./layout.js";
import { ABSENT, ANY_END, type Ends, FAILURE, judge, SKIPPED, SUCCESS, UPSTREAM_FAILED } from "./rules.js";
import { type Tables, WHOLE } from "./tables.js";
import type { InstanceId, Reading } from "./types.js";
import { MissingValue, type Values } from "./values.js";
import { isSetup } from "./verdicts.js";

/** Beside the ends of some instances: a choice rules out one of them, directly or through its upstreams. */
const RULED_OUT = ANY_END + 1;
/** Likewise: a choice could rule out one of them, and lets it be. */
const LET_BE = RULED_OUT * 2;

/** What the search needs of a graph that has finished. */
export interface FinishedGraph {
  layout: Layout;
  tables: Tables;
  values: Values;
  /** The deepest rows that exist on the way to a task's scope. */
  rows(node: TaskNode): Iterable<[Level, number]>;
  /** Whether the row stands in for the items of a group that is mapped over an empty list. */
  hasNoItems(node: Node, row: number): boolean;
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

  const endsOf = ({ from, depth }: Link, node: TaskNode, row: number): Ends => {
    const at = tables.ancestor(node.scope, row, depth);
    return present.get(from)?.[depth]![at] ?? tables.status(from, depth, at) & ANY_END;
  };

  /** Whether a choice skips the task's `match`, its setup or what makes its list. */
  const lacks = (link: Link, node: TaskNode, row: number): boolean => {
    const ends = endsOf(link, node, row);
    if (!(ends & SKIPPED && (ends & RULED_OUT || skipsFromArm(link, node, ends)))) return false;
    const { kind, from, to, depth } = link;
    // A group within one that has no items needs no list.
    if (!to.task && graph.hasNoItems(to, tables.ancestor(node.scope, row, to.scope.depth))) return false;
    // A source with some skipped items still has a list.
    return kind !== "source" || Boolean(tables.status(from, depth, tables.ancestor(node.scope, row, depth)) & WHOLE);
  };

  const passedOn = (node: TaskNode, needs: Link[], row: number): Ends => {
    const isFailure = (link: Link): number => endsOf(link, node, row) & FAILURE;
    // The graph has weighed the skips against a failure that is still there.
    if (tables.status(node, node.scope.depth, row) & UPSTREAM_FAILED && [...node.upstream, ...needs].some(isFailure))
      return 0;
    if (needs.some((link) => lacks(link, node, row))) return SKIPPED;
    let ends = 0;
    let restsOnChoice = false;
    for (const link of node.upstream) {
      const more = endsOf(link, node, row);
      ends |= more;
      if (more & RULED_OUT || (more & LET_BE && node.rule === "all_skipped")) restsOnChoice = true;
      // A handler whose failure has been repaired stands, whichever arm is chosen.
      else if (node.rule !== "one_failed" && skipsFromArm(link, node, more)) restsOnChoice = true;
    }
    if (!restsOnChoice) return 0;
    const setups = node.upstream.reduce((all, link) => all | (isSetup(link) ? endsOf(link, node, row) : 0), 0);
    const verdict = judge(node.rule, { ends: ends & ANY_END, setups: setups & ANY_END, done: true });
    return typeof verdict === "object" && verdict.state === "skipped" ? SKIPPED : 0;
  };

  for (const node of layout.tasks.values()) {
    const needs = needsOf(node);
    if (!isChosen(node) && ![...node.upstream, ...needs].some(({ from }) => present.has(from))) continue;
    const byDepth = node.scope.path.map((): Ends[] => []);
    present.set(node, byDepth);
    for (const [level, row] of graph.rows(node)) {
      let ends = tables.status(node, level.depth, row) & ANY_END;
      const skip = level === node.scope && ((yield* choiceOf(graph, node, row)) || passedOn(node, needs, row));
      const id = { taskId: node.task.id, mapIndex: tables.mapIndex(level, row) };
      // A `skip()` in an arm passes on, which it must not once another arm is chosen.
      if (skip && ends & (skip === ABSENT ? SUCCESS | SKIPPED : SUCCESS)) overruled.push(id);
      if (!isMarked(id)) ends = skip ? skip | RULED_OUT : ends | LET_BE;
      for (let depth = 0; depth <= level.depth; depth++) {
        const at = tables.ancestor(level, row, depth);
        byDepth[depth]![at] = (byDepth[depth]![at] ?? 0) | ends;
      }
      yield;
    }
  }
  return overruled;
}

/** The links whose skip ends a task whatever its rule, including those of the mapped groups around it. */
function needsOf({ scope, holds }: TaskNode): Link[] {
  const groups = scope.path.flatMap(({ nodes }, depth) =>
    nodes.filter(({ own }) => own && own === scope.path[depth + 1]),
  );
  return [...holds, ...groups.flatMap((group) => group.holds)].filter(
    ({ kind }) => kind === "arm" || kind === "setup" || kind === "source",
  );
}

/** Whether the link brings a skip from a chosen arm that the task is not in. With another choice, it would not count. */
function skipsFromArm({ from }: Link, { holds }: TaskNode, ends: Ends): boolean {
  if (!(ends & LET_BE && ends & SKIPPED)) return false;
  return from.holds.some(
    (arm) => arm.kind === "arm" && !holds.some((own) => own.from === arm.from && own.key === arm.key),
  );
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
