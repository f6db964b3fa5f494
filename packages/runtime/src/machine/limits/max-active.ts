import type { Limit } from "./limit.js";
import { needsByName, presentOptions } from "./task-names.js";

/** A task's `maxActive`, across all runs. A run of an older build obeys the current build's too, if that is lower. */
export const maxActive: Limit = {
  need(range, { current }) {
    const deployed = presentOptions(range, current)?.maxActive;
    const limit = Math.min(range.task.manifest.options.maxActive ?? Infinity, deployed ?? Infinity);
    if (limit === Infinity) return undefined;
    return needsByName(range, current, "task:", { type: "max_active", limit });
  },
};
