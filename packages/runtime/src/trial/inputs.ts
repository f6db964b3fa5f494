/** The arguments that a task of the present build would get in a stored run. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { isFinal, type MapIndex } from "@taskflow/sdk/states";
import { createRunGraph } from "../graph/graph.js";
import { instanceName } from "../graph/map-key.js";
import { type DagPlan, reach, type TaskPlan } from "../graph/plan.js";
import { readsOf } from "../graph/reads.js";
import { holds } from "../graph/spans.js";
import type { Change, Inputs, RunGraph, Settled, StoredValue } from "../graph/types.js";
import type { Cursor, InstancePage } from "../machine/ports.js";
import type { Queries } from "../store/database.js";
import { readPage } from "../store/instance-pages.js";

const PAGE_ROWS = 2000;
const KEPT_CHARACTERS = 16 << 20;

export interface TriedInstance {
  plan: DagPlan;
  task: TaskPlan;
  mapIndex: MapIndex;
  /** Without a run, no other task has a result. */
  runId: string | undefined;
  params: StoredValue;
  /** Gives the encoding behind a handle. */
  read(handle: StoredValue): Promise<string>;
}

/** Rejects if the run lacks a result that the task reads, or has no such item. */
export async function trialInputs(db: Queries, wanted: TriedInstance): Promise<Inputs> {
  const { plan, task, mapIndex, runId, params } = wanted;
  const name = instanceName(task.id, mapIndex);
  if (mapIndex.length !== task.depth) {
    const fix =
      task.depth === 0
        ? "is not mapped. Leave out --map-index"
        : `is mapped. Choose an item: --map-index ${task.levels.map(() => 0).join(".")}`;
    throw new TaskflowError("invalid", `Task "${task.id}" ${fix}.`);
  }
  const graph = createRunGraph(plan, params, { steps: Infinity, characters: KEPT_CHARACTERS, runId: runId ?? "" });
  const isWhole = runId === undefined ? new Map<string, boolean>() : await restoreUpstreams(db, graph, wanted, runId);
  const changes = graph.start(false);
  for (const change of changes)
    if (change.type === "need")
      for (const next of graph.provide(change.handle, await wanted.read(change.handle))) changes.push(next);

  const isReady = (change: Change): boolean =>
    change.type === "ready" && change.taskId === task.id && holds(change, mapIndex);
  // A task that the run would skip, or hold back for another, can still be tried if all that it reads is there.
  const { args, map } = task.manifest;
  const missing = [...readsOf(map ? [map, ...args] : args).tasks].find((id) => !isWhole.get(id));
  if (missing === undefined || changes.some(isReady)) return graph.inputs(task.id, mapIndex);
  const where = runId === undefined ? "the DAG has no run yet" : `the run ${runId} does not have all of it`;
  throw new TaskflowError(
    "conflict",
    `${name} reads the result of "${missing}", and ${where}. Pass --run with a run in which that succeeded.`,
  );
}

/** Gives the graph what the tasks before the wanted one ended as. Says of each whether all its instances succeeded. */
async function restoreUpstreams(
  db: Queries,
  graph: RunGraph,
  { task }: TriedInstance,
  runId: string,
): Promise<Map<string, boolean>> {
  const upstreams = new Set([...reach([task], "upstream")].map(({ id }) => id));
  const isWhole = new Map<string, boolean>();
  for (let from: Cursor | undefined = ["", ""]; from;) {
    const page: InstancePage = await readPage(db, runId, from, PAGE_ROWS);
    const briefs = page.briefs.filter(({ taskId }) => upstreams.has(taskId));
    for (const { taskId, state } of briefs) isWhole.set(taskId, state === "success" && (isWhole.get(taskId) ?? true));
    graph.restore(briefs.filter(({ state }) => isFinal(state)) as Settled[]);
    from = page.next;
  }
  return isWhole;
}
