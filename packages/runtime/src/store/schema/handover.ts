import type { Dialect } from "../database.js";

/** The attempts that outlive their scheduler, the broker's tickets, and the ticks that got no run. */
export function handoverTables({ name, key, clustered }: Dialect): string {
  return `
    CREATE TABLE left_attempts (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, attempt INTEGER NOT NULL,
      job ${key} NOT NULL, place INTEGER NOT NULL, PRIMARY KEY (run_id, task_id, map_key, attempt)
    ) ${clustered};
    CREATE ${name === "postgres" ? "UNLOGGED" : ""} TABLE tickets (
      id ${key} PRIMARY KEY, queue TEXT NOT NULL, ticket TEXT NOT NULL, sent_at DOUBLE PRECISION NOT NULL
    );
    ALTER TABLE schedules ADD COLUMN missed_ticks BIGINT NOT NULL DEFAULT 0;
    ALTER TABLE schedules ADD COLUMN missed_from DOUBLE PRECISION;
    ALTER TABLE schedules ADD COLUMN missed_to DOUBLE PRECISION;
  `;
}
