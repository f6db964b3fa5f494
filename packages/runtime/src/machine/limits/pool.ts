import { TaskflowError } from "@taskflow/sdk/errors";
import { DEFAULT_POOL } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import type { Limit } from "./limit.js";

/** `pool` and `poolSlots`. A pool of no slots is paused, and its tasks wait. */
export const pool: Limit = {
  need({ settings: { pool = DEFAULT_POOL, poolSlots: slots = 1 } }, { pools }) {
    const size = pools.get(pool) ?? 0;
    return { resource: `pool:${pool}`, amount: slots, size, shared: true, reason: { type: "pool", pool, slots } };
  },

  problem({ id }, { pool = DEFAULT_POOL, poolSlots: slots = 1 }, { pools }) {
    const size = pools.get(pool);
    if (size !== undefined && (size === 0 || slots <= size)) return undefined;
    const problem =
      size === undefined
        ? `the pool "${pool}", which does not exist. ${suggest(pool, [...pools.keys()])} Create it`
        : `${slots} slots of the pool "${pool}", which has ${size}. Resize it`;
    const fix = `with \`taskflow pools set ${pool} ${slots}\`, or under "pools" in taskflow.config.ts.`;
    return new TaskflowError("conflict", `Task "${id}" needs ${problem} ${fix}`);
  },
};
