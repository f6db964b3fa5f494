import type { Layout, TaskNode } from "./layout.js";
import { instanceName } from "./map-key.js";
import { CANCELLED, type Ends, FAILED, UPSTREAM_FAILED } from "./rules.js";
import type { Tables } from "./tables.js";
import type { Change, Settled } from "./types.js";

/** The end of a run whose instances have all ended. Any failure fails it, unless that task allows failure. */
export function finish({ root }: Layout, tables: Tables, failures: ReadonlyMap<TaskNode, Settled> | undefined): Change {
  const has = (node: TaskNode, ends: Ends): boolean => (tables.status(node, 0, 0) & ends) !== 0;
  const first = (ends: Ends): TaskNode | undefined =>
    root.tasks.find((node) => has(node, ends) && !node.task.manifest.options.allowFailure);

  const culprit = first(FAILED) ?? first(UPSTREAM_FAILED);
  if (!culprit) {
    return { type: "finished", state: root.tasks.some((node) => has(node, CANCELLED)) ? "cancelled" : "success" };
  }
  const message = describe(culprit.task.id, failures?.get(culprit));
  return { type: "finished", state: "failed", error: { name: "TaskFailed", message } };
}

function describe(taskId: string, failed: Settled | undefined): string {
  if (!failed) return `Task "${taskId}" could not run, because an upstream did not succeed.`;
  return `Task "${instanceName(taskId, failed.mapIndex)}" failed${failed.error ? `: ${failed.error.message}` : "."}`;
}
