import fs from "node:fs";
import path from "node:path";
import { COPIES_FOLDER } from "@taskflow/sdk/bundle";
import type { Manifest } from "@taskflow/sdk/manifest";
import { CARRIED_FOLDER, nameInBuild } from "@taskflow/sdk/project-file";
import { codeOf, writeFailure } from "../blobs/disk.js";
import { CATALOG_FILE, catalogText } from "./catalog.js";
import { findPackages, PACKAGE_NAME } from "./packages.js";
import type { Build } from "./read.js";

/** Writes a build to `folder`, which appears whole or not at all. Another process may be doing the same. */
export function unpack({ manifest, files }: Build, folder: string): void {
  const draft = `${folder}.${process.pid}.draft`;
  const executable = new Set(manifest.carried?.executable?.map((name) => nameInBuild(CARRIED_FOLDER, name)));
  try {
    const all = [...files, [CATALOG_FILE, catalogText(manifest)] as const];
    for (const [name, content] of all) {
      const file = path.join(draft, name);
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.writeFileSync(file, content, { mode: executable.has(name) ? 0o777 : 0o666 });
    }
    // Synced after all are written, the files share the file system's commits.
    for (const [name] of all) fs.appendFileSync(path.join(draft, name), "", { flush: true });
    fs.renameSync(draft, folder);
  } catch (error) {
    fs.rmSync(draft, { recursive: true, force: true });
    if (codeOf(error) !== "ENOTEMPTY" && codeOf(error) !== "EEXIST") throw writeFailure("the build", folder, error);
  }
}

/** Lets the bundle in `folder` import its packages, as the build has them or `findPackages` finds them. */
export function linkPackages(manifest: Manifest, folder: string, root: string): void {
  for (const [name, target] of findPackages(manifest, root)) link(target, path.join(folder, "node_modules", name));
  for (const name of manifest.copiedPackages?.filter((each) => PACKAGE_NAME.test(each)) ?? [])
    link(path.join(folder, COPIES_FOLDER, name), path.join(folder, "node_modules", name));
  // A script that travels with the build imports the project's packages, wherever the build is unpacked.
  const [installed, carried] = [path.join(root, "node_modules"), path.join(folder, CARRIED_FOLDER)];
  if (manifest.carried && fs.existsSync(installed)) link(installed, path.join(carried, "node_modules"));
}

function link(target: string, at: string): void {
  const found = fs.lstatSync(at, { throwIfNoEntry: false });
  if (found?.isSymbolicLink() && fs.readlinkSync(at) === target) return;
  // Copying a project can turn a link into a folder.
  if (found?.isDirectory()) fs.rmSync(at, { recursive: true, force: true });
  const draft = `${at}.${process.pid}.draft`;
  fs.mkdirSync(path.dirname(at), { recursive: true });
  fs.rmSync(draft, { force: true });
  fs.symlinkSync(target, draft);
  fs.renameSync(draft, at);
}
