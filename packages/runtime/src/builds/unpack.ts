import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { TaskflowError } from "@taskflow/sdk/errors";
import { installationRoot } from "@taskflow/sdk/installation";
import type { Manifest } from "@taskflow/sdk/manifest";
import { CARRIED_FOLDER, nameInBuild } from "@taskflow/sdk/project-file";
import { codeOf, writeFailure } from "../blobs/disk.js";
import { CATALOG_FILE, catalogText } from "./catalog.js";
import type { Build } from "./read.js";

const PACKAGE_NAME = /^(?:@[\w~-][\w.~-]*\/)?[\w~-][\w.~-]*$/;

/** Writes a build to `folder`, which appears whole or not at all. Another process may be doing the same. */
export function unpack({ manifest, files }: Build, folder: string): void {
  const draft = `${folder}.${process.pid}.draft`;
  const executable = new Set(manifest.carried?.executable?.map((name) => nameInBuild(CARRIED_FOLDER, name)));
  try {
    for (const [name, content] of [...files, [CATALOG_FILE, catalogText(manifest)] as const]) {
      const file = path.join(draft, name);
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.writeFileSync(file, content, { flush: true, mode: executable.has(name) ? 0o777 : 0o666 });
    }
    fs.renameSync(draft, folder);
  } catch (error) {
    fs.rmSync(draft, { recursive: true, force: true });
    if (codeOf(error) !== "ENOTEMPTY" && codeOf(error) !== "EEXIST") throw writeFailure("the build", folder, error);
  }
}

/** Lets the bundle in `folder` import its packages: the project's copy or else ours, and always the running Taskflow. */
export function linkPackages({ packages }: Manifest, folder: string, root: string): void {
  for (const name of new Set([...Object.keys(packages), "taskflow-ts"])) {
    const target =
      name === "taskflow-ts" ? installationRoot : (findPackage(name, root) ?? findPackage(name, installationRoot));
    if (target === undefined) {
      throw new TaskflowError(
        "failed",
        `This build imports the package "${name}", which is not installed in ${root}. ` +
          `Install it there: npm install ${name}@${packages[name]}`,
      );
    }
    link(fs.realpathSync.native(target), path.join(folder, "node_modules", name));
  }
}

function findPackage(name: string, from: string): string | undefined {
  if (!PACKAGE_NAME.test(name)) return undefined;
  // A package named like a built-in module has no search paths of its own.
  const folders = createRequire(path.join(from, "package.json")).resolve.paths("any-package") ?? [];
  return folders.map((folder) => path.join(folder, name)).find((folder) => fs.existsSync(folder));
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
