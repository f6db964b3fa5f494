/** Runs a DAG on the graph alone. Chance picks what finishes next, which values become handles, and when to restart. */
import { createRunGraph } from "@taskflow/runtime/graph/graph";
import { resolveInputs } from "@taskflow/runtime/graph/test-support";
import { parseRowHandle } from "@taskflow/runtime/graph/inputs";
import { parseMapKey } from "@taskflow/runtime/graph/map-key";
import { planDag } from "@taskflow/runtime/graph/plan";
import type { Change, InstanceId, RunGraph, Settled } from "@taskflow/runtime/graph/types";
import { decode, encode } from "@taskflow/sdk/codec";
import type { DagManifest } from "@taskflow/sdk/manifest";
import type { Behaviour, RunOutcome } from "./model.js";

export type Random = () => number;

/** Numbers in [0, 1) that depend only on the seed. */
export function seeded(seed: string): Random {
  let state = 0;
  for (const letter of seed) state = Math.imul(state ^ letter.charCodeAt(0), 0x01000193) + 0x9e3779b9;
  return () => {
    state = Math.imul(state, 1664525) + 1013904223;
    const mixed = Math.imul(state ^ (state >>> 15), 0x85ebca6b);
    return ((mixed ^ (mixed >>> 13)) >>> 0) / 2 ** 32;
  };
}

export interface DriveOptions {
  params?: unknown;
  /** The chance, at each step, that the graph is built again from what was recorded. */
  crashes?: number;
  /** The step at which the run is cancelled. */
  cancelAt?: number;
  /** What an earlier run left. */
  history?: History;
}

export interface History {
  ended: Map<string, Settled & { args?: unknown[] | undefined }>;
  blobs: Map<string, string>;
}

const keyOf = ({ taskId, mapIndex }: InstanceId) => `${taskId} ${mapIndex.join()}`;

export async function drive(
  dag: DagManifest,
  behave: Behaviour,
  random: Random,
  { params = {}, crashes = 0, cancelAt, history = { ended: new Map(), blobs: new Map() } }: DriveOptions = {},
): Promise<RunOutcome & { history: History }> {
  const plan = planDag(dag);
  const { ended, blobs } = history;
  const stored = (handle: string) => {
    const row = parseRowHandle(handle);
    const value = row ? ended.get(keyOf({ taskId: row.taskId, mapIndex: parseMapKey(row.key) }))!.value! : handle;
    return blobs.get(value) ?? value;
  };
  const read = (handle: string) => decode(stored(handle));
  const overWire = <T>(value: T) => JSON.parse(JSON.stringify(value)) as T;
  let graph!: RunGraph;
  let open: (InstanceId | { handle: string })[] = [];
  let state: string | undefined;
  let cancelled = false;

  function record(settled: Settled, args?: unknown[]): void {
    if (ended.has(keyOf(settled))) throw new Error(`${keyOf(settled)} ended twice`);
    ended.set(keyOf(settled), { ...settled, args });
  }

  function apply(changes: Change[]): void {
    for (const change of changes) {
      if (state) throw new Error("A change followed the end of the run");
      if (change.type === "settled") record(change);
      if (change.type === "need") open.push(change);
      if (change.type === "finished") state = change.state;
      if (change.type !== "ready") continue;
      for (let offset = 0; offset < change.count; offset++) {
        const mapIndex = change.mapIndex.map((at, depth, all) => (depth === all.length - 1 ? at + offset : at));
        open.push({ taskId: change.taskId, mapIndex });
      }
    }
  }

  function restart(): void {
    // Small limits make the graph leave its work unfinished, and its results in their rows.
    const limits = { steps: random() < 0.5 ? 2 : Infinity, characters: random() < 0.5 ? 0 : Infinity, runId: "run" };
    graph = createRunGraph(plan, encode(params), limits);
    open = [];
    graph.restore([...ended.values()].sort(() => random() - 0.5));
    apply(graph.start(cancelled));
  }

  function store(value: unknown): string | undefined {
    if (value === undefined || random() < 0.7) return value === undefined ? undefined : encode(value);
    const handle = `@${blobs.size}`;
    blobs.set(handle, encode(value));
    return handle;
  }

  async function execute(id: InstanceId): Promise<void> {
    const { manifest } = plan.task(id.taskId);
    const inputs = overWire(graph.inputs(id.taskId, id.mapIndex));
    const resolved = async () => resolveInputs(manifest.args, inputs, params, read);
    const aborted = cancelled && manifest.role !== "teardown";
    const args = aborted ? undefined : await resolved().catch(() => undefined);
    const { state, value } = args
      ? behave(manifest, id.mapIndex, args)
      : ({ state: aborted ? "cancelled" : "failed", value: undefined } as const);
    const settled: Settled = { ...id, state };
    if (state === "skipped") settled.reason = { type: "skipped_itself", message: "" };
    if (state === "success") {
      settled.value = store(manifest.kind === "branch" ? (value ?? []) : value);
      settled.stops = manifest.kind === "shortCircuit" && !value;
    }
    record(settled, args);
    apply(graph.settle(settled));
  }

  restart();
  for (let step = 0; !state; step++) {
    if (step === cancelAt) {
      cancelled = true;
      apply(graph.cancel());
    } else if (random() < crashes) restart();
    else if (graph.busy && (open.length === 0 || random() < 0.5)) apply(graph.proceed());
    else {
      const [next] = open.splice(Math.floor(random() * open.length), 1);
      if (!next) throw new Error("The run is stuck");
      if ("handle" in next) apply(graph.provide(next.handle, stored(next.handle)));
      else await execute(next);
    }
  }
  if (open.length > 0) throw new Error("The run ended before its instances");
  const exprs = dag.result && state === "success" ? [dag.result] : [];
  const [result] = resolveInputs(exprs, overWire(graph.resultInputs()), params, read);
  const instances = [...ended.values()].map(({ taskId, mapIndex, state, args }) => ({ taskId, mapIndex, state, args }));
  return { state, instances, result, history };
}

/** The instances by id, for comparing runs whatever their order. */
export function byInstance<T extends InstanceId, V>(instances: T[], pick: (instance: T) => V): Record<string, V> {
  return Object.fromEntries(instances.map((instance) => [keyOf(instance), pick(instance)]));
}
