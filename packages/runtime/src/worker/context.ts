import { assetName } from "@taskflow/sdk/asset-names";
import { encodeMetadata } from "@taskflow/sdk/asset-metadata";
import { format } from "node:util";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { AssetTrigger, TaskContext } from "@taskflow/sdk/scope";
import { RESULT_KEY } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import { reach, sharedDepth, type DagPlan, type TaskPlan } from "../graph/plan.js";
import type { PulledXCom } from "../runners/types.js";
import type { Attempt } from "./attempt.js";
import { StateEntries } from "./instance-state.js";
import { checkKey } from "./keys.js";
import { candidateIds } from "./outcome.js";
import { keepSecretsIn } from "./outside-secrets.js";
import { paramsOf } from "./params.js";
import { openSealed } from "./secret-params.js";
import { toTrigger } from "./triggers.js";
import { loadValue, storeValue } from "./values.js";

type PullFrom = Parameters<TaskContext["xcom"]["pull"]>[0];

/** What `context()` gives to this attempt. */
export function createContext(attempt: Attempt, plan: DagPlan, task: TaskPlan): TaskContext {
  const { runInfo: run, id, notes } = attempt;
  let params: Record<string, unknown> | undefined;
  let triggers: AssetTrigger[] | undefined;
  const logAt = (level: string) => {
    return (...values: unknown[]) => attempt.write(`${new Date().toISOString()} ${level} ${format(...values)}\n`);
  };
  return {
    dagId: run.dagId,
    runId: run.runId,
    taskId: id.taskId,
    mapIndex: [...id.mapIndex],
    attempt: id.attempt,
    get params() {
      return (params ??= paramsOf(attempt.params, task.manifest));
    },
    logicalDate: new Date(run.logicalDate),
    dataInterval: { start: new Date(run.intervalStart), end: new Date(run.logicalDate) },
    isLatest: run.isLatest && attempt.startedAt < (run.latestUntil ?? Infinity),
    get triggers() {
      return (triggers ??= attempt.triggers.map(toTrigger));
    },
    attach: (asset, metadata) => attach(attempt, task, assetName(asset), metadata),
    get signal() {
      return attempt.signal;
    },
    log: { debug: logAt("DEBUG"), info: logAt("INFO"), warn: logAt("WARN"), error: logAt("ERROR") },
    xcom: {
      push: (key, value) => attempt.track(push(attempt, key, value)),
      pull: <T>(from: PullFrom) => pull(attempt, plan, task, from) as Promise<T | undefined>,
    },
    state: new StateEntries(attempt, "value"),
    label: (text) => notes.label(text),
    link: (title, url) => notes.link(title, url),
    taskStates: () => taskStates(attempt, task),
  };
}

function attach(attempt: Attempt, { id, manifest }: TaskPlan, asset: string, metadata: unknown): void {
  const { outlets = [] } = manifest.options;
  if (!outlets.includes(asset))
    throw new TaskflowError(
      "invalid",
      `"${asset}" is not among the outlets of "${id}". Add it to the task's \`outlets\`.`,
    );
  attempt.notes.attach(asset, encodeMetadata(asset, metadata));
  const kept = keepSecretsIn(attempt.around, metadata, attempt.id.runId);
  if (kept) void attempt.track(kept);
}

async function push(attempt: Attempt, key: string, value: unknown): Promise<void> {
  const { around, id, runInfo } = attempt;
  checkKey(key, "The key of xcom.push");
  if (key === RESULT_KEY) {
    throw new TaskflowError("invalid", `The key "${RESULT_KEY}" is the task's result. Return the value instead.`);
  }
  const stored = await storeValue(around, value, { ...id, dagId: runInfo.dagId, key }, key);
  await attempt.storePulls();
  await around.host.pushXCom(id, key, stored);
}

async function pull({ around, id, notes }: Attempt, plan: DagPlan, reader: TaskPlan, from: PullFrom): Promise<unknown> {
  const source = from.task === undefined ? reader : findTask(plan, reader, from.task);
  // Within a mapped group or task, an instance reads its own item's.
  const shared = sharedDepth(source, reader);
  const mapIndex = from.mapIndex ?? id.mapIndex.slice(0, shared);
  if (!Array.isArray(mapIndex) || mapIndex.length > source.depth || !mapIndex.every(Number.isSafeInteger)) {
    throw new TaskflowError(
      "invalid",
      `The mapIndex of xcom.pull must be an array with a number for each level of mapping, and "${source.id}" has ${source.depth}.`,
    );
  }
  if (source !== reader || mapIndex.join() !== id.mapIndex.join()) notes.pulled(source.id, mapIndex);
  const load = async (pulled: PulledXCom): Promise<unknown> => {
    if (!Array.isArray(pulled)) return pulled === null ? undefined : loadValue(around, pulled);
    const values = [];
    for (const item of pulled) values.push(await load(item));
    return values;
  };
  const key = from.key === undefined || from.key === RESULT_KEY ? null : from.key;
  return openSealed(around, await load(await around.host.pullXCom(id.runId, source.id, mapIndex, key)), id.runId);
}

/**
 * It counts as a read of the task's ancestors only, so that staleness cannot go round in a circle. A callback makes no
 * result, and a stale teardown would have a resume repeat its setup and all that read that.
 */
function taskStates(
  { around, id, notes, isInCallback }: Attempt,
  task: TaskPlan,
): ReturnType<TaskContext["taskStates"]> {
  const isPaired = task.manifest.role === "teardown" && task.upstream.some(({ manifest }) => manifest.role === "setup");
  if (!isInCallback && !isPaired) {
    notes.pulledAll(
      [...reach([task], "upstream")].map((source) => ({
        taskId: source.id,
        mapIndex: id.mapIndex.slice(0, sharedDepth(source, task)),
      })),
    );
  }
  return around.host.taskStates(id.runId);
}

/** A full id wins over one relative to the reader's group. */
function findTask(plan: DagPlan, reader: TaskPlan, name: string): TaskPlan {
  for (const id of [name, ...candidateIds(plan, reader, name)]) {
    const task = plan.find(id);
    if (task) return task;
  }
  const known = plan.tasks.map((task) => task.id);
  throw new TaskflowError(
    "invalid",
    `xcom.pull names the task "${name}", which does not exist. ${suggest(name, known)}`,
  );
}
