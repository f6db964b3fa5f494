/**
 * What `import ... from "ts-morph"` means in the built package (see scripts/build.mjs). It is 14 MB of CommonJS, and
 * loading it is the largest cost of a small build. `import` would scan it all for exports before running it, and Node 20
 * keeps no compiled code between processes; this does without the first and supplies the second.
 */
import fs from "node:fs";
import { createRequire, Module } from "node:module";
import path from "node:path";
import { Script } from "node:vm";
import { installationRoot } from "@taskflow/sdk/installation";
import { readKeptCode, writeKeptCode } from "@taskflow/sdk/kept-code";
import type * as TsMorph from "ts-morph";

const CACHE_FOLDER = path.join(installationRoot, "node_modules/.cache/taskflow");

/** Puts a CommonJS file in `require.cache`, compiled from V8's cached code where there is some. */
function preload(file: string): void {
  const require = createRequire(file);
  if (require.cache[file]) return;
  const { size, mtimeMs } = fs.statSync(file);
  const cacheFile = path.join(
    CACHE_FOLDER,
    [path.basename(file), size, mtimeMs, process.version, process.arch].join("-"),
  );
  const cachedData = readKeptCode(cacheFile);
  const script = new Script(Module.wrap(fs.readFileSync(file, "utf8")), { filename: file, cachedData });
  const module = Object.assign(new Module(file), { filename: file, loaded: true });
  script.runInThisContext()(module.exports, require, module, file, path.dirname(file));
  require.cache[file] = module;
  // By then the functions that a build calls have been compiled too.
  if (!cachedData || script.cachedDataRejected) process.once("exit", () => writeKeptCode(cacheFile, script));
}

const require = createRequire(import.meta.url);
const entry = require.resolve("ts-morph");
const common = createRequire(entry).resolve("@ts-morph/common");
for (const file of [createRequire(common).resolve("./typescript"), common, entry]) preload(file);

export const { Project, ts } = require(entry) as typeof TsMorph;
