/** Updates of assets that no task made. */
import type { Database } from "./database.js";
import { type AssetEventRow, NO_PRODUCER, TABLES } from "./rows.js";

type Update = Pick<AssetEventRow, "uri" | "logical_date" | "interval_start" | "metadata" | "created_at">;

/** Stores an update, unless the asset has one with this key. Resolves with the id of the event. */
export function saveUpdate(db: Database, key: string, update: Update): Promise<{ id: number; created: boolean }> {
  const row = { ...update, dag_id: NO_PRODUCER, run_id: `update:${key}`, task_id: NO_PRODUCER, map_key: "" };
  const sql = "SELECT id FROM asset_events WHERE run_id = ? AND task_id = ? AND map_key = '' AND uri = ?";
  return db.transaction(async (tx) => {
    const find = (): Promise<{ id: number } | undefined> => tx.get(sql, [row.run_id, row.task_id, row.uri]);
    const created = !(await find());
    if (created) await tx.upsert(TABLES.assetEvents, [row]);
    return { id: (await find())!.id, created };
  });
}
