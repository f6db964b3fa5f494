import type { Limit } from "./limit.js";
import { namesOf, presentOptions } from "./task-names.js";

/** A task's `maxActive`, across all runs. A run of an older build obeys the current build's too, if that is lower. */
export const maxActive: Limit = {
  need(range, { current }) {
    const deployed = presentOptions(range, current)?.maxActive;
    const limit = Math.min(range.task.manifest.options.maxActive ?? Infinity, deployed ?? Infinity);
    if (limit === Infinity) return undefined;
    const reason = { type: "max_active", limit } as const;
    return namesOf(range, current).map((name) => ({
      resource: `task:${name}`,
      amount: 1,
      size: limit,
      shared: true,
      reason,
    }));
  },
};
