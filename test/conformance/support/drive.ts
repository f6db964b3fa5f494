/** Runs a DAG on the core alone. Chance picks what finishes next, which values become handles, and when to restart. */
import assert from "node:assert/strict";
import { createRunGraph } from "@taskflow/runtime/graph/graph";
import { resolveInputs } from "@taskflow/runtime/graph/inputs";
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

/** How often a follower was foreseen. Each time, it must become ready with the inputs that were foreseen. */
export const followers = { seen: 0 };

const keyOf = ({ taskId, mapIndex }: InstanceId) => `${taskId} ${mapIndex.join()}`;

export async function drive(
  dag: DagManifest,
  behave: Behaviour,
  random: Random,
  { params = {}, crashes = 0, cancelAt, history = { ended: new Map(), blobs: new Map() } }: DriveOptions = {},
): Promise<RunOutcome & { history: History }> {
  const plan = planDag(dag);
  const { ended, blobs } = history;
  const read = async (handle: string) => decode(blobs.get(handle)!);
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
    graph = createRunGraph(plan, encode(params));
    open = [];
    apply(
      graph.start(
        [...ended.values()].sort(() => random() - 0.5),
        cancelled,
      ),
    );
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
    const aborted = cancelled && manifest.role !== "teardown";
    const args = aborted ? undefined : await resolveInputs(manifest.args, inputs, params, read).catch(() => undefined);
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
    const follower = cancelled || state !== "success" ? undefined : graph.follower(id.taskId);
    const foreseen = follower && graph.inputs(follower.task.id, []).slice();
    const changes = graph.settle(settled);
    apply(changes);
    if (!follower) return;
    followers.seen++;
    for (const position of follower.reads) foreseen![position] = settled.value ?? null;
    assert.deepEqual(changes[0], { type: "ready", taskId: follower.task.id, mapIndex: [], count: 1 });
    assert.deepEqual(foreseen, graph.inputs(follower.task.id, []));
  }

  restart();
  for (let step = 0; !state; step++) {
    if (step === cancelAt) {
      cancelled = true;
      apply(graph.cancel());
    } else if (random() < crashes) restart();
    else {
      const [next] = open.splice(Math.floor(random() * open.length), 1);
      if (!next) throw new Error("The run is stuck");
      if ("handle" in next) apply(graph.provide(next.handle, blobs.get(next.handle)!));
      else await execute(next);
    }
  }
  if (open.length > 0) throw new Error("The run ended before its instances");
  const exprs = dag.result && state === "success" ? [dag.result] : [];
  const [result] = await resolveInputs(exprs, overWire(graph.resultInputs()), params, read);
  const instances = [...ended.values()].map(({ taskId, mapIndex, state, args }) => ({ taskId, mapIndex, state, args }));
  return { state, instances, result, history };
}

/** The instances by id, for comparing runs whatever their order. */
export function byInstance<T extends InstanceId, V>(instances: T[], pick: (instance: T) => V): Record<string, V> {
  return Object.fromEntries(instances.map((instance) => [keyOf(instance), pick(instance)]));
}
