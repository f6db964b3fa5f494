/** The manifest as an unpacked build keeps it: a line for each DAG, so that a worker parses only those that it runs. */
import { readFileSync } from "node:fs";
import path from "node:path";
import type { DagManifest, Manifest } from "@taskflow/sdk/manifest";

export const CATALOG_FILE = "manifest.jsonl";

export interface Catalog extends Omit<Manifest, "dags"> {
  /** Whether any task has `cache`. */
  usesCache?: boolean | undefined;
  dag(id: string): DagManifest | undefined;
}

export function catalogText({ dags, ...rest }: Manifest): string {
  const usesCache = dags.some(({ tasks }) => tasks.some(({ fingerprint }) => fingerprint)) || undefined;
  return [{ ...rest, usesCache, ids: dags.map(({ id }) => id) }, ...dags]
    .map((each) => JSON.stringify(each))
    .join("\n");
}

export function readCatalog(folder: string): Catalog {
  const [first, ...lines] = readFileSync(path.join(folder, CATALOG_FILE), "utf8").split("\n");
  const { ids, ...rest } = JSON.parse(first!) as Omit<Manifest, "dags"> & { ids: string[] };
  const byId = new Map(ids.map((id, index) => [id, lines[index]!]));
  return { ...rest, dag: (id) => (byId.has(id) ? (JSON.parse(byId.get(id)!) as DagManifest) : undefined) };
}
