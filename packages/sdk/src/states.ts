/** Every state of a task instance. */
export const TASK_STATES = [
  "pending",
  "queued",
  "running",
  "waiting",
  "up_for_retry",
  "success",
  "failed",
  "skipped",
  "upstream_failed",
  "cancelled",
] as const;
/** The state of an instance. `waiting` is for a sensor, an approval or another DAG, and holds no slot. */
export type TaskState = (typeof TASK_STATES)[number];

/** The states that an instance leaves only when a user resumes, clears or marks it. */
export type FinalState = Extract<TaskState, "success" | "failed" | "skipped" | "upstream_failed" | "cancelled">;

const FINAL: ReadonlySet<string> = new Set(["success", "failed", "skipped", "upstream_failed", "cancelled"]);

/** Whether an instance or a run has ended. */
export function isFinal(state: TaskState): state is FinalState {
  return FINAL.has(state);
}

/** Every state of a run. */
export const RUN_STATES = ["queued", "running", "success", "failed", "cancelled"] as const;
/** The state of a run. The last three are final. */
export type RunState = (typeof RUN_STATES)[number];

/** When a task may start, given the states of its direct upstreams. The names and meanings are Airflow's. */
export const TRIGGER_RULES = [
  "all_success",
  "all_failed",
  "all_done",
  "all_done_min_one_success",
  "all_done_setup_success",
  "all_skipped",
  "one_success",
  "one_failed",
  "one_done",
  "none_failed",
  "none_failed_min_one_success",
  "none_skipped",
  "always",
] as const;
/** When a task may start, given its direct upstreams. Default: `"all_success"`. */
export type TriggerRule = (typeof TRIGGER_RULES)[number];

/** The place of an instance: one number per level of mapping, outermost first, and `[]` for none. */
export type MapIndex = readonly number[];

/** The callback options of a task. A DAG has `onSuccess`, `onFailure` and `onSlaMiss`. */
export const CALLBACK_NAMES = ["onExecute", "onSuccess", "onFailure", "onRetry", "onSkipped", "onSlaMiss"] as const;
export type CallbackName = (typeof CALLBACK_NAMES)[number];

/** The methods that a listener may have. */
export const LISTENER_METHODS = [
  "onRunQueued",
  "onRunRunning",
  "onRunSuccess",
  "onRunFailed",
  "onRunCancelled",
  "onTaskQueued",
  "onTaskRunning",
  "onTaskWaiting",
  "onTaskUpForRetry",
  "onTaskSuccess",
  "onTaskFailed",
  "onTaskSkipped",
  "onTaskUpstreamFailed",
  "onTaskCancelled",
  "onSlaMiss",
  "onAssetUpdated",
] as const;
export type ListenerMethod = (typeof LISTENER_METHODS)[number];

/** The pool of a task that names none. It cannot be deleted. */
export const DEFAULT_POOL = "default_pool";
/** The size of `default_pool` until it is resized. */
export const DEFAULT_POOL_SLOTS = 128;
/** The queue of a task that names none. */
export const DEFAULT_QUEUE = "default";
/** The key of a task's result among its XComs, as in Airflow. */
export const RESULT_KEY = "return_value";
