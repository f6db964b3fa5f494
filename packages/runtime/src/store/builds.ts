import type { Build } from "../builds/read.js";
import { saveFormerDags } from "./dag-history.js";
import type { Database, Queries } from "./database.js";
import { saveSetting } from "./settings.js";

/** Stores a build unless it is there already. With `current`, new runs use it from now on. */
export async function saveBuild(db: Database, { manifest, files }: Build, { current = false } = {}): Promise<void> {
  const { hash } = manifest;
  await db.transaction(async (tx) => {
    if (!(await tx.get("SELECT 1 AS found FROM builds WHERE hash = ?", [hash]))) {
      const row = [hash, JSON.stringify(manifest), Date.now()];
      tx.send("INSERT INTO builds (hash, manifest, created_at) VALUES (?, ?, ?)", row);
      for (const [name, content] of files) {
        tx.send("INSERT INTO build_files (hash, path, content) VALUES (?, ?, ?)", [hash, name, content]);
      }
    }
    if (current || manifest.dags.some((dag) => dag.formerly)) await saveFormerDags(tx, manifest, current);
    if (current) await saveSetting(tx, "current_build", hash);
  });
}

export async function readManifestText(db: Queries, hash: string): Promise<string | undefined> {
  return (await db.get<{ manifest: string }>("SELECT manifest FROM builds WHERE hash = ?", [hash]))?.manifest;
}

export async function readBuildFile(db: Queries, hash: string, name: string): Promise<Uint8Array | undefined> {
  const sql = "SELECT content FROM build_files WHERE hash = ? AND path = ?";
  return (await db.get<{ content: Uint8Array }>(sql, [hash, name]))?.content;
}

/** The files that a worker needs, by path: all but `sources/`. */
export async function readWorkerFiles(db: Queries, hash: string): Promise<Map<string, Uint8Array>> {
  const sql = "SELECT path, content FROM build_files WHERE hash = ? AND path NOT LIKE 'sources/%'";
  const rows = await db.all<{ path: string; content: Uint8Array }>(sql, [hash]);
  return new Map(rows.map((row) => [row.path, row.content]));
}
