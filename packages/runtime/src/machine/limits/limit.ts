import type { TaskflowError } from "@taskflow/sdk/errors";
import type { TaskPlan } from "../../graph/plan.js";
import type { Reason } from "../../graph/types.js";
import type { InstanceSettings } from "../../runners/types.js";
import type { ReadyRange } from "../dispatch/range.js";
import type { Facts } from "../types.js";

/** A share of something scarce, which a job holds while it runs. */
export interface Need {
  /** Needs with the same name compete. */
  resource: string;
  amount: number;
  /** How much of the resource may be held, this need included. */
  size: number;
  /** Whether other processes may hold the resource too, so that the store must have this one's claim. */
  shared: boolean;
  /** What an instance shows while it waits for this. */
  reason: Reason;
  /** Set for slots and rates of pools. While a range waits for one of these, room is saved for it in all of them. */
  ofPool?: true;
  /** Makes it a rate: an attempt's share counts for this many milliseconds from its start, however long it runs. */
  per?: number;
  /** Makes `resource` a prefix: each instance needs the resource that ends in its key. */
  byKey?: true;
}

/** What an attempt must hold. A limit is a file in this folder, and an entry in `LIMITS`. */
export interface Limit {
  /**
   * Asked when a range gets in line, and again when the pools or the current build change. If all of a range's needs are
   * `shared`, they stand for every range of its task with the same `settings`.
   */
  need(range: ReadyRange, facts: Facts): Need | Need[] | undefined;
  /** Why a task with these settings could never start. Its run is then refused. */
  problem?(task: TaskPlan, settings: InstanceSettings, facts: Facts): TaskflowError | undefined;
}
