import type { Queries } from "../store/database.js";
import { secretRowsVersion } from "../store/secret-rows.js";
import { COUNT } from "./sql.js";

/**
 * A text that changes when any process changes a Variable, a connection, a pool, a token, a pause, a backfill or a note.
 * A write moves a table's latest time, and a removal its count.
 */
export async function settingsVersion(db: Queries): Promise<string> {
  const stamps = await db.all(
    `SELECT ${COUNT} AS count, max(updated_at) AS latest FROM notes
     UNION ALL SELECT ${COUNT}, max(created_at) FROM tokens
     UNION ALL SELECT CAST(value AS INTEGER), 0 FROM settings WHERE name = 'schedules_version'
     ORDER BY count, latest`,
  );
  return JSON.stringify([
    stamps,
    await secretRowsVersion(db),
    await db.all("SELECT name, slots, description, rate_limit, rate_per FROM pools ORDER BY name"),
  ]);
}
