/**
 * What a trial's process sees of the store: it reads the real one, and all that it writes stays in memory. Only
 * `keepSecrets` reaches the store, so that the trial's result is masked.
 */
import type { VariableText } from "@taskflow/sdk/scope";
import { blobHandle } from "../blobs/handles.js";
import type { BlobStore } from "../blobs/types.js";
import { mapKey } from "../graph/map-key.js";
import type { DagPlan } from "../graph/plan.js";
import type { InstanceId, StoredValue } from "../graph/types.js";
import type { LogStore } from "../logs/types.js";
import { listRunInstances } from "../queries/layout.js";
import { pullXCom } from "../queries/pull-xcom.js";
import { createHost } from "../runners/host.js";
import type { Host } from "../runners/types.js";
import type { Store } from "../store.js";
import type { StateEntry } from "../store/instance-state.js";

export function scratchHost(store: Store, plan: DagPlan, tried: InstanceId): Host {
  const host = createHost(store);
  const variables = new Map<string, VariableText>();
  const xcoms = new Map<string | null, StoredValue>();
  const state = new Map<string, StateEntry>();
  return {
    ...host,
    getVariable: async (key) => variables.get(key) ?? host.getVariable(key),
    setVariable: async (key, value) => void variables.set(key, value),
    pushXCom: async (_attempt, key, value) => void xcoms.set(key, value),
    storePulls: async () => {},
    async pullXCom(runId, taskId, mapIndex, key) {
      if (taskId === tried.taskId && mapKey(mapIndex) === mapKey(tried.mapIndex)) return xcoms.get(key) ?? null;
      return pullXCom(store.db, plan.task(taskId), runId, mapIndex, key);
    },
    taskStates: async (runId) =>
      (await listRunInstances(store.db, plan, runId)).map(({ id, mapIndex, state }) => ({ id, mapIndex, state })),
    readState: async () => [...state.values()],
    async writeState(_attempt, kind, key, value) {
      if (value === null) state.delete(`${kind} ${key}`);
      else state.set(`${kind} ${key}`, { kind, key, value, cleared: 0 });
    },
  };
}

export function scratchBlobs({ blobs }: Store): BlobStore {
  const written = new Map<StoredValue, string>();
  return {
    async write(_runId, encoded) {
      const handle = blobHandle(`trial-${written.size}`, Buffer.byteLength(encoded));
      written.set(handle, encoded);
      return handle;
    },
    read: async (handle) => written.get(handle) ?? blobs.read(handle),
    head: (handle, bytes) => blobs.head(handle, bytes),
    async remove() {},
    async removeRun() {},
  };
}

/** Hands each piece of a log to `onOutput`, and keeps none. */
export function passingLogs(onOutput: (bytes: Uint8Array) => void): LogStore {
  return {
    append: async (_id, bytes) => onOutput(bytes),
    size: async () => 0,
    read: async () => new Uint8Array(),
    list: async () => [],
    async removeRun() {},
  };
}
