import type { Dialect } from "../database.js";

/** The index of cached results. `../cache.ts` explains the columns. */
export function cacheTables({ key, clustered }: Dialect): string {
  return `
    CREATE TABLE cache_entries (
      task ${key} NOT NULL, code ${key} NOT NULL, args ${key} NOT NULL, digest ${key} NOT NULL,
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, attempt INTEGER NOT NULL,
      started_at DOUBLE PRECISION NOT NULL, pushes INTEGER NOT NULL, reads TEXT NOT NULL,
      PRIMARY KEY (task, code, args, digest)
    );
    CREATE INDEX cache_entries_by_age ON cache_entries (task, code, args, started_at);
    CREATE INDEX cache_entries_by_run ON cache_entries (run_id);
    CREATE TABLE cache_bypasses (run_id ${key} PRIMARY KEY) ${clustered};
  `;
}
