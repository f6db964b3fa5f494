import type { MapIndex } from "@taskflow/sdk/states";
import { mapKey } from "../graph/map-key.js";
import type { TaskPlan } from "../graph/plan.js";
import type { PulledXCom } from "../runners/types.js";
import type { Queries } from "../store/database.js";
import { RunLayout } from "./layout.js";
import { allOf, atOrBelow } from "./sql.js";

/** The values that a task's instances at or below `mapIndex` have under `key` or, for null, their results. */
export async function pullXCom(
  db: Queries,
  task: TaskPlan,
  runId: string,
  mapIndex: MapIndex,
  key: string | null,
): Promise<PulledXCom> {
  const where = allOf(
    ["run_id = ? AND task_id = ?", runId, task.id],
    ["key = ?", key ?? undefined],
    atOrBelow(mapIndex),
  );
  const sql = `SELECT map_key, value FROM ${key === null ? "instances" : "xcoms"} WHERE ${where.sql}`;
  const values = new Map(
    (await db.all<{ map_key: string; value: string }>(sql, where.params)).map((row) => [row.map_key, row.value]),
  );
  const layout = mapIndex.length < task.depth ? await RunLayout.of(db, runId) : undefined;
  const collect = (scope: MapIndex): PulledXCom => {
    const length = layout?.length(task, scope);
    if (length === undefined) return values.get(mapKey(scope)) ?? null;
    return Array.from({ length }, (_, index) => collect([...scope, index]));
  };
  return collect(mapIndex);
}
