/** The options that users write. `graph/settings.ts` checks them and turns them into the manifest's form. */
import type { AssetCondition } from "./assets.js";
import type { Size } from "./size.js";
import type { Duration } from "./duration.js";
import type { Callback } from "./notifier.js";
import type { Schema } from "./schema.js";
import type { TriggerRule } from "./states.js";

/** The options of a task that are plain data. Weakest first: DAG `defaults`, group `defaults`, `@task`, `.override`, policy. */
export interface TaskDataOptions {
  /** Markdown about the task, which the web app shows. Default: none. */
  doc?: string;
  /** How many more attempts follow a failed one. Default: 0. */
  retries?: number;
  /** The wait before the first retry. Default: `"10s"`. */
  retryDelay?: Duration;
  /** The factor between one retry delay and the next; `true` is 2. Default: 1. */
  retryBackoff?: number | boolean;
  /** The longest wait that `retryBackoff` may reach. Default: no limit. */
  maxRetryDelay?: Duration;
  /** How long one attempt may run before its `signal` aborts and its process is killed. Default: no limit. */
  timeout?: Duration;
  /** Fires `onSlaMiss` if the task has not ended this long after the run's tick or start. Default: none. */
  sla?: Duration;
  /** The pool whose slots the task holds while it runs. Default: `"default_pool"`. */
  pool?: string;
  /** How many slots it holds. Default: 1. */
  poolSlots?: number;
  /** In place of `pool`: the slots that it holds of each of several pools, all or none. Default: none. */
  pools?: Readonly<Record<string, number>>;
  /** Among tasks that wait for a slot, higher goes first. Default: 0. */
  priority?: number;
  /** Which workers may run it, as in `taskflow worker -q`. Default: `"default"`. */
  queue?: string;
  /** The most instances of this task that run at once, across all runs. Default: no limit. */
  maxActive?: number;
  /** The most instances that run at once for one value of a field of the first argument, across all runs. Default: no limit. */
  maxActiveBy?: { field: string; limit: number };
  /** When the task may start, given the states of its direct upstreams. Default: `"all_success"`. */
  triggerRule?: TriggerRule;
  /** Waits until this task succeeded in the DAG's last earlier run that did not skip it. Default: false. */
  dependsOnPast?: boolean;
  /** The ids that the task had before, whose history it keeps. Default: none. */
  formerly?: string | readonly string[];
  /** Lets the run succeed although this task failed. Default: false. */
  allowFailure?: boolean;
  /** Whether the result is stored for other tasks to read. Default: true. */
  pushXCom?: boolean;
  /** JSON values laid over the run's params in this task's `context()`. Levels merge by key. Default: none. */
  params?: Readonly<Record<string, unknown>>;
  /** The URIs of the assets that it reads, for the lineage graph. They start nothing. Default: none. */
  inlets?: readonly string[];
  /** The URIs of the assets that a success updates, which starts the DAGs scheduled on them. Default: none. */
  outlets?: readonly string[];
  /** Takes a result up to this old from an earlier run, if nothing that the task depends on has changed. Default: false. */
  cache?: Duration | false;
  /** The most memory that an attempt's process and its children may hold, such as `"512MB"`. Default: no limit. */
  memory?: Size;
  /** `"shared"` lets many light async tasks share a process, and its fate. Default: `"process"`, one at a time. */
  isolation?: "process" | "shared";
  /** Who is mailed about failures, retries and missed SLAs. Default: nobody. */
  email?: string | readonly string[];
  /** Whether `email` hears of a failure. Default: true. */
  emailOnFailure?: boolean;
  /** Whether `email` hears of a retry. Default: true. */
  emailOnRetry?: boolean;
  /** Whether `email` hears of a missed SLA. Default: true. */
  emailOnSlaMiss?: boolean;
}

/** The callbacks of a task. Each defaults to none; `[]` turns off one that `defaults` gave. */
export interface TaskCallbacks {
  /** Runs in the worker before each attempt. */
  onExecute?: Callback;
  /** Fires once the task has succeeded. */
  onSuccess?: Callback;
  /** Fires once, after the last attempt has failed. */
  onFailure?: Callback;
  /** Fires before each retry. */
  onRetry?: Callback;
  /** Fires when the task calls `skip()`. */
  onSkipped?: Callback;
  /** Fires once, at the deadline that `sla` sets. The task goes on. */
  onSlaMiss?: Callback;
}

/** Options for every task of a DAG or group that does not set its own. */
export interface TaskDefaults extends TaskDataOptions, TaskCallbacks {}

/** The options of one call, as in `.override`. */
export interface OverrideOptions extends TaskDataOptions {
  /** Letters, digits, `_`, `-` and `.`; its groups' ids go before it. Default: the method's name. */
  id?: string;
}

/** The options of `@task`. */
export interface TaskOptions extends OverrideOptions, TaskCallbacks {}

