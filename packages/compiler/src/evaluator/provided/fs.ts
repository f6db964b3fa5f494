/** The functions of `node:fs` with which wiring reads the project's files. */
import fs from "node:fs";
import { fileURLToPath } from "node:url";
import { listFolder } from "@taskflow/sdk/list-folder";
import type { Evaluation } from "../evaluation.js";
import { partlyKnown } from "../project/place.js";
import { refuse, Stop, unknownAt } from "../unknown.js";
import { provideFunction, provideModule } from "./provide.js";

export const READ_SYNCHRONOUSLY =
  'Wiring may use readFileSync, readdirSync, existsSync and statSync from "node:fs". Do anything else in a task, and map over the result with .expand().';

export function provideFs(evaluation: Evaluation, specifier: string): unknown {
  const { machine } = evaluation;
  const textOf = (given: unknown): string => {
    if (given instanceof URL) return fileURLToPath(given);
    if (typeof given === "number")
      throw refuse("environment", machine.calls.at(-1)!, "reads a file descriptor", READ_SYNCHRONOUSLY);
    // For anything else that is no path, this throws Node's own error.
    if (typeof given !== "string" && !(given instanceof Uint8Array)) fs.accessSync(given as string);
    return Buffer.from(given as string).toString();
  };
  const enter = (given: unknown, needsContent = true): string =>
    evaluation.project.disk.enter(textOf(given), machine, needsContent);
  const rest = unknownAt(
    "external",
    undefined,
    `comes from "${specifier}", which a build does not run`,
    READ_SYNCHRONOUSLY,
  );
  const kindTests = (isFile: boolean, isDirectory: boolean): object => ({
    isFile: provideFunction(() => isFile),
    isDirectory: provideFunction(() => isDirectory),
  });

  function readFileSync(given: string | URL, options?: BufferEncoding | { encoding?: BufferEncoding }): unknown {
    const file = enter(given);
    const content = evaluation.project.disk.read(file, machine.calls.at(-1)!);
    machine.makeRoomForFile(content.length);
    evaluation.project.filesByText.set(content.toString(), file);
    const encoding = typeof options === "string" ? options : options?.encoding;
    return encoding ? content.toString(encoding) : Buffer.from(content);
  }

  function readdirSync(given: string | URL, options?: unknown): unknown[] {
    const { disk } = evaluation.project;
    return listFolder(textOf(given), options, (folder) => disk.list(enter(folder))).map((entry) => {
      if (typeof entry === "string") return entry;
      const { name, parentPath } = entry;
      const isSymbolicLink = provideFunction(() => entry.isSymbolicLink());
      return { name, parentPath, path: parentPath, isSymbolicLink, ...kindTests(entry.isFile(), entry.isDirectory()) };
    });
  }

  function statSync(given: string | URL, options?: fs.StatSyncOptions): unknown {
    if (options?.throwIfNoEntry === false && given === "") return undefined;
    const file = enter(given, false);
    evaluation.project.disk.kindOf(file);
    const stats = fs.statSync(file, options);
    const differs = unknownAt(
      "environment",
      undefined,
      "differs between copies of a file",
      "Use isFile() or isDirectory().",
    );
    const others = Object.fromEntries(["atime", "mtime", "ctime", "birthtime"].map((name) => [name, differs]));
    return stats && provideModule(stats, { ...others, ...kindTests(stats.isFile(), stats.isDirectory()) }, differs);
  }

  function existsSync(given: unknown): boolean {
    try {
      return evaluation.project.disk.kindOf(enter(given, false)) !== "absent";
    } catch (error) {
      if (error instanceof Stop) throw error;
      return false; // As in Node, whatever is wrong with the path.
    }
  }

  const functions = Object.entries({ readFileSync, readdirSync, existsSync, statSync });
  // The rest of the module stays one unknown value, which code may patch as it likes.
  return partlyKnown(rest, Object.fromEntries(functions.map(([name, fn]) => [name, provideFunction(fn)])));
}
