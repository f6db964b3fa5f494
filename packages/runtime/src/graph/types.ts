/** The vocabulary of the graph. Nothing under `graph/` does I/O, reads a clock or draws a random number. */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { FinalState, MapIndex, TriggerRule } from "@taskflow/sdk/states";
import type { TaskPlan } from "./plan.js";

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
  | { type: "max_active"; limit: number }
  | { type: "max_active_tasks"; limit: number }
  /** The local processes are all busy or still starting. */
  | { type: "process" }
  | { type: "worker"; queue: string }
  | { type: "no_worker"; queue: string }
  | { type: "depends_on_past"; runId: string }
  | { type: "retry"; at: number }
  | { type: "sensor"; at: number; until?: number }
  | { type: "triggered_run"; dagId: string; runId: string }
  | { type: "other_dag"; dagId: string; logicalDate: number; task?: string; runId?: string }
  | { type: "approval"; prompt: string }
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

/** What the graph decided. The shell commits these before it acts on them. */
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

/** The one task that another's success is sure to make ready. */
export interface Follower {
  task: TaskPlan;
  /** The positions in its `Inputs` that take that other's result. The rest are known once the other is ready. */
  reads: number[];
}

/** The dependency logic of one run. Work per call is proportional to the edges that it touches. */
export interface RunGraph {
  /**
   * Replays the instances that ended earlier (in any order; none for a new run) and returns what follows from them.
   * Those are not reported again; every expansion is, and every ready instance that has not ended. Of a
   * `reason`, it needs those of skipped instances. In a `cancelled` run only teardowns become ready; the rest end.
   */
  start(ended: Iterable<Settled>, cancelled: boolean): Change[];
  /**
   * Records the end of an instance, or with a short index of all below it that have not ended. Does nothing for one
   * that has ended already.
   */
  settle(ended: Settled): Change[];
  /** Answers a `need` with the value's XCom encoding, or with the error that reading it gave. */
  provide(handle: StoredValue, encoded: string | ErrorInfo): Change[];
  /**
   * Ends, as `cancelled`, whatever is not yet ready, except teardowns whose setups ran. The shell settles the
   * instances that were reported ready.
   */
  cancel(): Change[];
  /** What `resolveInputs` needs to compute a ready instance's `args`. */
  inputs(taskId: string, mapIndex: MapIndex): Inputs;
  /** The follower of a task that is ready, or of such a follower, unless it has ended already. */
  follower(taskId: string): Follower | undefined;
  /** What `resolveInputs` needs to compute `[dag.result]`. */
  resultInputs(): Inputs;
}
