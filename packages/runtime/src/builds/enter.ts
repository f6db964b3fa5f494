import { syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { provideProjectFiles } from "@taskflow/sdk/project-file";
import { relocateTo } from "@taskflow/sdk/stand-in-root";
import { CarriedFiles } from "./carried/carried-files.js";
import { redirectPrograms } from "./carried/redirect-programs.js";
import { redirectReads } from "./carried/redirect-reads.js";
import { replayLooks } from "./carried/replay-looks.js";
import { redirectScript } from "./carried/shell-script.js";
import { type Catalog, readCatalog } from "./catalog.js";

/** Makes this process, which is in the project's root, see the project as the build unpacked in `folder` has it, and gives that build. */
export function enterBuild(folder: string): Catalog {
  const manifest = readCatalog(folder);
  const root = process.cwd();
  for (const [name, value] of Object.entries(manifest.config.buildEnv ?? {})) {
    if (value === null) delete process.env[name];
    else process.env[name] = value;
  }
  relocateTo(root);
  // Otherwise the bundle would ask for the folder as it loads, and `cache` would count that for every task.
  Reflect.set(globalThis, Symbol.for("taskflow.root"), root);
  const carried = new CarriedFiles(manifest, root, folder);
  provideProjectFiles({
    locate: (name) => carried.locate(path.resolve(root, name)) ?? path.resolve(root, name),
    inScript: (script, cwd, variables) => (manifest.carried ? redirectScript(script, cwd, carried, variables) : script),
  });
  if (!manifest.carried) return manifest;
  redirectReads(carried);
  replayLooks(manifest.carried, carried, root, folder);
  redirectPrograms(carried);
  syncBuiltinESMExports();
  return manifest;
}
