/** How far a DAG that is scheduled on assets has come through `asset_events`. */
import type { Database, Queries } from "./database.js";
import type { ScheduleRow } from "./schedules.js";

/** The id of the last event that the DAG's next run accounts for, if a run is owed. */
export async function owedEvent(db: Queries, dagId: string, uris: readonly string[]): Promise<number | undefined> {
  const sql = "SELECT asset_cursor, asset_owed FROM schedules WHERE dag_id = ? AND paused = 0";
  const row = await db.get<ScheduleRow>(sql, [dagId]);
  if (!row || row.asset_cursor === null) return undefined;
  if (row.asset_owed) return row.asset_cursor;

  let last = { id: 0, run_id: "" };
  for (const uri of uris) {
    const next = "SELECT id, run_id FROM asset_events WHERE uri = ? AND id > ? ORDER BY id LIMIT 1";
    const event = await db.get<typeof last>(next, [uri, row.asset_cursor]);
    if (!event) return undefined;
    if (event.id > last.id) last = event;
  }
  const eventId = async (id: string, where: string, ...values: (string | number)[]): Promise<number | undefined> => {
    const sql = `SELECT ${id} AS id FROM asset_events WHERE uri IN (${uris.map(() => "?").join()}) AND ${where}`;
    return (await db.get<{ id: number | null }>(sql, [...uris, ...values]))?.id ?? undefined;
  };
  // Later events of the run that made `last`, such as a mapped task's other items, count too, up to another run's first.
  const other = await eventId("min(id)", "id > ? AND run_id <> ?", last.id, last.run_id);
  return other === undefined ? eventId("max(id)", "run_id = ?", last.run_id) : eventId("max(id)", "id < ?", other);
}

/** Moves `asset_cursor` to `owedEvent` and returns it. The run stays owed until `settleAssetCursor`. */
export function advanceAssetCursor(db: Database, dagId: string, uris: readonly string[]): Promise<number | undefined> {
  return db.transaction(async (tx) => {
    const owed = await owedEvent(tx, dagId, uris);
    const sql = "UPDATE schedules SET asset_cursor = ?, asset_owed = 1 WHERE dag_id = ?";
    if (owed !== undefined) await tx.run(sql, [owed, dagId]);
    return owed;
  });
}

/** Records that the run for the events up to `cursor` exists. */
export function settleAssetCursor(db: Queries, dagId: string, cursor: number): Promise<unknown> {
  return db.run("UPDATE schedules SET asset_owed = 0 WHERE dag_id = ? AND asset_cursor = ?", [dagId, cursor]);
}
