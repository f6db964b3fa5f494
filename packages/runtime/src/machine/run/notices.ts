/** Who hears of each change of state. A notice becomes a row of the outbox, in the same commit as its change. */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { ConfigManifest, TaskSettings } from "@taskflow/sdk/manifest";
import { type CallbackName, isFinal, type ListenerMethod, type RunState, type TaskState } from "@taskflow/sdk/states";
import { mapKey } from "../../graph/map-key.js";
import type { TaskPlan } from "../../graph/plan.js";
import type { Reason } from "../../graph/types.js";
import type { StoredEvent } from "../../runners/types.js";
import type { OutboxRow, RunRow } from "../../store/rows.js";
import type { BuiltDag } from "../types.js";

/** The fields of an event that do not follow from its run. */
export type Happening = Pick<
  StoredEvent,
  | "taskId"
  | "mapIndex"
  | "attempt"
  | "state"
  | "error"
  | "asset"
  | "leavesJobs"
  | "droppedJob"
  | "startedAt"
  | "reopenings"
>;

export interface Notice {
  receiver: OutboxRow["receiver"];
  type: StoredEvent["type"];
  happening: Happening;
}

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

export function hasListener(
  { listeners }: ConfigManifest,
  method: ListenerMethod | undefined,
): method is ListenerMethod {
  return listeners?.includes(method!) ?? false;
}

export function forListeners(config: ConfigManifest, type: ListenerMethod | undefined, happening: Happening): Notice[] {
  return hasListener(config, type) ? [{ receiver: "listener", type, happening }] : [];
}

function forTask({ manifest }: TaskPlan, type: CallbackName, happening: Happening): Notice[] {
  const notices: Notice[] = manifest.callbacks?.[type] ? [{ receiver: "callback", type, happening }] : [];
  const emailSwitch = EMAIL_SWITCHES[type];
  if (emailSwitch && manifest.options.email?.length && manifest.options[emailSwitch] !== false)
    notices.push({ receiver: "email", type, happening });
  return notices;
}

function forDag({ plan }: BuiltDag, type: CallbackName | undefined, happening: Happening): Notice[] {
  return type && plan.dag.callbacks?.includes(type) ? [{ receiver: "dag", type, happening }] : [];
}

/** Whether anyone could hear of this task's instances. */
export function isHeard(config: ConfigManifest, { manifest }: TaskPlan): boolean {
  return Boolean(config.listeners ?? config.outsideJobs ?? manifest.callbacks ?? manifest.options.email);
}

/**
 * An instance's new state. The task's own callbacks hear only of an end that has no `reason`, or of its own skip.
 * `wasRepeated` says that the instance has had an earlier attempt or check.
 */
export function taskNotices(
  config: ConfigManifest,
  task: TaskPlan,
  happening: Happening,
  reason: Reason | undefined,
  wasRepeated: boolean,
): Notice[] {
  const { state, attempt } = happening;
  const isOwn = !reason || reason.type === "skipped_itself";
  const callback = isOwn ? CALLBACKS[state] : undefined;
  // An attempt that returns or skips cancels the jobs that it started itself.
  const isTidy = isOwn && !wasRepeated && (state === "success" || state === "skipped");
  const leavesJobs = config.outsideJobs && attempt !== 0 && isFinal(state) && !isTidy;
  const listener = TASK_LISTENERS[state];
  return [
    ...(callback ? forTask(task, callback, happening) : []),
    ...(leavesJobs
      ? [{ receiver: "listener", type: listener!, happening: { ...happening, leavesJobs } } as const]
      : forListeners(config, listener, happening)),
  ];
}

export function runNotices(
  built: BuiltDag,
  state: RunState,
  error?: ErrorInfo,
  startedAt: number | null = null,
): Notice[] {
  if (!built.plan.dag.callbacks && !built.config.listeners) return [];
  const happening = { state, ...(error && { error }) };
  return [
    ...forDag(built, CALLBACKS[state], happening),
    ...forListeners(built.config, RUN_LISTENERS[state], startedAt === null ? happening : { ...happening, startedAt }),
  ];
}

/** A missed SLA of a task, or of the run. The DAG's `onSlaMiss` hears both. */
export function slaNotices(built: BuiltDag, task: TaskPlan | undefined, happening: Happening): Notice[] {
  return [
    ...(task ? forTask(task, "onSlaMiss", happening) : []),
    ...forDag(built, "onSlaMiss", happening),
    ...forListeners(built.config, "onSlaMiss", happening),
  ];
}

/** The columns of an event that nobody has tried to deliver. */
export const UNTRIED = {
  state: "pending",
  tries: 0,
  done: "[]",
  error: null,
  give_up_at: null,
  not_before: null,
} as const;

/** The rows for a run's notices, numbered after `lastSeq`. */
export function outboxRows(
  { run_id: runId, reopenings }: RunRow,
  lastSeq: number,
  notices: readonly Notice[],
  now: number,
): OutboxRow[] {
  return notices.map(({ receiver, type, happening }, position) => {
    const seq = lastSeq + position + 1;
    return {
      run_id: runId,
      seq,
      task_id: happening.taskId ?? null,
      map_key: happening.mapIndex ? mapKey(happening.mapIndex) : null,
      receiver,
      event: JSON.stringify({
        eventId: `${runId}-${seq}`,
        type,
        ...happening,
        ...(receiver === "listener" && reopenings && { reopenings }),
      }),
      ...UNTRIED,
      created_at: now,
    };
  });
}
