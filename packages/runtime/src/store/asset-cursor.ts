/** How far a DAG that is scheduled on assets has come through `asset_events`. */
import { type AssetCondition, holdsFrom, urisOf } from "@taskflow/sdk/assets";
import { type Database, placeholders, type Queries, type SqlValue } from "./database.js";
import type { TriggerRow } from "./rows.js";
import type { ScheduleRow } from "./schedules.js";

/** The first event after `cursor` of each of the assets that has one. */
export async function nextEvents(db: Queries, uris: readonly string[], cursor: number): Promise<Map<string, number>> {
  const next = new Map<string, number>();
  for (const uri of uris) {
    const sql = "SELECT id FROM asset_events WHERE uri = ? AND id > ? ORDER BY id LIMIT 1";
    const event = await db.get<{ id: number }>(sql, [uri, cursor]);
    if (event) next.set(uri, event.id);
  }
  return next;
}

/** The id of the last event that the DAG's next run accounts for, if a run is owed. */
export async function owedEvent(db: Queries, dagId: string, assets: AssetCondition): Promise<number | undefined> {
  const sql = "SELECT asset_cursor, asset_owed FROM schedules WHERE dag_id = ? AND paused = 0";
  const row = await db.get<ScheduleRow>(sql, [dagId]);
  if (!row || row.asset_cursor === null) return undefined;
  if (row.asset_owed) return row.asset_cursor;

  const uris = urisOf(assets);
  const id = holdsFrom(assets, await nextEvents(db, uris, row.asset_cursor));
  if (id === Infinity) return undefined;
  const last = await db.get<{ id: number; run_id: string }>("SELECT id, run_id FROM asset_events WHERE id = ?", [id]);
  if (!last) return undefined;
  const eventId = async (id: string, where: string, ...values: (string | number)[]): Promise<number | undefined> => {
    const sql = `SELECT ${id} AS id FROM asset_events WHERE uri IN (${placeholders(uris)}) AND ${where}`;
    return (await db.get<{ id: number | null }>(sql, [...uris, ...values]))?.id ?? undefined;
  };
  // Later events of the run that made `last`, such as a mapped task's other items, count too, up to another run's first.
  const other = await eventId("min(id)", "id > ? AND run_id <> ?", last.id, last.run_id);
  return other === undefined ? eventId("max(id)", "run_id = ?", last.run_id) : eventId("max(id)", "id < ?", other);
}

const TRIGGER = "uri, dag_id, run_id, task_id, logical_date, interval_start, metadata";

/** Stores the events that `where` selects as triggers of the run with this key. Equal events of a task's items become one. */
export function saveTriggers(
  tx: Queries,
  dagId: string,
  key: string,
  where: string,
  values: SqlValue[],
): Promise<unknown> {
  return tx.run(
    `INSERT INTO asset_triggers (consumer_id, run_key, event_id, last_event_id, ${TRIGGER})
     SELECT ?, ?, min(id), max(id), ${TRIGGER} FROM asset_events WHERE ${where} GROUP BY ${TRIGGER} ON CONFLICT DO NOTHING`,
    [dagId, key, ...values],
  );
}

/**
 * Moves `asset_cursor` to `owedEvent` and returns it. The run stays owed until `settleAssetCursor`. The events that the
 * cursor passes become the triggers of the run with the key `keyOf(cursor)`.
 */
export function advanceAssetCursor(
  db: Database,
  dagId: string,
  assets: AssetCondition,
  keyOf: (cursor: number) => string,
): Promise<number | undefined> {
  return db.transaction(async (tx) => {
    const owed = await owedEvent(tx, dagId, assets);
    const uris = urisOf(assets);
    if (owed === undefined) return undefined;
    const passed = `uri IN (${placeholders(uris)})
      AND id > (SELECT asset_cursor FROM schedules WHERE dag_id = ?) AND id <= ?`;
    await saveTriggers(tx, dagId, keyOf(owed), passed, [...uris, dagId, owed]);
    await tx.run("UPDATE schedules SET asset_cursor = ?, asset_owed = 1 WHERE dag_id = ?", [owed, dagId]);
    return owed;
  });
}

/** Selects the rows of `asset_triggers` that belong to the run whose id is the parameter. */
export const OF_RUN = "(consumer_id, run_key) = (SELECT dag_id, idempotency_key FROM runs WHERE runs.run_id = ?)";

export function readTriggers(db: Queries, runId: string): Promise<TriggerRow[]> {
  return db.all<TriggerRow>(`SELECT ${TRIGGER} FROM asset_triggers WHERE ${OF_RUN} ORDER BY event_id`, [runId]);
}

/** Records that the run for the events up to `cursor` exists. */
export function settleAssetCursor(db: Queries, dagId: string, cursor: number): Promise<unknown> {
  return db.run("UPDATE schedules SET asset_owed = 0 WHERE dag_id = ? AND asset_cursor = ?", [dagId, cursor]);
}

/** Gives the triggers of the run `fromRunId` to the run that will have this key, unless that exists already. */
export async function copyTriggers(db: Queries, fromRunId: string, dagId: string, key: string): Promise<void> {
  await db.run(
    `INSERT INTO asset_triggers (consumer_id, run_key, event_id, last_event_id, ${TRIGGER})
     SELECT ?, ?, event_id, last_event_id, ${TRIGGER} FROM asset_triggers WHERE ${OF_RUN}
     AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.dag_id = ? AND idempotency_key = ?) ON CONFLICT DO NOTHING`,
    [dagId, key, fromRunId, dagId, key],
  );
}
