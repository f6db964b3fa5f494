/** The rows that the scheduler writes. Times are epoch milliseconds; `map_key` is `mapKey(mapIndex)`. */
import type { RunState, TaskState } from "@taskflow/sdk/states";
import type { StoredValue } from "../graph/types.js";
import type { Table } from "./database.js";

/** What created a run. */
export type RunKind = "manual" | "scheduled" | "backfill" | "asset" | "triggered";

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
  is_latest: 0 | 1;
  params: StoredValue;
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
  /** When the DAG's `timeout` ends the run. */
  deadline: number | null;
  /** When a command last undid what had ended. An SLA that was due before then has been judged already. */
  slas_from: number | null;
  /** Moves on the slow tick after any change to the run or its instances, for readers in other processes. */
  changed_at: number;
}

export const RUNS: Table<RunRow> = {
  name: "runs",
  key: ["run_id"],
  fixed: [
    "dag_id",
    "kind",
    "logical_date",
    "interval_start",
    "is_latest",
    "params",
    "idempotency_key",
    "backfill_id",
    "created_at",
  ],
  columns: [
    "run_id",
    "dag_id",
    "build",
    "state",
    "kind",
    "logical_date",
    "interval_start",
    "is_latest",
    "params",
    "result",
    "error",
    "idempotency_key",
    "backfill_id",
    "owner",
    "stopping",
    "created_at",
    "started_at",
    "ended_at",
    "deadline",
    "slas_from",
    "changed_at",
  ],
};

/** An attempt that a later one, a clear or a resume has replaced. The current attempt is in `instances`. */
export interface AttemptRow {
  run_id: string;
  task_id: string;
  map_key: string;
  state: TaskState;
  /** The number of the latest attempt; 0 before the first. */
  attempt: number;
  pool: string | null;
  slots: number | null;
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

export const ATTEMPTS: Table<AttemptRow> = {
  name: "attempts",
  key: ["run_id", "task_id", "map_key", "attempt"],
  columns: [
    "run_id",
    "task_id",
    "map_key",
    "state",
    "attempt",
    "pool",
    "slots",
    "queued_at",
    "started_at",
    "ended_at",
    "error",
    "reason",
    "notes",
  ],
};

/**
 * An instance gets its row when it is first reserved or ends. Until then it is `queued` if `waits` names its task and
 * the task is not inside a mapped group, and otherwise `pending`; so is one whose row says `pending`, after a clear.
 * Inside a mapped group, an instance that becomes ready by itself and must wait gets a `queued` row.
 */
export interface InstanceRow extends AttemptRow {
  value: StoredValue | null;
  /** The scheduler's own JSON: retries spent, interruptions, when to wake. */
  progress: string | null;
}

export const INSTANCES: Table<InstanceRow> = {
  name: "instances",
  key: ["run_id", "task_id", "map_key"],
  columns: [...ATTEMPTS.columns, "value", "progress"],
};

/** The mapped task or group `id` has `length` items at `map_key`, its index in the mapped groups around it. */
export interface ExpansionRow {
  run_id: string;
  id: string;
  map_key: string;
  length: number;
}

export const EXPANSIONS: Table<ExpansionRow> = {
  name: "expansions",
  key: ["run_id", "id", "map_key"],
  columns: ["run_id", "id", "map_key", "length"],
};

/** Why a task's ready instances have not started. Written on the scheduler's slow tick. */
export interface WaitRow {
  run_id: string;
  task_id: string;
  /** A `Reason` as JSON. */
  reason: string;
}

export const WAITS: Table<WaitRow> = {
  name: "waits",
  key: ["run_id", "task_id"],
  columns: ["run_id", "task_id", "reason"],
};

/** One event for the callbacks, the `email` option or the listeners. A run's own events have no task. */
export interface OutboxRow {
  run_id: string;
  /** The order of commit within the run. */
  seq: number;
  task_id: string | null;
  map_key: string | null;
  /** The callback of the task or of the DAG, the `email` option, or the listeners. */
  receiver: "callback" | "dag" | "email" | "listener";
  /** A `StoredEvent` as JSON, without what its run tells. */
  event: string;
  state: "pending" | "delivered" | "failed";
  tries: number;
  /** The receivers that have succeeded, as a JSON array of positions. */
  done: string;
  /** The last try's `ErrorInfo` as JSON. */
  error: string | null;
  created_at: number;
}

export const OUTBOX: Table<OutboxRow> = {
  name: "outbox",
  key: ["run_id", "seq"],
  columns: [
    "run_id",
    "seq",
    "task_id",
    "map_key",
    "receiver",
    "event",
    "state",
    "tries",
    "done",
    "error",
    "created_at",
  ],
};

/** A missed SLA. `task_id` is empty for the run's own. */
export interface SlaMissRow {
  run_id: string;
  task_id: string;
  dag_id: string;
  deadline: number;
  /** The task's or run's state at the deadline. */
  state: TaskState;
}

export const SLA_MISSES: Table<SlaMissRow> = {
  name: "sla_misses",
  key: ["run_id", "task_id"],
  columns: ["run_id", "task_id", "dag_id", "deadline", "state"],
};

/** An instance of `triggerDag` or `waitFor`, and the run that it started or awaited. */
export interface RunLinkRow {
  run_id: string;
  task_id: string;
  map_key: string;
  other_run_id: string;
  kind: "triggered" | "awaited";
}

export const RUN_LINKS: Table<RunLinkRow> = {
  name: "run_links",
  key: ["run_id", "task_id", "map_key", "other_run_id"],
  columns: ["run_id", "task_id", "map_key", "other_run_id", "kind"],
};

/** A pool. `declared` is the config's entry as JSON when it was last applied, so a resize lasts until the config changes. */
export interface PoolRow {
  name: string;
  slots: number;
  description: string | null;
  declared: string | null;
}

/** What one owner holds of a pool (`pool:<name>`) or of a task's `maxActive`, and what its first blocked task wants. */
export interface ClaimRow {
  owner: string;
  resource: string;
  held: number;
  wanted: number;
  wanted_priority: number;
  wanted_since: number;
}

export const CLAIMS: Table<ClaimRow> = {
  name: "claims",
  key: ["owner", "resource"],
  columns: ["owner", "resource", "held", "wanted", "wanted_priority", "wanted_since"],
};

/** An update of an asset by a task's success. The database numbers these in the order of commit. */
export interface AssetEventRow {
  uri: string;
  dag_id: string;
  run_id: string;
  task_id: string;
  map_key: string;
  created_at: number;
}

export const ASSET_EVENTS: Table<AssetEventRow> = {
  name: "asset_events",
  key: ["run_id", "task_id", "map_key", "uri", "created_at"],
  columns: ["uri", "dag_id", "run_id", "task_id", "map_key", "created_at"],
};
