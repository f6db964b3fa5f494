import type { Dialect } from "../database.js";

/** The logs of a SQLite store that are too short to be worth a file. On PostgreSQL the table stays empty. */
export function shortLogTable({ key, bytes, clustered }: Dialect): string {
  return `CREATE TABLE short_logs (
    run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, attempt INTEGER NOT NULL,
    content ${bytes} NOT NULL, PRIMARY KEY (run_id, task_id, map_key, attempt)
  ) ${clustered};`;
}
