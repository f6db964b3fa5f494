import type { Database } from "../store/database.js";
import type { Build } from "./read.js";

/** Stores a build unless it is there already. With `current`, new runs use it from now on. */
export async function saveBuild(db: Database, { manifest, files }: Build, { current = false } = {}): Promise<void> {
  const { hash } = manifest;
  await db.transaction(async (tx) => {
    if (!(await tx.get("SELECT 1 AS found FROM builds WHERE hash = ?", [hash]))) {
      const row = [hash, JSON.stringify(manifest), Date.now()];
      await tx.run("INSERT INTO builds (hash, manifest, created_at) VALUES (?, ?, ?)", row);
      for (const [name, content] of files) {
        await tx.run("INSERT INTO build_files (hash, path, content) VALUES (?, ?, ?)", [hash, name, content]);
      }
    }
    if (!current) return;
    await tx.run(
      `INSERT INTO settings (name, value) VALUES ('current_build', ?)
       ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE settings.value <> excluded.value`,
      [hash],
    );
  });
}
