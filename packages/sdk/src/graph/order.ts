/** Puts a DAG's tasks in order, and finds its cycles. */
import { alg, Graph } from "@dagrejs/graphlib";
import TinyQueue from "tinyqueue";
import type { SourcePosition, TaskManifest } from "../manifest.js";
import { type Builder, MOST_EDGES, TOO_MANY_EDGES } from "./builder.js";
import type { TaskVertex } from "./draft.js";
import { taskEdges } from "./edges.js";

/** A task, its place in the order of calls, and its neighbours. An upstream maps to the place of its edge. */
interface Linked {
  index: number;
  task: TaskVertex;
  upstream: Map<Linked, SourcePosition | undefined>;
  downstream: Linked[];
  waitsFor: number;
}

const MOST_SHOWN = 12;

/** The tasks with their `upstream` filled in, each after its upstreams and otherwise in the order of their calls. */
export function orderTasks(builder: Builder): TaskManifest[] {
  const linked = link(builder);
  const byCall = (a: Linked, b: Linked): number => a.index - b.index;
  const ready = new TinyQueue(
    linked.filter(({ waitsFor }) => waitsFor === 0),
    byCall,
  );
  const ordered: Linked[] = [];
  for (let next = ready.pop(); next; next = ready.pop()) {
    ordered.push(next);
    for (const child of next.downstream) if (--child.waitsFor === 0) ready.push(child);
  }
  const stuck = linked.filter(({ waitsFor }) => waitsFor > 0);
  if (stuck.length > 0) reportCycles(builder, stuck);
  return [...ordered, ...stuck].map(({ task, upstream }) => ({
    ...task.manifest,
    upstream: [...upstream.keys()].sort(byCall).map(idOf),
  }));
}

function link(builder: Builder): Linked[] {
  const linked = new Map<TaskVertex, Linked>();
  for (const task of builder.tasks.values()) {
    linked.set(task, { index: linked.size, task, upstream: new Map(), downstream: [], waitsFor: 0 });
  }
  let count = 0;
  for (const edge of taskEdges(builder.edges)) {
    if (++count > MOST_EDGES) {
      builder.reportAt([edge.position], TOO_MANY_EDGES);
      break;
    }
    const [from, to] = [linked.get(edge.from)!, linked.get(edge.to)!];
    if (to.upstream.has(from)) continue;
    to.upstream.set(from, edge.position);
    from.downstream.push(to);
    to.waitsFor++;
  }
  return [...linked.values()];
}

/**
 * Every stuck task has a stuck upstream, so walking upstream ends in a cycle. Graphlib then finds the shortest cycle
 * through that task; its own cycle search recurses, and overflows the stack on long chains.
 */
function reportCycles(builder: Builder, stuck: Linked[]): void {
  const graph = new Graph();
  const stuckUpstream = (task: Linked): Linked[] => [...task.upstream.keys()].filter(({ waitsFor }) => waitsFor > 0);
  for (const task of stuck) for (const parent of stuckUpstream(task)) graph.setEdge(idOf(parent), idOf(task));
  const byId = new Map(stuck.map((task) => [idOf(task), task]));

  const walkOf = new Map<Linked, Linked>();
  let reported = 0;
  for (const start of stuck) {
    let task = start;
    for (; !walkOf.has(task); task = stuckUpstream(task)[0]!) walkOf.set(task, start);
    if (walkOf.get(task) !== start) continue;
    const paths = alg.dijkstra(graph, idOf(task));
    const distance = (other: Linked): number => paths[idOf(other)]!.distance;
    const cycle = [stuckUpstream(task).reduce((a, b) => (distance(b) < distance(a) ? b : a))];
    while (cycle.at(-1) !== task) cycle.push(byId.get(paths[idOf(cycle.at(-1)!)]!.predecessor)!);
    reportCycle(builder, cycle.reverse());
    if (++reported === MOST_SHOWN) return;
  }
}

function reportCycle(builder: Builder, cycle: Linked[]): void {
  const steps = cycle.map((from, index) => ({ from, to: cycle[(index + 1) % cycle.length]! }));
  // Data only flows from earlier calls to later ones, so an edge that points backwards is the likely mistake.
  const backwards = steps.find(({ from, to }) => from.index >= to.index)!;
  const shown = [backwards, ...steps.filter((step) => step !== backwards).slice(0, MOST_SHOWN)];
  const ids = [...cycle, cycle[0]!].map(idOf);
  if (ids.length > MOST_SHOWN) ids.splice(MOST_SHOWN / 2, ids.length - MOST_SHOWN, "…");
  builder.reportAt([...new Set(shown.map(({ from, to }) => to.upstream.get(from)))], {
    code: "cycle",
    message: `These tasks wait for one another: ${ids.join(" -> ")}.`,
    fix: `Remove one of those edges, such as the one from "${idOf(backwards.from)}" to "${idOf(backwards.to)}".`,
  });
}

function idOf({ task }: Linked): string {
  return task.manifest.id;
}
