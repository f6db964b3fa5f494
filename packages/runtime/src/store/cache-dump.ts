/** Moves the cache from one store in memory to the next, for `runDag`. */
import type { Database, Queries, SqlValue } from "./database.js";

/** Each table that a hit reads, with its key. */
const KEYS = {
  runs: "run_id",
  instances: "run_id task_id map_key",
  xcoms: "run_id task_id map_key key",
  cache_entries: "task code args digest",
};

export type CacheDump = [table: keyof typeof KEYS, rows: Record<string, SqlValue>[]][];

export async function dumpCache(db: Queries): Promise<CacheDump> {
  const dump: CacheDump = [];
  for (const table of Object.keys(KEYS) as (keyof typeof KEYS)[])
    dump.push([table, await db.all(`SELECT * FROM ${table} WHERE run_id IN (SELECT run_id FROM cache_entries)`)]);
  return dump;
}

/** The runs get an empty `dag_id`, so that `dependsOnPast` and `waitFor` do not find them. */
export function restoreCache(db: Database, dump: CacheDump): Promise<void> {
  return db.transaction(async (tx) => {
    for (const [name, rows] of dump.filter(([, all]) => all.length > 0)) {
      const detached = name === "runs" ? rows.map((row) => ({ ...row, dag_id: "", idempotency_key: null })) : rows;
      await tx.upsert({ name, key: KEYS[name].split(" "), columns: Object.keys(rows[0]!) }, detached);
    }
  });
}
