/**
 * Loads a large CommonJS file of `dist/` with the code that V8 compiled for it in an earlier process. Node's own cache
 * needs version 22, and does not cover a program's first file. The code is kept in the package, which is as trusted as
 * the file itself.
 */
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { cachedDataVersionTag } from "node:v8";
import { Script } from "node:vm";
import { crc32 } from "node:zlib";
import { installationRoot } from "@taskflow/sdk/installation";
import { readKeptCode, writeKeptCode } from "@taskflow/sdk/kept-code";

export interface Loaded<Exports> {
  exports: Exports;
  /** Keeps all that V8 has compiled so far for later processes, unless this one was loaded from such code. */
  keepCode(this: void): void;
}

/** The file must use `importFile` in place of `import()`, which kept code cannot call. */
export function loadCompiled<Exports>(name: string): Loaded<Exports> {
  const filename = path.join(installationRoot, "dist", name);
  const { mtimeMs, uid } = fs.statSync(filename);
  // V8 compares only the length of the source, so the name has the file's time. It has its place too, since kept code
  // goes on naming the old one in stack traces after the project is moved.
  const version = `${mtimeMs}-${crc32(filename)}-${cachedDataVersionTag()}`;
  const kept = path.join(installationRoot, "dist/compiled", `${name}-${version}`);
  const cachedData = readKeptCode(kept);
  const source = `(function (module, require, __filename) {${fs.readFileSync(filename, "utf8")}\n})`;
  const script = new Script(source, { filename, cachedData });
  const module = { exports: {} as Exports };
  (script.runInThisContext() as (...args: unknown[]) => void)(module, createRequire(filename), filename);
  const keepCode = (): void => {
    // The package's owner could not remove a folder that root has made.
    if (script.cachedDataRejected !== false && uid === process.getuid?.()) writeKeptCode(kept, script);
  };
  return { exports: module.exports, keepCode };
}
