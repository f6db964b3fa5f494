/** The address of the web app, with which every process that shares the store starts its links. */
import type { Queries } from "./database.js";

export async function readBaseUrl(db: Queries): Promise<string | undefined> {
  return (await db.get<{ value: string }>("SELECT value FROM settings WHERE name = 'base_url'"))?.value;
}

export async function saveBaseUrl(db: Queries, url: string): Promise<void> {
  if ((await readBaseUrl(db)) === url) return;
  await db.run(
    "INSERT INTO settings (name, value) VALUES ('base_url', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
    [url],
  );
}
