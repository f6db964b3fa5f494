import path from "node:path";
import { buildHash, filesHash } from "@taskflow/sdk/build-hash";
import type { Manifest } from "@taskflow/sdk/manifest";
import { nameInBuild } from "@taskflow/sdk/project-file";
import { readText } from "../project-files.js";
import type { BuildFiles } from "../types.js";

/** Completes a manifest for these files, and adds to them a copy of each source file that it names. */
export function assembleManifest(
  root: string,
  { dags, ...parts }: Omit<Manifest, "version" | "hash" | "filesHash" | "files">,
  files: BuildFiles,
): Manifest {
  const declarations = dags.flatMap((dag) => [dag, ...dag.groups, ...dag.tasks]);
  for (const file of new Set(declarations.flatMap(({ source }) => source?.file ?? []))) {
    files.set(nameInBuild("sources", file), readText(path.resolve(root, file)));
  }
  const manifest: Manifest = {
    version: 1,
    hash: "",
    ...parts,
    filesHash: filesHash(files),
    files: [...files.keys()].sort(),
    dags,
  };
  return { ...manifest, hash: buildHash(manifest, files) };
}

/** JSON with a line for each DAG, task and group. Indented, it would be over twice as long, and every run reads it. */
export function manifestText(manifest: Manifest): string {
  // Inside a string the quotes would be escaped.
  return `${JSON.stringify(manifest).replaceAll('{"id":', '\n{"id":')}\n`;
}
