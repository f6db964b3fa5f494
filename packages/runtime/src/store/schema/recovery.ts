import type { Dialect } from "../database.js";

/** What outlasts a crash in the middle of a recovery or of a command, and each value that an `xcomBackend` was given. */
export function recoveryTables({ key, serial, clustered }: Dialect): string {
  return `
    CREATE TABLE recovered (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, attempt INTEGER NOT NULL,
      result TEXT NOT NULL, PRIMARY KEY (run_id, task_id, map_key, attempt)
    ) ${clustered};
    CREATE TABLE edit_steps (
      run_id ${key} NOT NULL, seq INTEGER NOT NULL, step TEXT NOT NULL, PRIMARY KEY (run_id, seq)
    ) ${clustered};
    CREATE TABLE backend_values (id ${serial}, run_id ${key} NOT NULL, handle TEXT NOT NULL);
    CREATE INDEX backend_values_by_run ON backend_values (run_id);
    INSERT INTO backend_values (run_id, handle)
      SELECT run_id, value FROM instances WHERE value LIKE '@xcom:%'
      UNION SELECT run_id, value FROM xcoms WHERE value LIKE '@xcom:%'
      UNION SELECT run_id, result FROM runs WHERE result LIKE '@xcom:%';
  `;
}
