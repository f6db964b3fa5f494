/** The vocabulary of the graph. Nothing under `graph/` does I/O, reads a clock or draws a random number. */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { FinalState, MapIndex, TriggerRule } from "@taskflow/sdk/states";

/** A value as it is stored and sent: its XCom encoding, or, starting with `@`, a handle to a value kept elsewhere. */
export type StoredValue = string;

/** One instance of a task within a run. */
export interface InstanceId {
  taskId: string;
  mapIndex: MapIndex;
}

/** Why an instance waits, or ended without its code deciding so. Every interface shows this same value. */
export type Reason =
  /** `cause` is an upstream whose state decided the rule. */
  | { type: "trigger_rule"; rule: TriggerRule; cause?: InstanceId & { state: FinalState } }
  | { type: "setup"; cause: InstanceId & { state: FinalState } }
  | { type: "not_chosen"; by: InstanceId }
  | { type: "short_circuit"; by: InstanceId }
  | { type: "skipped_itself"; message: string }
  | { type: "pool"; pool: string; slots: number }
  | { type: "pool_rate"; pool: string; limit: number; per: number }
  | { type: "max_active"; limit: number }
  | { type: "max_active_by"; field: string; limit: number }
  | { type: "group_max_active"; group: string; limit: number }
  /** `retry` counts from 1, up to the group's `retries`. */
  | { type: "group_retry"; group: string; at: number; retry: number; retries: number }
  | { type: "max_active_tasks"; limit: number }
  /** The local processes are all busy or still starting. */
  | { type: "process" }
  | { type: "worker"; queue: string }
  | { type: "no_worker"; queue: string }
  | { type: "depends_on_past"; runId: string; rerunId?: string }
  | { type: "retry"; at: number }
  | { type: "sensor"; at: number; until?: number }
  | { type: "triggered_run"; dagId: string; runId: string }
  | { type: "other_dag"; dagId: string; logicalDate: number; task?: string; runId?: string }
  /** `problem` says why the server could not be asked. The other details are from its last answer. */
  | {
      type: "other_server";
      connection: string;
      dagId: string;
      task?: string | undefined;
      logicalDate?: number;
      runId?: string;
      state?: string;
      problem?: string;
    }
  | { type: "approval"; prompt: string }
  /** These two are not stored, but made from an attempt's notes. `source` is absent once its run has been removed. */
  | { type: "cached"; at: number; isReplaced?: true; source?: InstanceId & { runId: string; attempt: number } }
  | { type: "cache_miss"; miss: string; notKept?: string }
  | { type: "marked"; by: string }
  | { type: "cancelled" }
  | { type: "run_timeout"; timeout: number };

/**
 * The end of an instance. A `mapIndex` shorter than the task's depth of mapping stands for all the instances below it,
 * when the task was decided before it could expand.
 */
export interface Settled extends InstanceId {
  state: FinalState;
  /** The result. A branch's is the list of ids that it follows, and a `match` node's the chosen key. */
  value?: StoredValue | undefined;
  /** Set by a short-circuit whose result was falsy. */
  stops?: boolean | undefined;
  reason?: Reason | undefined;
  error?: ErrorInfo | undefined;
}

/** How an instance ends. */
export type Ending = Omit<Settled, keyof InstanceId>;

/** What the graph decided. The scheduler commits these before it acts on them. */
export type Change =
  /** `count` instances may start: `mapIndex`, and those that follow it in the last level. */
  | { type: "ready"; taskId: string; mapIndex: MapIndex; count: number }
  /** An instance ended without running: a skip, an upstream failure, a bad list, an `empty` or `match` node. */
  | ({ type: "settled" } & Settled)
  /** The mapped task or group `id` has `length` items at `scope`, its index in the mapped groups around it. */
  | { type: "expanded"; id: string; scope: MapIndex; length: number }
  /** An expansion or `match` must look into a value that is kept elsewhere. Answer with `provide`. */
  | { type: "need"; handle: StoredValue }
  /** Every instance has ended. */
  | { type: "finished"; state: "success" | "failed" | "cancelled"; error?: ErrorInfo | undefined };

/**
 * The stored values that some expressions read, as JSON that only `graph/` looks into. Handles travel as they are, so
 * a large value goes from its producer to its consumer without passing through the scheduler.
 */
export type Inputs = readonly unknown[];

/** What keeps the graph of a large run from taking its process's time and memory. */
export interface GraphLimits {
  /** The most decisions that one call makes. */
  steps: number;
  /** The most characters of results that the graph keeps. It refers to further ones by their `rowHandle`. */
  characters: number;
  /** For `rowHandle`. */
  runId: string;
}

/** Work that yields after each step. A step that yields a handle must be given that value's XCom encoding. */
export type Reading<T> = Generator<StoredValue | undefined, T, string | undefined>;

/** The dependency logic of one run. Work per call is proportional to the edges that it touches. */
export interface RunGraph {
  /** Takes in instances that ended earlier, in any order. It needs the `reason` of skipped ones only. */
  restore(ended: Iterable<Settled>): void;
  /**
   * Returns what follows from the restored instances. Those are not reported again; every expansion is, and every
   * ready instance that has not ended. In a `cancelled` run only teardowns become ready; the rest end.
   */
  start(cancelled: boolean): Change[];
  /** Whether the last call stopped at `GraphLimits.steps`, and left decisions to `proceed`. */
  readonly busy: boolean;
  proceed(): Change[];
  /**
   * Records the end of an instance, or with a short index of all below it that have not ended. Does nothing for one
   * that has ended already.
   */
  settle(ended: Settled): Change[];
  /** Before an instance is settled: whatever follows its group from outside is never decided, as the group will run again. */
  withhold(instance: InstanceId, groupId: string): void;
  /** Whether the task has no instance at or below an index that is still to end. */
  hasEnded(taskId: string, mapIndex: MapIndex): boolean;
  /** Answers a `need` with the value's XCom encoding, or with the error that reading it gave. */
  provide(handle: StoredValue, encoded: string | ErrorInfo): Change[];
  /**
   * Ends, as `cancelled`, whatever is not yet ready, except teardowns whose setups ran. The caller settles the
   * instances that were reported ready.
   */
  cancel(): Change[];
  /** Whether it has both restored instances and choices, without which nothing is `overruled`. */
  readonly mayBeOverruled: boolean;
  /**
   * Once it has finished: where a task has a success that the present choices of branches, short-circuits and `match`
   * would skip, directly or through its upstreams, or a skip in an arm that is no longer chosen. No skip passes on from
   * an index that `isMarked`.
   */
  overruled(isMarked: (id: InstanceId) => boolean): Reading<InstanceId[]>;
  /** What `inputValues` needs to compute a ready instance's `args`. */
  inputs(taskId: string, mapIndex: MapIndex): Inputs;
  /** What `inputValues` needs to compute `[dag.result]`. */
  resultInputs(): Inputs;
}
