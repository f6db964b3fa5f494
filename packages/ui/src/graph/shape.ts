import type { Graph } from "@taskflow/server/api/types";
import { lineage, visibleNodes, type Tree, type TreeNode } from "../tasks/tree.js";

/** An edge between two nodes in sight. */
export interface Edge {
  from: string;
  to: string;
  /** Whether a value travels along it, or it only gives order. */
  data: boolean;
}

/** What there is to draw, with the folded groups as single nodes. */
export interface Shape {
  roots: TreeNode[];
  /** Every node in sight, each unfolded group before what it holds. */
  nodes: TreeNode[];
  open: ReadonlySet<string>;
  edges: Edge[];
  /** The column of each task and folded group. An edge leads to a later one, unless folding has made a cycle. */
  columns: ReadonlyMap<string, number>;
}

/** Folds a graph. Edges that join the same two nodes become one, which carries data if any of them does. */
export function shapeOf(graph: Graph, tree: Tree, open: ReadonlySet<string>): Shape {
  const shownAs = new Map(
    graph.tasks.map(({ id }) => [id, lineage(tree.byId.get(id)).findLast((node) => !open.has(node.id))!.id]),
  );
  const reads = new Map(graph.tasks.map((task) => [task.id, new Set(task.reads)]));
  const incoming = new Map([...shownAs.values()].map((id) => [id, new Map<string, Edge>()]));
  for (const [source, target] of graph.edges) {
    const from = shownAs.get(source)!;
    const to = shownAs.get(target)!;
    const into = incoming.get(to)!;
    if (from !== to)
      into.set(from, { from, to, data: reads.get(target)!.has(source) || (into.get(from)?.data ?? false) });
  }
  const edges = [...incoming.values()].flatMap((into) => [...into.values()]);
  return {
    roots: tree.roots,
    nodes: visibleNodes(tree.roots, open),
    open,
    edges,
    columns: columnsOf([...incoming.keys()], edges),
  };
}

/** Longest paths, in linear time and without recursion. A cycle is entered at its node that comes first in `ids`. */
export function columnsOf(ids: string[], edges: Edge[]): Map<string, number> {
  const nodes = new Map(ids.map((id) => [id, { id, column: 0, waiting: 0, done: false, next: [] as string[] }]));
  for (const { from, to } of edges) {
    nodes.get(from)!.next.push(to);
    nodes.get(to)!.waiting++;
  }
  const all = [...nodes.values()];
  for (const entry of [...all.filter(({ waiting }) => waiting === 0), ...all]) {
    const ready = entry.done ? [] : [entry];
    for (const node of ready) {
      node.done = true;
      for (const id of node.next) {
        const next = nodes.get(id)!;
        if (next.done) continue;
        next.column = Math.max(next.column, node.column + 1);
        if (--next.waiting === 0) ready.push(next);
      }
    }
  }
  return new Map(all.map(({ id, column }) => [id, column]));
}
