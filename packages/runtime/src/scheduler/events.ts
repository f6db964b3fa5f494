/** Decides who hears about each change of state, and puts that in the outbox within the same commit. */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { TaskSettings } from "@taskflow/sdk/manifest";
import type { CallbackName, ListenerMethod, RunState, TaskState } from "@taskflow/sdk/states";
import type { TaskPlan } from "../graph/plan.js";
import type { Reason } from "../graph/types.js";
import type { Engine } from "./engine.js";
import { advance, nextAttempt, type Entry, type Instance, type LiveRun } from "./live-run.js";
import type { Happening } from "./outbox.js";

const TASK_LISTENERS: Record<TaskState, ListenerMethod | undefined> = {
  pending: undefined,
  queued: "onTaskQueued",
  running: "onTaskRunning",
  waiting: "onTaskWaiting",
  up_for_retry: "onTaskUpForRetry",
  success: "onTaskSuccess",
  failed: "onTaskFailed",
  skipped: "onTaskSkipped",
  upstream_failed: "onTaskUpstreamFailed",
  cancelled: "onTaskCancelled",
};

const RUN_LISTENERS: Record<RunState, ListenerMethod> = {
  queued: "onRunQueued",
  running: "onRunRunning",
  success: "onRunSuccess",
  failed: "onRunFailed",
  cancelled: "onRunCancelled",
};

const CALLBACKS: Partial<Record<TaskState, CallbackName>> = {
  success: "onSuccess",
  failed: "onFailure",
  up_for_retry: "onRetry",
  skipped: "onSkipped",
};

/** Each is on unless the task turns it off. */
const EMAIL_SWITCHES: Partial<Record<CallbackName, keyof TaskSettings>> = {
  onFailure: "emailOnFailure",
  onRetry: "emailOnRetry",
  onSlaMiss: "emailOnSlaMiss",
};

export function hasListener(run: LiveRun, method: ListenerMethod | undefined): method is ListenerMethod {
  return run.config.listeners?.includes(method!) ?? false;
}

function tellListeners(engine: Engine, run: LiveRun, method: ListenerMethod | undefined, happening: Happening): void {
  if (hasListener(run, method)) engine.outbox.add(run, "listener", method, happening);
}

function tellTask(
  engine: Engine,
  run: LiveRun,
  { manifest }: TaskPlan,
  name: CallbackName,
  happening: Happening,
): void {
  if (manifest.callbacks?.[name]) engine.outbox.add(run, "callback", name, happening);
  const emailSwitch = EMAIL_SWITCHES[name];
  if (emailSwitch && manifest.options.email?.length && manifest.options[emailSwitch] !== false) {
    engine.outbox.add(run, "email", name, happening);
  }
}

function happeningOf({ task, mapIndex, row }: Instance): Happening {
  return { taskId: task.id, mapIndex, attempt: row.attempt, state: row.state };
}

/** Reports the instance's new state. Its own callbacks hear only what its attempts did, and a list that was none. */
export function emitTaskEvent(engine: Engine, instance: Instance, error?: ErrorInfo, reason?: Reason): void {
  const { run, task, row } = instance;
  if (!run.config.listeners && !task.manifest.callbacks && !task.manifest.options.email) return;
  const happening = error ? { error, ...happeningOf(instance) } : happeningOf(instance);
  const callback = CALLBACKS[row.state];
  if (callback && (!reason || reason.type === "skipped_itself")) tellTask(engine, run, task, callback, happening);
  tellListeners(engine, run, TASK_LISTENERS[row.state], happening);
}

export function emitQueuedEvents(engine: Engine, { run, task, mapIndex, count, instance }: Entry): void {
  if (!hasListener(run, "onTaskQueued")) return;
  const attempt = nextAttempt(instance);
  for (let offset = 0; offset < count; offset++) {
    const happening = { taskId: task.id, mapIndex: advance(mapIndex, offset), attempt, state: "queued" } as const;
    engine.outbox.add(run, "listener", "onTaskQueued", happening);
  }
}

export function emitAssetEvent(engine: Engine, instance: Instance, asset: string): void {
  tellListeners(engine, instance.run, "onAssetUpdated", { asset, ...happeningOf(instance) });
}

export function emitRunEvent(engine: Engine, run: LiveRun, error?: ErrorInfo): void {
  const { state } = run.row;
  const happening = { state, ...(error && { error }) };
  const callback = CALLBACKS[state];
  if (callback && run.plan.dag.callbacks?.includes(callback)) engine.outbox.add(run, "dag", callback, happening);
  tellListeners(engine, run, RUN_LISTENERS[state], happening);
}

/** Reports a missed SLA of a task, or of the run. The DAG's `onSlaMiss` hears both. */
export function emitSlaMiss(engine: Engine, run: LiveRun, task: TaskPlan | undefined, happening: Happening): void {
  if (task) tellTask(engine, run, task, "onSlaMiss", happening);
  if (run.plan.dag.callbacks?.includes("onSlaMiss")) engine.outbox.add(run, "dag", "onSlaMiss", happening);
  tellListeners(engine, run, "onSlaMiss", happening);
}
