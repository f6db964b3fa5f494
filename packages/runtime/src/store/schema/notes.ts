import type { Dialect } from "../database.js";

/** What people wrote about a run or an instance. `task_id` is empty for a run's own note. */
export function noteTables({ key, clustered }: Dialect): string {
  return `
    CREATE TABLE notes (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, text TEXT NOT NULL,
      author TEXT NOT NULL, updated_at DOUBLE PRECISION NOT NULL, PRIMARY KEY (run_id, task_id, map_key)
    ) ${clustered};`;
}
