import type { Manifest } from "@taskflow/sdk/manifest";
import type { Limit } from "./limit.js";

const byBuild = new WeakMap<Manifest, Map<string, Map<string, number>>>();

/** Each `maxActive` of a build, by DAG and task. */
function limitsOf(manifest: Manifest): Map<string, Map<string, number>> {
  let limits = byBuild.get(manifest);
  if (limits) return limits;
  byBuild.set(manifest, (limits = new Map()));
  for (const dag of manifest.dags) {
    for (const { id, options } of dag.tasks) {
      if (options.maxActive !== undefined)
        limits.set(dag.id, (limits.get(dag.id) ?? new Map()).set(id, options.maxActive));
    }
  }
  return limits;
}

/** A task's `maxActive`, across all runs. A run of an older build obeys the current build's too, if that is lower. */
export const maxActive: Limit = {
  need({ record: { row }, task }, { current }) {
    const deployed = current && limitsOf(current).get(row.dag_id)?.get(task.id);
    const limit = Math.min(task.manifest.options.maxActive ?? Infinity, deployed ?? Infinity);
    if (limit === Infinity) return undefined;
    const resource = `task:${JSON.stringify([row.dag_id, task.id])}`;
    return { resource, amount: 1, size: limit, shared: true, reason: { type: "max_active", limit } };
  },
};
