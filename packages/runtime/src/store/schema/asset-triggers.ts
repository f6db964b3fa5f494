import type { Dialect } from "../database.js";

/**
 * What each update of an asset was about, and the updates that started each run. A run is named by its idempotency key,
 * since these rows are written before it exists. They are copies, so they outlast the runs that made the updates.
 */
export function assetTriggerTables({ key, clustered }: Dialect): string {
  const ofRun = (column: string): string =>
    `${column} = coalesce((SELECT ${column} FROM runs WHERE runs.run_id = asset_events.run_id), created_at)`;
  return `
    ALTER TABLE asset_events ADD COLUMN logical_date DOUBLE PRECISION;
    ALTER TABLE asset_events ADD COLUMN interval_start DOUBLE PRECISION;
    ALTER TABLE asset_events ADD COLUMN metadata TEXT;
    UPDATE asset_events SET ${ofRun("logical_date")}, ${ofRun("interval_start")};
    CREATE TABLE asset_triggers (
      consumer_id ${key} NOT NULL, run_key ${key} NOT NULL, event_id BIGINT NOT NULL, uri TEXT NOT NULL,
      dag_id TEXT NOT NULL, run_id TEXT NOT NULL, task_id TEXT NOT NULL, logical_date DOUBLE PRECISION NOT NULL,
      interval_start DOUBLE PRECISION NOT NULL, metadata TEXT, PRIMARY KEY (consumer_id, run_key, event_id)
    ) ${clustered};`;
}
