import { TaskflowError } from "@taskflow/sdk/errors";
import { poolsOf } from "@taskflow/sdk/pools";
import { DEFAULT_POOL } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import type { Facts } from "../types.js";
import type { Limit, Need } from "./limit.js";

function slotsIn(pool: string, slots: number, { pools }: Facts): Need {
  const size = pools.get(pool) ?? 0;
  return {
    resource: `pool:${pool}`,
    amount: slots,
    size,
    shared: true,
    reason: { type: "pool", pool, slots },
    ofPool: true,
  };
}

/** `pool` and `poolSlots`, or `pools`. A pool of no slots is paused, and its tasks wait. */
export const pool: Limit = {
  need({ settings }, facts) {
    if (settings.pools) return poolsOf(settings).map(([name, slots]) => slotsIn(name, slots, facts));
    return slotsIn(settings.pool ?? DEFAULT_POOL, settings.poolSlots ?? 1, facts);
  },

  problem({ id }, settings, { pools }) {
    for (const [pool, slots] of poolsOf(settings)) {
      const size = pools.get(pool);
      if (size !== undefined && (size === 0 || slots <= size)) continue;
      const problem =
        size === undefined
          ? `the pool "${pool}", which does not exist. ${suggest(pool, [...pools.keys()])} Create it`
          : `${slots} slots of the pool "${pool}", which has ${size}. Resize it`;
      const fix = `with \`taskflow pools set ${pool} ${slots}\`, or under "pools" in taskflow.config.ts.`;
      return new TaskflowError("conflict", `Task "${id}" needs ${problem} ${fix}`);
    }
    return undefined;
  },
};
