/** Gives a task process the answers that wiring got when it listed a folder or looked for a file. */
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { type Listing, listFolder } from "@taskflow/sdk/list-folder";
import type { CarriedManifest } from "@taskflow/sdk/manifest";
import { CATALOG_FILE } from "../catalog.js";
import type { CarriedFiles } from "./carried-files.js";
import { changeArguments, pathOf } from "./redirect-reads.js";

/** Call it after `redirectReads`. `buildFolder` is where the build is unpacked. */
export function replayLooks(
  { listings = {}, kinds = {} }: CarriedManifest,
  carried: CarriedFiles,
  root: string,
  buildFolder: string,
): void {
  const byPath = <T>(byName: Record<string, T>): Map<string | undefined, T> =>
    new Map(Object.entries(byName).map(([name, value]) => [path.resolve(root, name), value]));
  const [listed, found] = [byPath(listings), byPath(kinds)];
  const { existsSync, readdirSync } = fs;

  fs.readdirSync = ((folder: string | URL, options?: never) => {
    if (!listed.has(pathOf(folder))) return readdirSync(folder, options);
    const listingOf = (each: string): Listing =>
      listed.get(path.resolve(each)) ??
      readdirSync(each, { withFileTypes: true }).map((entry) => [entry.name, entry.isDirectory() ? "folder" : "file"]);
    return listFolder(folder instanceof URL ? fileURLToPath(folder) : folder, options, listingOf);
  }) as typeof fs.readdirSync;

  // Wiring learns only the kind of what it looks at, so anything of that kind stands in where a machine lacks it.
  const standIns = { folder: buildFolder, file: path.join(buildFolder, CATALOG_FILE) };
  for (const name of ["existsSync", "statSync", "readFileSync", "readdirSync"]) {
    changeArguments(fs, name, (args) => {
      const file = pathOf(args[0]);
      const kind = file && carried.isRewritten(file) ? undefined : found.get(file);
      if (kind === "absent") return args.with(0, path.join(buildFolder, "absent-at-build-time", file!));
      return kind && !name.startsWith("read") && !existsSync(file!) ? args.with(0, standIns[kind]) : args;
    });
  }
}
