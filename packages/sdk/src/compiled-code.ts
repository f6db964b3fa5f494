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
import { installationRoot } from "@taskflow/sdk/installation";

export interface Loaded<Exports> {
  exports: Exports;
  /** Keeps all that V8 has compiled so far for later processes, unless this one was loaded from such code. */
  keepCode(this: void): void;
}

/** The file must use `importFile` in place of `import()`, which kept code cannot call. */
export function loadCompiled<Exports>(name: string): Loaded<Exports> {
  const filename = path.join(installationRoot, "dist", name);
  const { mtimeMs, uid } = fs.statSync(filename);
  // V8 compares only the length of the source, so the name has the file's time.
  const kept = path.join(installationRoot, "dist/compiled", `${name}-${mtimeMs}-${cachedDataVersionTag()}`);
  const cachedData = fs.existsSync(kept) ? fs.readFileSync(kept) : undefined;
  const source = `(function (module, require, __filename) {${fs.readFileSync(filename, "utf8")}\n})`;
  const script = new Script(source, { filename, cachedData });
  const module = { exports: {} as Exports };
  (script.runInThisContext() as (...args: unknown[]) => void)(module, createRequire(filename), filename);
  const keepCode = (): void => {
    // The package's owner could not remove a folder that root has made.
    if (script.cachedDataRejected !== false && uid === process.getuid?.()) keep(script, kept);
  };
  return { exports: module.exports, keepCode };
}

function keep(script: Script, file: string): void {
  const draft = `${file}.${process.pid}`;
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    // A read-only package fails here, before the code is serialised.
    fs.writeFileSync(draft, "", { flag: "wx" });
    fs.writeFileSync(draft, script.createCachedData(), { flush: true });
    fs.renameSync(draft, file);
  } catch {
    // The next process compiles the file again.
  }
}
