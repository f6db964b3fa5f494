import type { TaskflowError } from "@taskflow/sdk/errors";
import type { DagPlan, TaskPlan } from "../../graph/plan.js";
import type { InstanceSettings } from "../../runners/types.js";
import type { ReadyRange } from "../dispatch/range.js";
import { ask, type Routine } from "../routines.js";
import type { Facts } from "../types.js";
import type { Limit, Need } from "./limit.js";
import { maxActiveBy } from "./max-active-by.js";
import { maxActiveTasks } from "./max-active-tasks.js";
import { maxActive } from "./max-active.js";
import { pool } from "./pool.js";
import { rate } from "./rate.js";

/**
 * A range waits for the first of these limits that has no room, and saves none in the later ones. So the limits that
 * most tasks share come last. `Line` expects those that are `byKey` first.
 */
const LIMITS: readonly Limit[] = [maxActiveBy, maxActiveTasks, maxActive, pool, rate];

export function needsOf(range: ReadyRange, facts: Facts): Need[] {
  const needs: Need[] = [];
  for (const limit of LIMITS) {
    const need = limit.need(range, facts);
    if (Array.isArray(need)) needs.push(...need);
    else if (need) needs.push(need);
  }
  return needs;
}

export function problemOf(task: TaskPlan, settings: InstanceSettings, facts: Facts): TaskflowError | undefined {
  for (const limit of LIMITS) {
    const problem = limit.problem?.(task, settings, facts);
    if (problem) return problem;
  }
  return undefined;
}

/**
 * Throws if some task could never start. It reads the pools again first, in case one was just made. Returns whether
 * `facts` alone had room.
 */
export function* requireRoom(plan: DagPlan, facts: Facts): Routine<boolean> {
  const stuck = plan.tasks.filter((task) => "code" in task.manifest && problemOf(task, task.manifest.options, facts));
  const fresh = stuck.length > 0 ? { ...facts, pools: yield* ask("pools") } : facts;
  for (const task of stuck) {
    const problem = problemOf(task, task.manifest.options, fresh);
    if (problem) throw problem;
  }
  return stuck.length === 0;
}
