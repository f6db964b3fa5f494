/** A project's lineage graph: its DAGs and assets, with edges in the direction in which data or a start travels. */
import { alg, Graph } from "@dagrejs/graphlib";
import { conditionOf, urisOf } from "./assets.js";
import type { DagManifest } from "./manifest.js";

export interface LineageNode {
  kind: "dag" | "asset";
  /** The DAG's id, or the asset's URI. */
  name: string;
}

export interface LineageEdge {
  /** `outlet`: a DAG updates an asset. `schedule`: an asset starts a DAG. `inlet`: a DAG only reads it. */
  kind: "outlet" | "schedule" | "inlet" | "triggerDag";
  /** The first task that makes the edge. */
  taskId?: string;
}

/** A node's id is its kind, a colon and its name. A DAG with no edge is left out. */
export type LineageGraph = Graph<unknown, LineageNode, LineageEdge>;

export function lineageOf(dags: readonly DagManifest[]): LineageGraph {
  const graph: LineageGraph = new Graph();
  const node = (kind: LineageNode["kind"], name: string): string => {
    graph.setNode(`${kind}:${name}`, { kind, name });
    return `${kind}:${name}`;
  };
  const join = (from: string, to: string, edge: LineageEdge): void => {
    if (!graph.hasEdge(from, to)) graph.setEdge(from, to, edge);
  };
  const ids = new Set(dags.map(({ id }) => id));
  for (const dag of dags) {
    for (const uri of urisOf(conditionOf(dag))) join(node("asset", uri), node("dag", dag.id), { kind: "schedule" });
    for (const task of dag.tasks) {
      const { inlets = [], outlets = [] } = task.options;
      for (const uri of inlets) join(node("asset", uri), node("dag", dag.id), { kind: "inlet", taskId: task.id });
      for (const uri of outlets) join(node("dag", dag.id), node("asset", uri), { kind: "outlet", taskId: task.id });
      if (task.kind === "triggerDag" && task.dagId !== dag.id && ids.has(task.dagId))
        join(node("dag", dag.id), node("dag", task.dagId), { kind: "triggerDag", taskId: task.id });
    }
  }
  return graph;
}

/**
 * Loops in which updates of assets start runs without end, each as the ids of its nodes from an asset on. It finds the
 * shortest through an asset, and then looks on without that asset. Graphlib's own search overflows the stack on long chains.
 */
export function* triggerLoops(lineage: LineageGraph): Generator<string[]> {
  const graph = new Graph();
  for (const edge of lineage.edges()) if (lineage.edge(edge).kind !== "inlet") graph.setEdge(edge.v, edge.w);
  // A node that has lost all its edges in, or all its edges out, is in no loop and goes too.
  const ins = new Map(graph.nodes().map((id) => [id, graph.predecessors(id)!.length]));
  const outs = new Map(graph.nodes().map((id) => [id, graph.successors(id)!.length]));
  const remove = (ids: string[]): void => {
    const lose = (counts: Map<string, number>, others: string[]): void => {
      for (const id of others) if (counts.set(id, counts.get(id)! - 1).get(id) === 0) ids.push(id);
    };
    for (const id of ids) {
      if (!graph.hasNode(id)) continue;
      lose(ins, graph.successors(id)!);
      lose(outs, graph.predecessors(id)!);
      graph.removeNode(id);
    }
  };
  remove([...graph.sources(), ...graph.sinks()]);
  for (const asset of graph.nodes()) {
    if (!graph.hasNode(asset) || lineage.node(asset).kind !== "asset") continue;
    const paths = alg.dijkstra(graph, asset);
    const last = graph.predecessors(asset)!.reduce((a, b) => (paths[b]!.distance < paths[a]!.distance ? b : a));
    if (paths[last]!.distance !== Infinity) {
      const loop = [last];
      while (loop.at(-1) !== asset) loop.push(paths[loop.at(-1)!]!.predecessor);
      yield loop.reverse();
    }
    remove([asset]);
  }
}

/** The part of the graph that leads to an asset or from it. */
export function around(graph: LineageGraph, uri: string): LineageGraph {
  const [before, after] = [new Set([`asset:${uri}`]), new Set([`asset:${uri}`])];
  for (const id of before) for (const other of graph.predecessors(id) ?? []) before.add(other);
  for (const id of after) for (const other of graph.successors(id) ?? []) after.add(other);
  return graph.filterNodes((id) => before.has(id) || after.has(id));
}