/** The options of `@task.shortCircuit`. */
export interface ShortCircuitOptions extends TaskOptions {
  /** Skips everything downstream. If false, only the direct children, and trigger rules decide the rest. Default: true. */
  ignoreTriggerRules?: boolean;
}

/** The options of a node that runs no code of its own. */
export type NodeOptions = Pick<OverrideOptions, "id" | "triggerRule" | "allowFailure" | "sla" | "inlets" | "outlets">;

/** The options of `triggerDag`. Its id defaults to `trigger_<the other DAG's id>`. */
export interface TriggerDagOptions extends NodeOptions {
  /** The other run's params, in which references may sit. Default: `{}`. */
  params?: object;
  /** Waits for the other run to end, and fails if it does not succeed. Default: false. */
  wait?: boolean;
  /** How long `wait` may last. Default: no limit. */
  timeout?: Duration;
}

/** The options of `waitFor`. Its id defaults to `wait_for_<the other DAG's id>`. */
export interface WaitForOptions extends NodeOptions {
  /** The connection to the Taskflow server that has the DAG, as `https://:TOKEN@HOST`. Default: the DAG is in this project. */
  connection?: string;
  /** The id of the task to wait for. Default: the whole run. */
  task?: string;
  /** How much earlier the other run's logical date is than this one's. Whole days follow the DAG's calendar. Default: 0. */
  offset?: Duration;
  /** Fails once the other run, or its `task`, has failed or been cancelled. Default: false, which waits for a repair. */
  failWithIt?: boolean;
  /** Fails after waiting this long. Default: no limit. */
  timeout?: Duration;
}

/** The options of `@taskGroup`. Only there may `defaults` hold callbacks. */
export interface GroupOptions<Defaults = TaskDefaults> {
  /** Default: the method's name. */
  id?: string;
  /** Whether the ids inside start with the group's id and a dot. Default: true. */
  prefixIds?: boolean;
  /** Options for the tasks inside, at any depth. Default: none. */
  defaults?: Defaults;
  /** How often the group, or one item of it, runs again from its first task after a task in it has failed. Default: 0. */
  retries?: number;
  /** The most items that are between their first task and their last at once, across all runs. Default: no limit. */
  maxActive?: number;
}

/** A cron expression or a preset such as `"@daily"` or `"@once"`, or a list whose ticks all count. */
export type Crons = string | readonly string[];

export interface LeftOutDays {
  /** The days in the DAG's zone that have no tick: `"2026-12-25"`, or `"12-25"` for every year. Default: none. */
  except?: readonly string[];
}

/** Crons, a fixed interval, or the assets whose updates start a run, alone or beside those. */
export type Schedule =
  | Crons
  | ({ cron: Crons } & LeftOutDays)
  | ({ every: Duration } & LeftOutDays)
  | ({ assets: AssetCondition; perDate?: boolean; cron?: Crons; every?: Duration } & LeftOutDays);

/** The options of a DAG that are plain data. */
export interface DagDataOptions {
  /** Shown in lists and in the web app. Default: none. */
  description?: string;
  /** Markdown about the DAG, which the web app shows. Default: none. */
  doc?: string;
  /** For filtering. Default: none. */
  tags?: readonly string[];
  /** Who answers for the DAG. Default: nobody. */
  owner?: string;
  /** When `taskflow serve` starts runs. Default: never. */
  schedule?: Schedule | null;
  /** The IANA zone of `schedule`, and of a `startDate` or `endDate` that has no offset. Default: `"UTC"`. */
  timezone?: string;
  /** No tick is earlier. A `Date` or an ISO string. Default: none. */
  startDate?: string | Date;
  /** No tick is later. A `Date` or an ISO string. Default: none. */
  endDate?: string | Date;
  /** Whether every past tick since `startDate` gets a run. Default: false. */
  catchup?: boolean;
  /** The ids that the DAG had before, whose runs, pause and place in the schedule it keeps. Default: none. */
  formerly?: string | readonly string[];
  /** The most runs of this DAG that are active at once; others stay queued. Default: no limit. */
  maxActiveRuns?: number;
  /** The most tasks of this DAG that run at once. Default: no limit. */
  maxActiveTasks?: number;
  /** How long a run may take before it fails. Teardowns still run. Default: no limit. */
  timeout?: Duration;
  /** Fires `onSlaMiss` if a run has not ended this long after its tick or start. Default: none. */
  sla?: Duration;
}

/** The options of `@dag`. A subclass inherits tasks and wiring, but not these. */
export interface DagOptions extends DagDataOptions {
  /** Letters, digits, `_`, `-` and `.`. Default: the class's name. */
  id?: string;
  /** A zod schema that parses each run's params before the run is created. Default: the DAG takes none. */
  params?: Schema;
  /** Options for every task. Default: none. */
  defaults?: TaskDefaults;
  /** Fires when a run has succeeded. Default: none. */
  onSuccess?: Callback;
  /** Fires when a run has failed. Default: none. */
  onFailure?: Callback;
  /** Fires once, at the deadline that `sla` sets. Default: none. */
  onSlaMiss?: Callback;
}
