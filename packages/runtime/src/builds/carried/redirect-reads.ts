/** Makes `node:fs` read the build's copy of a carried file. Writes go to the path that they name, and are noted. */
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import type { CarriedFiles } from "./carried-files.js";

/** The functions whose first argument is a path that they only read. `createReadStream` calls `open`. */
const READS = /^(?:readFile|readdir|opendir|exists|access|l?stat|copyFile|cp|openAsBlob|open)(?:Sync)?$/;
/** The other functions that change a file, with the places of the arguments that name it. */
const WRITES = {
  writeFile: [0],
  appendFile: [0],
  truncate: [0],
  unlink: [0],
  rm: [0],
  rename: [0, 1],
  copyFile: [1],
  cp: [1],
};

/** The absolute path that an argument of an `fs` function names, unless it is a descriptor. */
export function pathOf(argument: unknown): string | undefined {
  if (argument instanceof URL) return argument.protocol === "file:" ? path.resolve(fileURLToPath(argument)) : undefined;
  return typeof argument === "string" && argument !== "" ? path.resolve(argument) : undefined;
}

/** Replaces a function with one that first passes its arguments through `change`. */
export function changeArguments(holder: object, name: string, change: (args: unknown[]) => unknown[]): void {
  const original = Reflect.get(holder, name) as Function;
  const apply = (_: Function, self: unknown, args: unknown[]): unknown => Reflect.apply(original, self, change(args));
  Reflect.set(holder, name, new Proxy(original, { apply }));
}

export function redirectReads(carried: CarriedFiles): void {
  const redirect = (args: unknown[], index: number): unknown[] => {
    const file = pathOf(args[index]);
    const copy = file && carried.locate(file);
    return copy ? args.with(index, copy) : args;
  };
  const noteWrites = (args: unknown[], indexes: number[]): unknown[] => {
    for (const file of indexes.flatMap((index) => pathOf(args[index]) ?? [])) carried.noteWrite(file);
    return args;
  };
  for (const holder of [fs, fs.promises]) {
    for (const [verb, indexes] of Object.entries(WRITES)) {
      for (const name of [verb, `${verb}Sync`].filter((each) => each in holder))
        changeArguments(holder, name, (args) => noteWrites(args, indexes));
    }
    for (const name of Object.keys(holder).filter((each) => READS.test(each))) {
      const isOpen = name === "open" || name === "openSync";
      changeArguments(holder, name, (args) =>
        isOpen && opensToWrite(args[1]) ? noteWrites(args, [0]) : redirect(args, 0),
      );
    }
  }
  changeArguments(process, "dlopen", (args) => redirect(args, 1));
}

function opensToWrite(flags: unknown): boolean {
  if (typeof flags === "number") return (flags & (fs.constants.O_WRONLY | fs.constants.O_RDWR)) !== 0;
  return typeof flags === "string" && /[wa+]/.test(flags);
}
