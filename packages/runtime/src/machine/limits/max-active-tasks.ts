import type { Limit } from "./limit.js";

/** A DAG's `maxActiveTasks`, within one run. */
export const maxActiveTasks: Limit = {
  need({ record: { id, plan } }) {
    const limit = plan.dag.maxActiveTasks;
    if (limit === undefined) return undefined;
    return {
      resource: `run:${id}`,
      amount: 1,
      size: limit,
      shared: false,
      reason: { type: "max_active_tasks", limit },
    };
  },
};
