import { poolsOf } from "@taskflow/sdk/pools";
import type { Limit } from "./limit.js";

export const RATE_PREFIX = "rate:";

/** The rates of a task's pools. `dispatch/starts.ts` counts the attempts that have started. */
export const rate: Limit = {
  need({ settings }, { rates }) {
    if (!rates?.size) return undefined;
    return poolsOf(settings).flatMap(([pool]) => {
      if (!rates.has(pool)) return [];
      const { limit, per } = rates.get(pool)!;
      const reason = { type: "pool_rate", pool, limit, per } as const;
      return { resource: RATE_PREFIX + pool, amount: 1, size: limit, shared: true, reason, ofPool: true, per };
    });
  },
};
