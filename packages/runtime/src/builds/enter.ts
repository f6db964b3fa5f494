import { syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { provideProjectFiles } from "@taskflow/sdk/project-file";
import { CarriedFiles } from "./carried/carried-files.js";
import { redirectPrograms } from "./carried/redirect-programs.js";
import { redirectReads } from "./carried/redirect-reads.js";
import type { Catalog } from "./catalog.js";

/** Makes this process, which is in the project's root, see the project as the build unpacked in `folder` has it. */
export function enterBuild(manifest: Catalog, folder: string): void {
  const root = process.cwd();
  const carried = new CarriedFiles(manifest, root, folder);
  provideProjectFiles((name) => {
    const file = path.resolve(root, name);
    return carried.locate(file) ?? file;
  });
  if (!manifest.carried) return;
  redirectReads(carried);
  redirectPrograms(carried);
  syncBuiltinESMExports();
}
