/** The rows that the scheduler writes. Times are epoch milliseconds; `map_key` is `mapKey(mapIndex)`. */
import type { RunState, TaskState } from "@taskflow/sdk/states";
import type { Span } from "../graph/spans.js";
import type { StoredValue } from "../graph/types.js";
import type { Table } from "./database.js";

const words = <Row>(text: string): (keyof Row & string)[] => text.split(" ").filter(Boolean) as never;

function table<Row>(name: string, key: string, others: string = ""): Table<Row> {
  return { name, key: words(key), columns: words(`${key} ${others}`) };
}

/** What created a run. */
export type RunKind = "manual" | "scheduled" | "backfill" | "asset" | "triggered";

/** The `owner` of a run that has ended with events to deliver, and whose owner has gone. */
export const AWAITS_OWNER = "-";

export interface RunRow {
  /** Sorts by the time of creation. */
  run_id: string;
  dag_id: string;
  build: string;
  /** `queued` until an owner starts it, which `maxActiveRuns` and a backfill's concurrency may delay. */
  state: RunState;
  kind: RunKind;
  /** Also the end of the data interval. */
  logical_date: number;
  interval_start: number;
  /** 0 once it is known that a later date has superseded the run. */
  is_latest: 0 | 1;
  /** The tick after the logical date, if there is one. An attempt that starts from then on is not the latest. */
  latest_until: number | null;
  params: StoredValue;
  /** The params before the schema parsed them, with the secret ones sealed. Null where that is the same, or unknown. */
  given_params: StoredValue | null;
  result: StoredValue | null;
  /** An `ErrorInfo` as JSON. */
  error: string | null;
  /** Unique within the DAG. */
  idempotency_key: string | null;
  backfill_id: string | null;
  /** The scheduler that alone may change the run. It lets go once the run has ended and its outbox is empty. */
  owner: string | null;
  /** Why the run is winding down, while its teardowns run. */
  stopping: "cancelled" | "timeout" | null;
  created_at: number;
  started_at: number | null;
  /** Set exactly when the state is final. */
  ended_at: number | null;
  /** When the DAG's `timeout` ends the run. It is 0 between the commit that gives the run room and the one that starts it. */
  deadline: number | null;
  /** When a command last cleared an instance, or opened the run again. An SLA that was due before then has been judged already. */
  slas_from: number | null;
  /** Set by a clear with `original`. Until the run ends, a plain resume then leaves it on its build. */
  keeps_build: 1 | null;
  /** How often a command has opened the run again after it had ended. Null until the first. */
  reopenings: number | null;
  /** Moves on the slow tick after any change to the run or its instances, for readers in other processes. */
  changed_at: number;
}

const RUN_FIXED =
  "dag_id kind logical_date interval_start is_latest latest_until params given_params idempotency_key backfill_id created_at";
const RUN_CHANGING =
  "build state result error owner stopping started_at ended_at deadline slas_from keeps_build reopenings changed_at";

export const RUNS: Table<RunRow> = {
  ...table("runs", "run_id", `${RUN_FIXED} ${RUN_CHANGING}`),
  fixed: words(RUN_FIXED),
};

/** An attempt that a later one, a clear or a resume has replaced. The current attempt is in `instances`. */
export interface AttemptRow {
  run_id: string;
  task_id: string;
  map_key: string;
  state: TaskState;
  /** The number of the latest attempt; 0 before the first. */
  attempt: number;
  /** For a task with `pools`, this is `poolsOf` as JSON, and `slots` is null. */
  pool: string | null;
  slots: number | null;
  /** The build whose code it ran, and the queue that it was sent to. Null for an attempt that 0.1.0 made. */
  build: string | null;
  queue: string | null;
  queued_at: number | null;
  started_at: number | null;
  ended_at: number | null;
  /** An `ErrorInfo` as JSON. */
  error: string | null;
  /** A `Reason` as JSON. */
  reason: string | null;
  /** `Notes` as JSON. */
  notes: string | null;
}

const INSTANCE_KEY = "run_id task_id map_key";
const ATTEMPT_DETAILS = "state pool slots build queue queued_at started_at ended_at error reason notes";

export const ATTEMPTS: Table<AttemptRow> = table("attempts", `${INSTANCE_KEY} attempt`, ATTEMPT_DETAILS);

/**
 * An instance gets its row when it is first reserved or ends. Until then it is `queued` if `waits` names its task and
 * the task is not inside a mapped group, and otherwise `pending`; so is one whose row says `pending`, after a clear.
 * Inside a mapped group, an instance that becomes ready by itself and must wait gets a `queued` row.
 */
export interface InstanceRow extends AttemptRow {
  value: StoredValue | null;
  /** A `Progress` as JSON. */
  progress: string | null;
  /** Set if it read a result that a command has replaced since, or one that is stale. */
  stale: 1 | null;
}

