/** What `runDag` takes and gives. */
import type { Config } from "@taskflow/sdk/config";
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import type { AssetTrigger } from "@taskflow/sdk/scope";
import type { FinalState, MapIndex } from "@taskflow/sdk/states";
import type { Output } from "@taskflow/sdk/wiring-types";

/** An object of a `@dag` class. */
export interface WithFlow {
  flow(this: never, ...args: never[]): unknown;
}

/** Any field may be left to its default. */
type Optional<T> = T extends readonly unknown[] | Date | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
  ? T
  : T extends object
    ? { [K in keyof T]?: Optional<T[K]> }
    : T;

type ParamsOf<C extends WithFlow> = C["flow"] extends (this: never, ...args: infer Args) => unknown
  ? Args extends []
    ? Record<string, unknown>
    : Optional<Output<Args[0]>>
  : never;

/** What a DAG's `flow` returns, once it has run. */
export type ResultOf<C extends WithFlow> = C["flow"] extends (this: never, ...args: never[]) => infer R
  ? Output<R>
  : never;

type StubOf<C, Method> = Method extends (this: infer This, ...args: infer Args) => infer R
  ? unknown extends This
    ? (this: C, ...args: Args) => [Awaited<R>] extends [void] ? unknown : Awaited<R> | Promise<Awaited<R>>
    : never
  : never;

/** Replacements for a class's methods, with the same arguments and result. */
export type Stubs<C> = {
  [K in keyof C as K extends "flow" ? never : [StubOf<C, C[K]>] extends [never] ? never : K]?: StubOf<C, C[K]>;
};

/** The options of `runDag`. */
export interface RunDagOptions<C extends WithFlow> {
  /** Parsed by the DAG's schema. Default: `{}`. */
  params?: ParamsOf<C>;
  /** By method name: what to call in place of the method, wherever it is used. Default: none. */
  stubs?: Stubs<C>;
  /**
   * By task id: what to call for that one task. It also reaches the tasks of a class that is `use`d, and stands in for
   * a `triggerDag`, `waitFor` or `approval`. It wins over `stubs`. Default: none.
   */
  stubsById?: Record<string, (...args: never[]) => unknown>;
  /** By key. Anything but a string is stored as JSON. The environment is not read. Default: none. */
  variables?: Record<string, unknown>;
  /** URLs by id. The environment is not read. Default: none. */
  connections?: Record<string, string>;
  /** By id: `true` or the form's values to approve, `false` to reject. Default: nobody answers. */
  approvals?: Record<string, boolean | Record<string, unknown>>;
  /** DAGs that really run when `triggerDag` or `waitFor` names them. Any other succeeds at once. Default: none. */
  dags?: readonly (new () => WithFlow)[];
  /** Its `pools`, `listeners`, `policies`, `xcomBackend`, `smtp`, `baseUrl` and `checkSlas` apply. Default: none. */
  config?: Config;
  /** A `Date`, or an ISO string in the DAG's zone. The data interval starts at the tick before. Default: now. */
  logicalDate?: Date | string;
  /** An earlier run of `runDag`, whose results the tasks with `cache` may take. Default: the cache starts empty. */
  cacheFrom?: DagRun;
  /** What `context().isLatest` gives. Default: true. */
  isLatest?: boolean;
  /** What `context().triggers` gives. Dates that are left out are the run's; with `perDate`, the run has theirs. Default: none. */
  triggers?: readonly (Pick<AssetTrigger, "asset"> & Partial<AssetTrigger>)[];
}

/** How a task, or one item of a mapped task, ended. */
export interface TaskRun {
  id: string;
  mapIndex: MapIndex;
  /** For a mapped task as a whole: a failure if any item failed, else a skip if any was skipped. */
  state: FinalState;
  /** For a mapped task as a whole, the sum. */
  attempts: number;
  /** For a mapped task as a whole, an array in input order. */
  result: unknown;
  /** The last attempt's error; for a mapped task as a whole, the first item's that has one. */
  error: ErrorInfo | undefined;
  /** Whether its result is from the cache; for a mapped task as a whole, whether every item's is. */
  cached: boolean;
  /** Why it was skipped, did not run or missed the cache, in words. */
  reason: string | undefined;
  /** What all its attempts and callbacks wrote through `context().log` and the operators, with secrets masked. */
  logs: string;
  /** What its last attempt pushed, by key. */
  xcoms: Record<string, unknown>;
  /** What it passed to `context().label`. */
  label: string | undefined;
  /** The next level of a mapped task, in input order. */
  items: TaskRun[];
}

/** A run that has ended, with all its callbacks. */
export interface DagRun<Result = unknown> {
  runId: string;
  state: "success" | "failed" | "cancelled";
  /** What `flow` returned. It is `undefined` unless the run succeeded. */
  result: Result;
  /** Why the run failed. */
  error: ErrorInfo | undefined;
  /** Each task as a whole, after its upstreams. */
  tasks: TaskRun[];
  /** A task by its full id, or one of its items. Throws if there is none. */
  task(id: string, mapIndex?: number | MapIndex): TaskRun;
  /** How long the run would have taken, with its delays, in milliseconds. */
  duration: number;
  /** The Variables as the run left them. */
  variables: Record<string, unknown>;
  /** The runs that `triggerDag` asked for, in order. */
  triggered: { dagId: string; params: unknown }[];
  /** The updates of assets that its tasks made, in order. */
  updates: AssetTrigger[];
  /** The mail that the `email` option would have sent. None is sent. */
  emails: { to: string[]; event: CallbackEvent }[];
  /** The errors of callbacks and listeners, which change no state. */
  callbackErrors: ErrorInfo[];
}

/** The names of a class's methods. */
export type MethodName<C> = { [K in keyof C]: C[K] extends (...args: never[]) => unknown ? K : never }[keyof C] &
  string;

/** The options of `runTask`. */
export interface RunTaskOptions<C, Args> extends Pick<
  RunDagOptions<WithFlow>,
  "variables" | "connections" | "config" | "logicalDate" | "isLatest"
> {
  /** The method's arguments, which it gets as they are. Default: none. */
  args?: Args;
  /** Parsed by the schema of the class's DAG. Default: `{}`. */
  params?: Record<string, unknown>;
  /** By method name: what to call in place of the other methods that it calls. Default: none. */
  stubs?: Stubs<C>;
}

/** How the method that `runTask` called ended. */
export interface MethodRun<Result = unknown>
  extends Pick<TaskRun, "state" | "error" | "reason" | "logs" | "xcoms" | "label">, Pick<DagRun, "variables"> {
  /** What it returned. It is `undefined` unless it succeeded. */
  result: Result;
}
