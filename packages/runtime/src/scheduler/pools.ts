/** Refuses work that its pool could never admit. A pool of no slots is paused, and its tasks wait. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { DEFAULT_POOL } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import type { DagPlan } from "../graph/plan.js";

export function missingPool(
  pools: ReadonlyMap<string, number>,
  taskId: string,
  pool: string,
  slots: number,
): TaskflowError | undefined {
  const size = pools.get(pool);
  const fix = `\`taskflow pools set ${pool} ${slots}\`, or under "pools" in taskflow.config.ts.`;
  if (size === undefined) {
    const hint = suggest(pool, [...pools.keys()]);
    return new TaskflowError(
      "conflict",
      `Task "${taskId}" needs the pool "${pool}", which does not exist. ${hint} Create it with ${fix}`,
    );
  }
  if (size === 0 || slots <= size) return undefined;
  return new TaskflowError(
    "conflict",
    `Task "${taskId}" needs ${slots} slots of the pool "${pool}", which has ${size}. Resize it with ${fix}`,
  );
}

/** The problem of the first task that has one. */
export function poolProblem(pools: ReadonlyMap<string, number>, plan: DagPlan): TaskflowError | undefined {
  for (const { id, manifest } of plan.tasks) {
    const { pool = DEFAULT_POOL, poolSlots = 1 } = manifest.options;
    const problem = "code" in manifest && poolSlots > (pools.get(pool) ?? 0) && missingPool(pools, id, pool, poolSlots);
    if (problem) return problem;
  }
  return undefined;
}
