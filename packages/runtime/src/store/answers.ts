import type { MapIndex } from "@taskflow/sdk/states";
import { mapKey } from "../graph/map-key.js";
import type { Database } from "./database.js";

const SAVE = `INSERT INTO answers (run_id, task_id, map_key, attempt, author, approved, created_at)
  SELECT run_id, task_id, map_key, attempt, CAST(? AS TEXT), CAST(? AS INTEGER), CAST(? AS DOUBLE PRECISION)
  FROM instances WHERE run_id = ? AND task_id = ? AND map_key >= ? AND map_key < ? AND ended_at >= ?
  ON CONFLICT (run_id, task_id, map_key) DO UPDATE
  SET attempt = excluded.attempt, author = excluded.author, approved = excluded.approved, created_at = excluded.created_at`;

/** Records who has just answered an approval: its instances at or below `places` that have ended `since`. */
export function saveAnswers(
  db: Database,
  runId: string,
  { places, since }: { places: readonly { taskId: string; mapIndex: MapIndex }[]; since: number },
  { author, approved }: { author: string; approved: boolean },
): Promise<void> {
  return db.transaction(async (tx) => {
    for (const { taskId, mapIndex } of places) {
      const key = mapKey(mapIndex);
      tx.send(SAVE, [author, Number(approved), Date.now(), runId, taskId, key, `${key}~`, since]);
    }
  });
}
