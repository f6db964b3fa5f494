import type { Dialect } from "../database.js";

/**
 * What instances read outside the wiring: by `xcom.pull`, and from other runs. An earlier node that took something from
 * another run counts as having taken all of it. A rerun also keeps whether it left a run stale.
 */
export function readerTables({ key, clustered }: Dialect): string {
  const sameNode = "run_id = run_links.run_id AND task_id = run_links.task_id AND map_key = run_links.map_key";
  return `
    CREATE TABLE pulls (
      run_id ${key} NOT NULL, task_id ${key} NOT NULL, map_key ${key} NOT NULL, source_id ${key} NOT NULL,
      source_key ${key} NOT NULL, PRIMARY KEY (run_id, task_id, map_key, source_id, source_key)
    ) ${clustered};
    ALTER TABLE run_links ADD COLUMN taken TEXT;
    ALTER TABLE run_links ADD COLUMN outdated TEXT;
    CREATE INDEX run_links_to_spread ON run_links (run_id) WHERE outdated <> 'spread';
    UPDATE run_links SET taken = ''
      WHERE other_run_id = (SELECT max(other_run_id) FROM run_links newest WHERE ${sameNode})
      AND EXISTS (
        SELECT 1 FROM instances WHERE ${sameNode} AND state = 'success' AND reason IS NULL
          AND (run_links.kind = 'awaited' OR value LIKE '%"result"%' OR value LIKE '@%'));
    ALTER TABLE rerun_runs ADD COLUMN stale INTEGER;`;
}
