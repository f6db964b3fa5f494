/** How hits and misses of `cache` are shown. An attempt tells of them in its notes. */
import { instanceKey, mapKey } from "../graph/map-key.js";
import type { DagPlan } from "../graph/plan.js";
import type { Reason } from "../graph/types.js";
import type { Notes } from "../runners/types.js";
import type { Queries } from "../store/database.js";
import type { AttemptRow } from "../store/rows.js";
import { toReason } from "./reasons.js";
import type { Instance } from "./shapes/runs.js";
import { COUNT, parsed } from "./sql.js";

/** Selects the hits. A label or other text in `notes` cannot match, since its quotes would be escaped. */
const IS_HIT = `state = 'success' AND reason IS NULL AND notes LIKE '%"cache":{"hit":%'`;

/** A row's own reason, or else what the cache had to do with its success. */
export function reasonOf(row: Pick<AttemptRow, "state" | "reason" | "notes"> | undefined): Reason | null {
  const cache = row?.state === "success" && row.reason === null ? parsed<Notes>(row.notes)?.cache : undefined;
  if (!cache) return parsed(row?.reason);
  return "hit" in cache ? { type: "cached", at: cache.at, source: cache.hit } : { type: "cache_miss", ...cache };
}

/** Gives no row if the run has been removed, and a null `attempt` if that attempt is no longer its instance's result. */
const SOURCE = `SELECT attempt FROM runs LEFT JOIN instances ON instances.run_id = runs.run_id AND task_id = ? AND map_key = ?
  AND attempt = ? AND instances.state = 'success' AND instances.reason IS NULL AND instances.stale IS NULL WHERE runs.run_id = ?`;

/** Adds to each hit what has since become of its source. */
export async function checkSources(db: Queries, instances: Pick<Instance, "reason">[]): Promise<void> {
  for (const instance of instances) {
    const reason = instance.reason as Reason | null;
    if (reason?.type !== "cached" || !reason.source) continue;
    const { at, source } = reason;
    const found = await db.get<AttemptRow>(SOURCE, [
      source.taskId,
      mapKey(source.mapIndex),
      source.attempt,
      source.runId,
    ]);
    if (!found) instance.reason = toReason({ type: "cached", at });
    else if (found.attempt === null) instance.reason = toReason({ type: "cached", at, source, isReplaced: true });
  }
}

const usesCache = ({ tasks }: DagPlan): boolean => tasks.some(({ manifest }) => manifest.options.cache);

/** By task id, how many instances of a run are hits. */
export async function countHits(db: Queries, plan: DagPlan, runId: string): Promise<Map<string, number>> {
  const sql = `SELECT task_id, ${COUNT} AS count FROM instances WHERE run_id = ? AND ${IS_HIT} GROUP BY task_id`;
  const rows = usesCache(plan) ? await db.all<{ task_id: string; count: number }>(sql, [runId]) : [];
  return new Map(rows.map(({ task_id, count }) => [task_id, count]));
}

/** The hits of a run, by `instanceKey`. */
export async function listHits(db: Queries, plan: DagPlan, runId: string): Promise<Set<string>> {
  const sql = `SELECT task_id, map_key FROM instances WHERE run_id = ? AND ${IS_HIT}`;
  const rows = usesCache(plan) ? await db.all<AttemptRow>(sql, [runId]) : [];
  return new Set(rows.map((row) => instanceKey(row.task_id, row.map_key)));
}
