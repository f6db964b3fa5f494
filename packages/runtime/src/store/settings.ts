import type { Queries } from "./database.js";

/**
 * `base_url` is the web app's address, with which links start. `current_build` is the hash of the build that new runs use.
 * `offloaded_until` is the `changed_at` up to which runs have moved to the config's `storage`.
 * `wanted_port` is how a new server asks one that drains for its port.
 */
type Setting = "base_url" | "current_build" | "offloaded_until" | "store_id" | "wanted_port";

export const SAVE_SETTING =
  "INSERT INTO settings (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value";

export async function readSetting(db: Queries, name: Setting): Promise<string | undefined> {
  return (await db.get<{ value: string }>("SELECT value FROM settings WHERE name = ?", [name]))?.value;
}

export async function saveSetting(db: Queries, name: Setting, value: string): Promise<void> {
  if ((await readSetting(db, name)) === value) return;
  await db.run(SAVE_SETTING, [name, value]);
}
