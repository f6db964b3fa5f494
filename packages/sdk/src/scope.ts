/** The seam between user code and the worker that runs it. It is global, so two copies of the package share it. */
import type { Config } from "./config.js";
import type { DeliveryState } from "./delivery.js";
import { TaskflowError } from "./errors.js";
import type { JobRecords } from "./job-records.js";
import type { MapIndex, TaskState } from "./states.js";

/** What `context()` gives a running task. */
export interface TaskContext<P = Record<string, unknown>> {
  dagId: string;
  runId: string;
  /** With its groups' prefixes. */
  taskId: string;
  /** One number per level of mapping; `[]` for none. */
  mapIndex: MapIndex;
  /** Counts from 1, and goes on counting after a resume or a clear. */
  attempt: number;
  /** The run's params, with the task's `params` option laid over them. */
  params: P;
  /** The schedule's tick; for a run started by hand, when it was created. */
  logicalDate: Date;
  /** From the previous tick to `logicalDate`. Empty for a DAG with no time schedule. */
  dataInterval: { start: Date; end: Date };
  /** False if a later tick of the schedule was already due when the run started, as in a catch-up or backfill. */
  isLatest: boolean;
  /** The updates of assets that started the run, oldest first. Empty if something else started it. */
  triggers: AssetTrigger[];
  /** Gives the update of one of the task's `outlets` a small value, which the runs that it starts find in `triggers`. */
  attach(asset: string, metadata: unknown): void;
  /** Aborted on a timeout or a cancel, shortly before the process is killed. */
  signal: AbortSignal;
  /** Writes lines with a time and a level to the attempt's log. */
  log: Record<"debug" | "info" | "warn" | "error", (...values: unknown[]) => void>;
  xcom: {
    /** Stores a value under a key. Resolves once it is on disk. */
    push(key: string, value: unknown): Promise<void>;
    /**
     * Reads a value of this run, or `undefined`. `key` defaults to the task's result and `task` to this task.
     * A mapped task gives an array, unless `mapIndex` picks one instance.
     */
    pull<T = unknown>(from: { task?: string; key?: string; mapIndex?: MapIndex }): Promise<T | undefined>;
  };
  /** Small values of this instance alone. They last across its retries and sensor checks, until it is cleared. */
  state: InstanceState;
  /** Names this instance in lists, in place of its index. */
  label(text: string): void;
  /** Adds a link to the attempt's panel in the web app. */
  link(title: string, url: string): void;
  /** The current state of every instance of this run. */
  taskStates(): Promise<{ id: string; mapIndex: MapIndex; state: TaskState }[]>;
}

/** An update of an asset. The ids and dates are those of the task that made it; an update through the API has no ids. */
export interface AssetTrigger {
  asset: string;
  dagId: string | undefined;
  runId: string | undefined;
  taskId: string | undefined;
  logicalDate: Date;
  dataInterval: { start: Date; end: Date };
  /** What that task gave to `attach`, or the API was given. */
  metadata: unknown;
}

/** `context().state`. It takes the same types as a task's result. */
export interface InstanceState {
  /** The value under a key, or `undefined`. */
  get<T = unknown>(key: string): Promise<T | undefined>;
  /** Resolves once the value is on disk. */
  set(key: string, value: unknown): Promise<void>;
  delete(key: string): Promise<void>;
}

/** A stored Variable or its environment override. `json` says that `text` was stored as JSON. */
export interface VariableText {
  text: string;
  json: boolean;
  /** Whether it was declared secret. Without a declaration, its key and its content decide. */
  secret?: boolean | undefined;
}

/** The times of an earlier run, in milliseconds. */
export interface PreviousRun {
  intervalStart: number;
  logicalDate: number;
  startedAt: number | null;
  endedAt: number | null;
}

/** What the worker offers to the SDK and the operators while a task or a callback runs. */
export interface Scope {
  /** Present while an event is delivered. */
  delivery?: DeliveryState | undefined;
  /** Absent in callbacks and listeners, except `onExecute`. */
  context?: TaskContext;
  /** `TASKFLOW_VAR_<KEY>` first, then the store. The value of a secret key is masked from here on. */
  getVariable(key: string): Promise<VariableText | undefined>;
  setVariable(key: string, value: VariableText): Promise<void>;
  /** The connection's URL: `TASKFLOW_CONN_<ID>` first, then the store. Its secrets are masked from here on. */
  getConnection(id: string): Promise<string | undefined>;
  /** Masks this text in logs, errors and notifications from here on. */
  addSecret(secret: string): void;
  /** The text, with every known secret masked. */
  mask(text: string): string;
  /** Appends to the attempt's log; with `isolation: "shared"` too. */
  write(output: string | Uint8Array): void;
  /** Keeps the command, query or request that an operator made, for the web app. */
  rendered(title: string, text: string): void;
  /** Hears of what `skip()`, `fail()` or `notYet()` is about to throw. Only an attempt has it. */
  signalled?(thrown: Error): void;
  /**
   * Gives the records of the instance's outside jobs, and awaits `leave` once the method has settled. `isOver` says that
   * the method has returned or skipped, and so will not run again. Only an attempt has it.
   */
  followJobs?(leave: (isOver: boolean) => Promise<void>): JobRecords;
  /** The time by which sensors wait, in epoch milliseconds. Only `runDag` has one that is not the system's. */
  now?(): number;
  /** The DAG's successful run with the latest logical date before this one. */
  previousSuccess(dagId: string, logicalDate: number): Promise<PreviousRun | null>;
  /** A template file that travelled with the build, by its path from the project's root. */
  readTemplate(file: string): Promise<string>;
  config(): Promise<Config>;
}

const PROVIDER = Symbol.for("taskflow.scope");
const shared = globalThis as { [PROVIDER]?: () => Scope | undefined };

/** Tells the SDK how to find the scope of the code that is running. */
export function provideScope(provider: () => Scope | undefined): void {
  shared[PROVIDER] = provider;
}

/** The scope of the running task or callback, if there is one. */
export function findScope(): Scope | undefined {
  return shared[PROVIDER]?.();
}

/** The scope of the running task or callback. `caller` names the function that needs it, for the error. */
export function currentScope(caller: string): Scope {
  const scope = findScope();
  if (scope) return scope;
  throw new TaskflowError(
    "invalid",
    `${caller} works only inside a running task. In a test, run the pipeline with runDag from "taskflow-ts/testing".`,
  );
}
