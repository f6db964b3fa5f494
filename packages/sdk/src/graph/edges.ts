/**
 * Turns edges between scopes into edges between tasks, once the whole DAG is known. An edge into a scope reaches its
 * first tasks, one out of it leaves from its last, and an empty scope passes edges through.
 */
import type { Edge, ScopeVertex, TaskVertex, Vertex } from "./draft.js";

export interface TaskEdge extends Edge {
  from: TaskVertex;
  to: TaskVertex;
}

/** For each vertex, the depth of the innermost scope that holds both it and one of its neighbours on one side. */
type Bound = Map<Vertex, number>;

export function* taskEdges(given: readonly Edge[]): Generator<TaskEdge> {
  const edges = bypassEmptyScopes(given);
  const preceded: Bound = new Map();
  const followed: Bound = new Map();
  const followedByWork: Bound = new Map();
  for (const { from, to } of edges) {
    const depth = commonDepth(from, to);
    raise(preceded, to, depth);
    // A match node stays among the last tasks, so that what follows has an upstream when the chosen arm is empty.
    if (from.type === "task" && from.manifest.kind === "match") continue;
    raise(followed, from, depth);
    if (!isTeardown(to)) raise(followedByWork, from, depth);
  }
  const first = memoize((vertex) => outermost(vertex, preceded));
  const last = memoize((vertex) => outermost(vertex, followed));
  // As in Airflow, what follows a group follows its work: a teardown's success must not hide the work's failure.
  const lastWork = memoize((vertex) => {
    const work = outermost(vertex, followedByWork).filter((task) => !isTeardown(task));
    return work.length > 0 ? work : last(vertex);
  });
  for (const { from, to, position } of edges) {
    for (const target of first(to)) {
      for (const source of isTeardown(target) ? last(from) : lastWork(from))
        yield { from: source, to: target, position };
    }
  }
}

function bypassEmptyScopes(edges: readonly Edge[]): Edge[] {
  const isEmpty: (vertex: Vertex) => boolean = memoize(
    (vertex) => vertex.type === "scope" && vertex.children.every(isEmpty),
  );
  const into = new Map<Vertex, Vertex[]>();
  for (const { from, to } of edges) {
    if (isEmpty(to)) (into.get(to) ?? into.set(to, []).get(to)!).push(from);
  }
  const before = memoize((empty) => {
    const reached = new Set([empty]);
    for (const vertex of reached) for (const source of into.get(vertex) ?? []) reached.add(source);
    return [...reached].filter((vertex) => !isEmpty(vertex));
  });
  return edges.flatMap((edge) => {
    if (isEmpty(edge.to)) return [];
    return isEmpty(edge.from) ? before(edge.from).map((from) => ({ ...edge, from })) : edge;
  });
}

/** The tasks of a vertex that have no neighbour inside it on the side that `bound` describes. */
function outermost(vertex: Vertex, bound: Bound): TaskVertex[] {
  if (vertex.type === "task") return [vertex];
  const collect = (scope: ScopeVertex): TaskVertex[] =>
    scope.children.flatMap((child) => {
      if ((bound.get(child) ?? -1) >= vertex.depth) return [];
      return child.type === "task" ? child : collect(child);
    });
  return collect(vertex);
}

function commonDepth(one: Vertex, other: Vertex): number {
  let [a, b] = [one.parent!, other.parent!];
  while (a !== b) {
    if (a.depth > b.depth) a = a.parent!;
    else b = b.parent!;
  }
  return a.depth;
}

function raise(bound: Bound, vertex: Vertex, depth: number): void {
  bound.set(vertex, Math.max(depth, bound.get(vertex) ?? 0));
}

function isTeardown(vertex: Vertex): boolean {
  return vertex.type === "task" && vertex.manifest.role === "teardown";
}

function memoize<T>(compute: (vertex: Vertex) => T): (vertex: Vertex) => T {
  const results = new Map<Vertex, T>();
  return (vertex) => results.get(vertex) ?? results.set(vertex, compute(vertex)).get(vertex)!;
}
