import type { Dialect } from "../database.js";

/** Pools' rates, and the items of groups that have `maxActive` or `retries`. `../rows.ts` explains the columns. */
export function limitTables({ key, clustered }: Dialect): string {
  const item = `run_id ${key} NOT NULL, group_id ${key} NOT NULL, map_key ${key} NOT NULL`;
  return `
    ALTER TABLE pools ADD COLUMN rate_limit INTEGER;
    ALTER TABLE pools ADD COLUMN rate_per DOUBLE PRECISION;
    CREATE TABLE starts (
      resource ${key} NOT NULL, started_by DOUBLE PRECISION NOT NULL, owner ${key} NOT NULL, attempts INTEGER NOT NULL,
      PRIMARY KEY (resource, started_by, owner)
    ) ${clustered};
    CREATE TABLE group_places (${item}, PRIMARY KEY (run_id, group_id, map_key)) ${clustered};
    CREATE TABLE group_retries (${item}, spent INTEGER NOT NULL, PRIMARY KEY (run_id, group_id, map_key)) ${clustered};
  `;
}
