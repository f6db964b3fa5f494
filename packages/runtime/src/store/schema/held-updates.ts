import type { Dialect } from "../database.js";

/** `../rows.ts` explains `HeldUpdateRow` and `RunRow.reopenings`. */
export function heldUpdateTable({ key, clustered }: Dialect): string {
  return `
    ALTER TABLE runs ADD COLUMN reopenings INTEGER;
    CREATE TABLE held_updates (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, PRIMARY KEY (run_id, task_id, map_key)
    ) ${clustered};
  `;
}
