import { TaskflowError } from "@taskflow/sdk/errors";
import { suggest } from "@taskflow/sdk/suggest";
import type { DagPlan, TaskPlan } from "./plan.js";

/** The tasks that a pattern names: a task's id, a group's id, or either with `*` for any text and `?` for one character. */
export function tasksMatching(plan: DagPlan, pattern: string): TaskPlan[] {
  const source = pattern
    .replaceAll(/[$()+.[\\\]^{|}]/g, "\\$&")
    .replaceAll("?", ".")
    .replaceAll(/\*+/g, ".*");
  const glob = new RegExp(`^${source}$`, "su");
  const isInside = (group: string | undefined): boolean =>
    group !== undefined && (glob.test(group) || isInside(plan.group(group)!.parent));
  return plan.tasks.filter(({ id, manifest }) => glob.test(id) || isInside(manifest.group));
}

export function noMatch({ dag }: DagPlan, pattern: string): TaskflowError {
  const ids = [...dag.tasks, ...dag.groups].map(({ id }) => id);
  return new TaskflowError(
    "not_found",
    `DAG "${dag.id}" has no task or group that matches "${pattern}". ${suggest(pattern, ids)}`,
  );
}