export interface Progress {
  /** The retries spent since the instance was last cleared. */
  retries?: number;
  interruptions?: number;
  /** When a retry or a sensor's next check is due. */
  wakeAt?: number;
  /** When a sensor or a wait times out. */
  until?: number;
  /** Set between the first and the last check of a sensor, which are all one attempt. */
  sensing?: boolean;
  /** Set in a later attempt of a `triggerDag`, until it has seen to it that its child goes on. */
  repairs?: boolean;
  /** What commands have replaced or made stale while this attempt ran. What it pulled is known only when it ends. */
  replaced?: Span[];
  /** The group whose retry it waits for, in place of one of its own. */
  group?: string;
  /** As in `Settled`. */
  stops?: boolean;
}

export const INSTANCES: Table<InstanceRow> = table(
  "instances",
  INSTANCE_KEY,
  `attempt ${ATTEMPT_DETAILS} value progress stale`,
);

/** The mapped task or group `id` has `length` items at `map_key`, its index in the mapped groups around it. */
export interface ExpansionRow {
  run_id: string;
  id: string;
  map_key: string;
  length: number;
}

/** Why a task's ready instances have not started. Written on the scheduler's slow tick. */
export interface WaitRow {
  run_id: string;
  task_id: string;
  /**
   * A `Reason` as JSON, with two more fields. `unplaced` is the reason of the instances whose items wait for a place in
   * a group, and `busyKeys` has the first keys of `maxActiveBy` for which instances wait.
   */
  reason: string;
}

/** One event for the callbacks, the `email` option or the listeners. A run's own events have no task. */
export interface OutboxRow {
  run_id: string;
  /** The order of commit within the run. */
  seq: number;
  task_id: string | null;
  map_key: string | null;
  /** The callback of the task or of the DAG, the `email` option, or the listeners. */
  receiver: "callback" | "dag" | "email" | "listener";
  /** A `StoredEvent` as JSON, without the fields that `Sender.complete` adds. */
  event: string;
  state: "pending" | "delivered" | "failed";
  tries: number;
  /** `Delivered.done` as JSON. */
  done: string;
  /** Set by the first try that fails. A try that fails after this time is the last. */
  give_up_at: number | null;
  /** When the last try's `Retry-After` ends. */
  not_before: number | null;
  /** The last try's `ErrorInfo` as JSON. */
  error: string | null;
  created_at: number;
}

export type InstanceTimes = Pick<InstanceRow, "attempt" | "queued_at" | "started_at">;

/** A missed SLA. `task_id` is empty for the run's own. */
export interface SlaMissRow {
  run_id: string;
  task_id: string;
  dag_id: string;
  deadline: number;
  /** The task's or run's state at the deadline. */
  state: TaskState;
}

/** An instance of `triggerDag` or `waitFor`, and the run that it started or awaited. */
export interface RunLinkRow {
  run_id: string;
  task_id: string;
  map_key: string;
  other_run_id: string;
  kind: "triggered" | "awaited";
  /** The task of the other run whose success the instance has taken, or "" for all of that run, until that is replaced. */
  taken: string | null;
  /** Set once what it took is stale or replaced. It is `spread` when the instance's own readers are stale too. */
  outdated: "new" | "spreading" | "spread" | null;
}

/** An instance has read, with `xcom.pull`, the instances of the task `source_id` at or below `source_key`. */
export interface PullRow extends Pick<AttemptRow, "run_id" | "task_id" | "map_key"> {
  source_id: string;
  source_key: string;
}

/** A pool. `declared` is the config's entry as JSON when it was last applied, so a resize lasts until the config changes. */
export interface PoolRow {
  name: string;
  slots: number;
  description: string | null;
  declared: string | null;
  /** At most `rate_limit` attempts start in any `rate_per` milliseconds. Both are null without a rate. */
  rate_limit: number | null;
  rate_per: number | null;
}

/** What one owner holds of a pool (`pool:<name>`) or of another shared limit, and what its first blocked task wants. */
export interface ClaimRow {
  owner: string;
  resource: string;
  held: number;
  wanted: number;
  wanted_priority: number;
  wanted_since: number;
}

/** How many attempts of one owner count against a pool's rate (`rate:<name>`) as if they had started at `started_by`. */
export interface StartRow {
  resource: string;
  started_by: number;
  owner: string;
  attempts: number;
}

/** An item that counts towards its group's `maxActive`. With `AWAITS_PLACE` as `map_key`, its run waits for a place. */
export interface GroupPlaceRow {
  run_id: string;
  group_id: string;
  map_key: string;
}

/** How many of its group's `retries` an item has `spent` since it was last cleared. */
export interface GroupRetryRow extends GroupPlaceRow {
  spent: number;
}

/** An instance that has succeeded inside a group with `retries`, and has yet to update its `outlets`. */
export type HeldUpdateRow = Pick<InstanceRow, "run_id" | "task_id" | "map_key">;

/** The `dag_id` and `task_id` of an update through the API. Its `run_id` is `update:` and its idempotency key. */
export const NO_PRODUCER = "";

