import type { Limit } from "./limit.js";
import { needsByName, presentOptions } from "./task-names.js";

/** A task's `maxActiveBy`, across all runs. `gates/keys.ts` finds the keys, and `dispatch/busy-keys.ts` keeps them apart. */
export const maxActiveBy: Limit = {
  need(range, { current }) {
    const own = range.task.manifest.options.maxActiveBy;
    if (!own) return undefined;
    const { field } = own;
    const deployed = presentOptions(range, current)?.maxActiveBy;
    const limit = Math.min(own.limit, deployed?.field === field ? deployed.limit : Infinity);
    const needs = needsByName(range, current, "key:", { type: "max_active_by", field, limit });
    return needs.map((need) => ({ ...need, byKey: true }));
  },
};
