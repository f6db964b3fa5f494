import type { Dialect } from "../database.js";

/** Each DAG's place in its schedule, and backfills. `ScheduleRow` explains the columns of `schedules`. */
export function scheduleTables({ key, clustered }: Dialect): string {
  return `
    CREATE TABLE schedules (
      dag_id ${key} PRIMARY KEY, paused INTEGER NOT NULL DEFAULT 0, definition TEXT,
      deployed_at DOUBLE PRECISION, active_since DOUBLE PRECISION, last_tick DOUBLE PRECISION,
      asset_cursor BIGINT, asset_owed INTEGER NOT NULL DEFAULT 0, error TEXT
    ) ${clustered};
    INSERT INTO settings (name, value) VALUES ('schedules_version', '0');
    CREATE TABLE backfills (
      id ${key} PRIMARY KEY, dag_id ${key} NOT NULL, from_date DOUBLE PRECISION NOT NULL,
      to_date DOUBLE PRECISION NOT NULL, concurrency INTEGER NOT NULL, params TEXT NOT NULL, total INTEGER NOT NULL,
      dropped INTEGER NOT NULL DEFAULT 0, error TEXT, created_at DOUBLE PRECISION NOT NULL
    ) ${clustered};
    CREATE TABLE backfill_ticks (
      backfill_id ${key} NOT NULL, logical_date DOUBLE PRECISION NOT NULL, interval_start DOUBLE PRECISION NOT NULL,
      PRIMARY KEY (backfill_id, logical_date)
    ) ${clustered};
    CREATE INDEX runs_by_backfill ON runs (backfill_id, logical_date) WHERE backfill_id IS NOT NULL;
    CREATE INDEX runs_unfinished_by_backfill ON runs (backfill_id) WHERE backfill_id IS NOT NULL AND ended_at IS NULL;
  `;
}
