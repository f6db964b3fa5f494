import type { Queries } from "../store/database.js";
import type { AssetEventRow, ExpansionRow, InstanceRow, OutboxRow, RunRow } from "../store/rows.js";

interface RunTables {
  runs: RunRow;
  instances: InstanceRow;
  expansions: ExpansionRow;
  xcoms: Pick<InstanceRow, "task_id" | "map_key" | "value"> & { key: string };
  outbox: OutboxRow;
  asset_events: AssetEventRow & { id: number };
}

/** All that one table holds of a run. This is for the test kit, whose runs fit in memory. */
export function rowsOfRun<Name extends keyof RunTables>(
  db: Queries,
  table: Name,
  runId: string,
): Promise<RunTables[Name][]> {
  return db.all(`SELECT * FROM ${table} WHERE run_id = ?`, [runId]);
}
