/** Gives the programs that a task starts the build's copies: as the program, as an argument, or as the working folder. */
import childProcess from "node:child_process";
import path from "node:path";
import { VERBATIM } from "@taskflow/sdk/project-file";
import type { CarriedFiles } from "./carried-files.js";
import { changeArguments, pathOf } from "./redirect-reads.js";
import { redirectArgument, redirectScript } from "./shell-script.js";

const SHELL = /(?:^|\/)(?:ba|da|z)?sh$/;

interface Options {
  cwd?: unknown;
  shell?: unknown;
}

/** The redirected program with its arguments, and the options to start it with. */
function redirect<T extends Options>(words: string[], options: T, carried: CarriedFiles): [string[], T] {
  const cwd = pathOf(options.cwd) ?? process.cwd();
  const isShell = SHELL.test(words[0] ?? "");
  const redirected = words.map((word, index) => {
    if (options.shell || (isShell && /^-[a-z]*c$/.test(words[index - 1] ?? "")))
      return redirectScript(word, cwd, carried);
    // A program with no slash in its name is looked up in PATH.
    return index === 0 && !word.includes(path.sep) ? word : (redirectArgument(word, cwd, carried) ?? word);
  });
  return [redirected, { ...options, cwd: carried.locate(cwd) ?? options.cwd }];
}

export function redirectPrograms(carried: CarriedFiles): void {
  // Every asynchronous way to start a program ends here, with the shell's command line already made.
  changeArguments(childProcess.ChildProcess.prototype, "spawn", ([given]) => {
    if (VERBATIM in (given as object)) return [given];
    const { file, args, ...others } = given as Options & { file: string; args: string[] };
    const [[program, ...rest], options] = redirect(
      [file, ...args.slice(1)].map(String),
      { ...others, shell: false },
      carried,
    );
    return [{ ...options, file: program, args: [args[0] === file ? program : args[0], ...rest] }];
  });
  for (const name of ["spawnSync", "execFileSync"]) {
    changeArguments(childProcess, name, ([file, ...more]) => {
      const args = more.find((each) => Array.isArray(each)) ?? [];
      const given = (more.find((each) => each && !Array.isArray(each)) ?? {}) as Options;
      const [[program, ...rest], options] = redirect([file, ...args].map(String), given, carried);
      return [program, rest, options];
    });
  }
  changeArguments(childProcess, "execSync", ([command, given]) => {
    const [[, , script], options] = redirect(["sh", "-c", String(command)], (given ?? {}) as Options, carried);
    return [script, options];
  });
}