/** An update of an asset, by a task's success or through the API. The database numbers these in the order of commit. */
export interface AssetEventRow {
  uri: string;
  dag_id: string;
  run_id: string;
  task_id: string;
  map_key: string;
  created_at: number;
  /** The producing run's. */
  logical_date: number;
  interval_start: number;
  /** The encoding of what the task attached. */
  metadata: string | null;
}

/** An update of an asset, as one of those that started a run. */
export type TriggerRow = Omit<AssetEventRow, "map_key" | "created_at">;

/** A part of a clear, a mark or a resume that is still to be done. */
export interface EditStepRow {
  run_id: string;
  seq: number;
  /** JSON that only the machine looks into. */
  step: string;
}

/** What became of an attempt whose row says that it is running, and whose scheduler has died. */
export interface RecoveredRow extends Pick<AttemptRow, "run_id" | "task_id" | "map_key" | "attempt"> {
  /** An `AttemptResult` as JSON. */
  result: string;
}

/** An attempt that goes on at a `place` of a remote `job`, whose scheduler has died. */
export interface LeftRow extends Omit<RecoveredRow, "result"> {
  job: string;
  place: number;
}

/**
 * One run of a rerun. It becomes `started` in the commit that opens the run again, so that this happens once. When a
 * later command opens the run, its stage becomes the state in which the run had ended.
 */
export interface RerunRunRow {
  rerun_id: string;
  run_id: string;
  logical_date: number;
  stage: "waiting" | "started" | "unchanged" | "refused" | "dropped" | "success" | "failed" | "cancelled";
}

/** A job for a remote worker. `jobs.ts` explains the table. */
export interface JobRow {
  id: string;
  owner: string;
  queue: string;
  /** A `Job` as JSON. */
  job: string;
  /** No column: the ticket that the commit sends to the worker for which it claims the job, or else puts in `tickets`. */
  handover?: { worker: string | null; ticket: string } | undefined;
}

/** What a commit may put or remove. A name with "Of" is only for removing all the rows of a run or an instance. */
export interface Written {
  instances: InstanceRow;
  attempts: AttemptRow;
  xcomsOfInstance: InstanceRow;
  expansions: ExpansionRow;
  waits: WaitRow;
  waitsOfRun: { run_id: string };
  outbox: OutboxRow;
  slaMisses: SlaMissRow;
  runLinks: RunLinkRow;
  pulls: PullRow;
  assetEvents: AssetEventRow;
  editSteps: EditStepRow;
  leftOfInstance: Pick<LeftRow, "run_id" | "task_id" | "map_key">;
  rerunRuns: RerunRunRow;
  recoveredOfRun: { run_id: string };
  groupPlaces: GroupPlaceRow;
  groupPlacesOfRun: { run_id: string };
  groupRetries: GroupRetryRow;
  heldUpdates: HeldUpdateRow;
  /** A run in which no task takes its result from the cache. */
  cacheBypasses: { run_id: string };
  claims: ClaimRow;
  starts: StartRow;
  startsOfTime: StartRow;
  jobs: JobRow;
}

export const TABLES: { [Name in keyof Written]: Table<Written[Name]> } = {
  instances: INSTANCES,
  attempts: ATTEMPTS,
  xcomsOfInstance: table("xcoms", INSTANCE_KEY),
  expansions: table("expansions", "run_id id map_key", "length"),
  waits: table("waits", "run_id task_id", "reason"),
  waitsOfRun: table("waits", "run_id"),
  outbox: table(
    "outbox",
    "run_id seq",
    "task_id map_key receiver event state tries done error created_at give_up_at not_before",
  ),
  slaMisses: table("sla_misses", "run_id task_id", "dag_id deadline state"),
  runLinks: table("run_links", `${INSTANCE_KEY} other_run_id`, "kind taken outdated"),
  pulls: table("pulls", `${INSTANCE_KEY} source_id source_key`),
  assetEvents: table("asset_events", `${INSTANCE_KEY} uri created_at`, "dag_id logical_date interval_start metadata"),
  editSteps: table("edit_steps", "run_id seq", "step"),
  leftOfInstance: table("left_attempts", INSTANCE_KEY),
  rerunRuns: table("rerun_runs", "rerun_id run_id", "logical_date stage"),
  recoveredOfRun: table("recovered", "run_id"),
  groupPlaces: table("group_places", "run_id group_id map_key"),
  groupPlacesOfRun: table("group_places", "run_id"),
  heldUpdates: table("held_updates", INSTANCE_KEY),
  groupRetries: table("group_retries", "run_id group_id map_key", "spent"),
  cacheBypasses: table("cache_bypasses", "run_id"),
  claims: table("claims", "owner resource", "held wanted wanted_priority wanted_since"),
  starts: table("starts", "resource started_by owner", "attempts"),
  startsOfTime: table("starts", "resource started_by"),
  jobs: table("jobs", "id", "owner queue job"),
};
