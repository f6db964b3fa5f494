/** What a method's return or throw means for its attempt. */
import { inspect } from "node:util";
import { exactDuration } from "@taskflow/sdk/duration";
import { TaskflowError, type ErrorInfo } from "@taskflow/sdk/errors";
import { signalOf } from "@taskflow/sdk/signals";
import { suggest } from "@taskflow/sdk/suggest";
import type { DagPlan, TaskPlan } from "../graph/plan.js";
import type { Outcome } from "../runners/types.js";
import { shorten } from "./errors.js";
import type { WorkScope } from "./scope.js";

/** Why an attempt is told to stop: its timeout, in milliseconds, has passed, or else someone cancelled it. */
export interface Stop {
  timeout?: number | undefined;
}

/** The outcome of an attempt that was stopped. */
export function stoppedOutcome({ timeout }: Stop): Outcome {
  return timeout === undefined ? { type: "aborted" } : { type: "failed", error: timeoutError("The task", timeout) };
}

/** The error for work that took too long. `what` starts the sentence. */
export function timeoutError(what: string, timeout: number): ErrorInfo {
  const duration = timeout < 1000 ? `${timeout} ms` : timeout < 60_000 ? `${timeout / 1000} s` : exactDuration(timeout);
  return { name: "TimeoutError", message: `${what} timed out after ${duration}.` };
}

/** The outcome of a throw, which may come from `skip()`, `fail()` or `notYet()`. */
export function thrownOutcome(scope: WorkScope, thrown: unknown): Outcome {
  const signal = signalOf(thrown);
  if (signal?.type === "skip") return { type: "skipped", message: scope.describe(thrown).message };
  if (signal?.type === "notYet") return { type: "not_yet", every: signal.every, timeout: signal.timeout };
  const error = scope.describe(thrown);
  return signal ? { type: "failed", error, final: true } : { type: "failed", error };
}

/** The ids that `name` may stand for when `task` uses it: within each group around the task, innermost first, then as it is. */
export function candidateIds(plan: DagPlan, task: TaskPlan, name: string): string[] {
  const ids: string[] = [];
  for (let group = task.manifest.group; group !== undefined; group = plan.group(group)?.parent) {
    ids.push(`${group}.${name}`);
  }
  return [...ids, name];
}

/** The full ids of the tasks that a branch chose. A group's id chooses its children in that group. */
export function chosenChildren(plan: DagPlan, task: TaskPlan, returned: unknown): string[] {
  const names: unknown[] = returned instanceof Set ? [...returned] : [returned ?? []].flat();
  const childIds = new Set(task.downstream.map(({ id }) => id));
  const chosen = names.flatMap((name) => {
    if (typeof name !== "string") {
      const got = shorten(inspect(returned), 200);
      throw new TaskflowError("invalid", `A branch returns a task's id, an array of ids or null, but got ${got}.`);
    }
    for (const id of candidateIds(plan, task, name)) {
      if (childIds.has(id)) return [id];
      const members = plan.group(id) ? task.downstream.filter((child) => isWithin(plan, child, id)) : [];
      if (members.length > 0) return members.map((child) => child.id);
    }
    // As in Airflow, a task further down is a valid choice, which follows none of the children.
    const other = candidateIds(plan, task, name).find((id) => plan.find(id));
    if (other !== undefined) return [other];
    throw new TaskflowError("invalid", `The branch chose "${name}", which is no task. ${suggest(name, [...childIds])}`);
  });
  return [...new Set(chosen)];
}

function isWithin(plan: DagPlan, task: TaskPlan, groupId: string): boolean {
  let group = task.manifest.group;
  while (group !== undefined && group !== groupId) group = plan.group(group)?.parent;
  return group !== undefined;
}
