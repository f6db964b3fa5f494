import type { Dialect } from "../database.js";

/** The logical dates of the DAGs that run `perDate`, and the way from an update to the runs that it started. */
export function assetDateTables({ key, clustered }: Dialect): string {
  return `
    CREATE TABLE asset_dates (
      consumer_id ${key} NOT NULL, logical_date DOUBLE PRECISION NOT NULL, stage TEXT NOT NULL,
      used_id BIGINT NOT NULL DEFAULT 0, used_uris TEXT NOT NULL DEFAULT '[]', interval_start DOUBLE PRECISION,
      latest_until DOUBLE PRECISION, PRIMARY KEY (consumer_id, logical_date)
    ) ${clustered};
    CREATE INDEX asset_dates_unsettled ON asset_dates (consumer_id, logical_date) WHERE stage <> 'settled';
    CREATE INDEX asset_events_by_date ON asset_events (uri, logical_date, id);
    ALTER TABLE asset_triggers ADD COLUMN last_event_id BIGINT;
    UPDATE asset_triggers SET last_event_id = event_id;
    CREATE INDEX asset_triggers_by_source ON asset_triggers (run_id, task_id, last_event_id);`;
}
