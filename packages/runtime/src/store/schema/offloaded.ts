import type { Dialect } from "../database.js";

/** The logs and blobs that are in object storage. `../offloaded.ts` explains the columns. */
export function offloadedTable({ key, clustered }: Dialect): string {
  return `
    CREATE TABLE offloaded (
      name ${key} PRIMARY KEY, run_id ${key} NOT NULL, task_id ${key}, map_key ${key}, attempt INTEGER,
      url TEXT NOT NULL, size DOUBLE PRECISION NOT NULL, hash TEXT NOT NULL, is_local INTEGER NOT NULL
    ) ${clustered};
    CREATE INDEX offloaded_by_run ON offloaded (run_id, task_id);`;
}
