/** Fills the store in memory on which a forecast plays. */
import { type Database, placeholders, type Queries, type SqlValue } from "./database.js";

/** What decides which runs start, and what they may hold. */
const COPIED = {
  pools: "",
  schedules: "",
  former_dags: "",
  backfills: "",
  backfill_ticks: "",
  asset_dates: "ORDER BY logical_date DESC LIMIT 10000",
  asset_events: "ORDER BY id DESC LIMIT 10000",
};

export type Snapshot = [table: string, rows: Record<string, SqlValue>[]][];

export async function readSnapshot(db: Queries): Promise<Snapshot> {
  const snapshot: Snapshot = [];
  for (const [table, rest] of Object.entries(COPIED))
    snapshot.push([table, await db.all(`SELECT * FROM ${table} ${rest}`)]);
  return snapshot;
}

export function writeSnapshot(memory: Database, snapshot: Snapshot): Promise<void> {
  return memory.transaction(async (tx) => {
    for (const [table, rows] of snapshot) {
      const columns = Object.keys(rows[0] ?? {});
      const sql = `INSERT OR REPLACE INTO ${table} (${columns.join()}) VALUES (${placeholders(columns)})`;
      for (const row of rows) tx.send(sql, Object.values(row));
    }
    // Retention may have removed the last events, whose ids this store then gives out again.
    await tx.run(
      "UPDATE schedules SET asset_cursor = min(asset_cursor, (SELECT coalesce(max(id), 0) FROM asset_events))",
    );
  });
}

/** Gives the one build in memory the age of the real one, from which a new asset schedule counts its updates. */
export async function copyBuildTime(memory: Queries, real: Queries, hash: string): Promise<void> {
  const build = await real.get<{ created_at: number }>("SELECT created_at FROM builds WHERE hash = ?", [hash]);
  if (build) await memory.run("UPDATE builds SET created_at = ?", [build.created_at]);
}

export function resizePool(memory: Queries, name: string, slots: number): Promise<number> {
  return memory.run("UPDATE pools SET slots = ? WHERE name = ?", [slots, name]);
}
