/** Two builds of a random project, which has every kind of node, gate, limit and deadline. */
import { type DagPlan, planDag } from "@taskflow/runtime/graph/plan";
import type { ConfigManifest, DagManifest, Manifest, TaskManifest } from "@taskflow/sdk/manifest";
import type { Behaviour } from "../conformance/support/model.js";
import { randomBehaviour, randomDag } from "../conformance/support/random-dag.js";
import { dagOf, node } from "../scheduler/support/manifests.js";
import { limitGroups } from "./groups.js";
import { keyedTask, randomPools } from "./limits.js";
import { POISONED_ASSET } from "./store.js";
import type { World } from "./world.js";

/** The task whose `maxActive` the second build lowers, and which that may rename. */
export const LIMITED = { id: "limited", first: 3, second: 1 };
/** The `waitFor` whose dates get several runs of the DAG `child`. */
export const WAITER = "await";
/** Wiring a graph takes longer than a seed does, so seeds share this many. */
const GRAPHS = 400;

const graphs = new Map<number, DagManifest>();

/** A task that keeps a state, and often needs another attempt or check. */
export const KEEPER = "keeper";

export interface Project {
  builds: [Manifest, Manifest];
  plan(build: string, dagId: string): DagPlan;
  behave: Behaviour;
}

export function randomProject(seed: number, world: World): Project {
  const { chance, below, pick } = world;
  const graph = graphs.get(seed % GRAPHS) ?? randomDag(`graph ${seed % GRAPHS}`, 1 + (seed % 4));
  graphs.set(seed % GRAPHS, graph);

  const tasks = graph.tasks.map((task): TaskManifest => {
    const options = {
      ...task.options,
      ...randomPools(world),
      retryDelay: pick([0, 40]),
      ...(chance(0.5) && { retries: 1 + below(2) }),
      ...(seed % 3 === 0 && "code" in task && !task.role && { cache: 60_000 }),
      ...(chance(0.2) && { priority: below(3) }),
      ...(chance(0.1) && { sla: 150 }),
      ...(chance(0.03) && { dependsOnPast: true }),
      ...(seed % 3 === 1 && task.group !== undefined && { outlets: ["asset"] }),
      ...(chance(0.03) && { outlets: [chance(0.2) ? POISONED_ASSET : "asset"] }),
    };
    if (task.kind !== "task" || task.code.method !== "work" || chance(0.85)) return { ...task, options };
    const { code: _code, ...rest } = task;
    const waiter = pick([
      { kind: "approval" },
      { kind: "triggerDag", dagId: "child", wait: chance(0.7), args: [] },
      { kind: "waitFor", dagId: "child", ...(chance(0.3) && { connection: "far" }) },
    ]);
    return { ...rest, ...waiter, options: { ...options, timeout: 300 } } as TaskManifest;
  });
  const reads = (task: string) => ({ args: [{ kind: "result", task }], upstream: [task] });
  if (chance(0.25)) {
    tasks.push(
      node("fetch", { kind: "triggerDag", dagId: "child", wait: true, options: { timeout: 300 } }),
      node("use", reads("fetch")),
      node("pull", { upstream: ["use"] }),
    );
  }
  if (chance(0.25)) {
    const awaited = { dagId: "child", ...(chance(0.3) && { task: "only" }) };
    tasks.push(node(WAITER, { kind: "waitFor", ...awaited, options: { timeout: 300 } }), node("report", reads(WAITER)));
  }
  if (chance(0.2)) {
    const options = { retries: 3, retryDelay: 150, ...randomPools(world) };
    tasks.push(node("origin"), node(KEEPER, { ...reads("origin"), options }));
  }
  const items = { kind: "value", value: "[[1,1,1,1,1],0]" };
  const isRenamed = chance(0.5);
  const limited = (maxActive: number) =>
    node(LIMITED.id, {
      map: items,
      options: { maxActive, retries: 1, retryDelay: 0 },
      ...(isRenamed &&
        maxActive === LIMITED.second && { id: "renamed", options: { maxActive, formerly: [LIMITED.id] } }),
    });
  if (chance(0.3)) tasks.push(keyedTask(world));
  const hasLimited = chance(0.4);
  const isBlocking = tasks.some(({ options }) => options.dependsOnPast);
  const dag = {
    ...graph,
    id: "main",
    groups: limitGroups(world, { ...graph, tasks }),
    ...(chance(0.3) && { maxActiveRuns: 1 }),
    ...(chance(0.2) && { maxActiveTasks: 2 }),
    // Only its timeout ends a run whose past has failed.
    ...((isBlocking || chance(0.1)) && { timeout: 600 }),
  };
  const config: ConfigManifest = {
    // A run with no event to deliver is let go in the commit that ends it.
    ...(chance(0.7) && {
      listeners: ["onTaskSuccess", "onTaskFailed", "onRunSuccess", "onRunFailed", "onRunCancelled", "onSlaMiss"],
    }),
    instancePolicy: chance(0.15),
  };
  const build = (hash: string, maxActive: number, more: TaskManifest[]): Manifest => {
    const main = { ...dag, tasks: [...tasks, ...(hasLimited ? [limited(maxActive)] : []), ...more] };
    return { version: 1, hash, config, packages: {}, files: [], dags: [main, dagOf("child", [node("only")])] };
  };
  const builds: Project["builds"] = [
    build("first", LIMITED.first, [node("old")]),
    build("second", LIMITED.second, [node("new")]),
  ];
  const plans = new Map(
    builds.flatMap(({ hash, dags }) => dags.map((each) => [hash + each.id, planDag(each)] as const)),
  );
  return { builds, plan: (hash, dagId) => plans.get(hash + dagId)!, behave: randomBehaviour(`${seed}`, graph, 0.04) };
}
