import type { Dialect } from "../database.js";

/** What an instance keeps across its attempts. `../instance-state.ts` explains the columns. */
export function instanceStateTable({ key, clustered }: Dialect): string {
  return `
    CREATE TABLE instance_state (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, kind ${key} NOT NULL, key ${key} NOT NULL,
      value TEXT NOT NULL, cleared INTEGER NOT NULL, PRIMARY KEY (run_id, task_id, map_key, kind, key)
    ) ${clustered};
  `;
}
