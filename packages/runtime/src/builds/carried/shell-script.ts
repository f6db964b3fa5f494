/** Points the paths that a shell script spells out at the build's copies. */
import path from "node:path";
import type { CarriedFiles } from "./carried-files.js";

/** A comment, a word with its quoted parts, or an operator. */
const TOKEN = /#.*|(?:[^\s'"\\;&|<>()`]|\\[^]|'[^']*'|"(?:[^"\\]|\\[^])*")+|<<|>[>|&]?|[;&|<()`\n]/g;
const LONGEST_PATH = 4096;
const VARIABLE = /\$\{(\w+)\}/g;
const BEFORE_COMMAND = /^(?:[;&|(`\n{!]|if|then|else|elif|while|until|do)$/;
/** The arguments of these are text, even when they spell a path. */
const PRINTS = new Set(["echo", "printf"]);

/** The copy of the carried file that a program's argument names, alone or as in `--file=sql/a.sql`. */
export function redirectArgument(argument: string, cwd: string, carried: CarriedFiles): string | undefined {
  if (argument.length > LONGEST_PATH) return undefined;
  const [, option = "", file = ""] = /^(--[\w-]+=)?([^]*)$/.exec(argument)!;
  // A bare word is a command or a name, even if a file has it too.
  const copy = /[./]/.test(file) ? carried.copyOf(path.resolve(cwd, file)) : undefined;
  return copy && option + copy;
}

/**
 * The script, which starts in `start`, with each word that names a carried file replaced by the path of its copy.
 * `variables` has the values of those `${name}` in it that are known.
 */
export function redirectScript(
  script: string,
  start: string,
  carried: CarriedFiles,
  variables?: ReadonlyMap<string, string>,
): string {
  /** Unknown from the first `cd` on, as a subshell or a condition may hold it. */
  let cwd: string | undefined = start;
  let command: string | undefined;
  let previous = "";
  let isPastHeredoc = false;

  const redirect = (word: string): string | undefined => {
    const isUnknown = /[$`\\~]/.test(
      word.replaceAll(VARIABLE, (all, name: string) => (variables?.has(name) ? "" : all)),
    );
    if (isPastHeredoc || isUnknown) return undefined;
    const text = word
      .replaceAll(/'([^']*)'|"([^"]*)"/g, "$1$2")
      .replaceAll(VARIABLE, (_, name: string) => variables!.get(name)!);
    if (cwd === undefined && !path.isAbsolute(text)) return undefined;
    const from = cwd ?? start;
    if (previous.startsWith(">")) {
      carried.noteWrite(path.resolve(from, text));
      return undefined;
    }
    if (command === "cd") return quoted(carried.locate(path.resolve(from, text)));
    if (PRINTS.has(command ?? "")) return undefined;
    const [, folder, pattern] = /^([^*?'"]+)\/([^/]*[*?].*)$/.exec(word) ?? [];
    const copy = folder && quoted(carried.locate(path.resolve(from, folder)));
    return copy ? `${copy}/${pattern}` : quoted(redirectArgument(text, from, carried));
  };

  return script.replaceAll(TOKEN, (token) => {
    const replacement = redirect(token);
    isPastHeredoc ||= token === "<<";
    if (command === "cd" || command === "pushd") cwd = undefined;
    command = BEFORE_COMMAND.test(token) ? undefined : (command ?? token);
    previous = token;
    return replacement ?? token;
  });
}

function quoted(text: string | undefined): string | undefined {
  return text && `'${text.replaceAll("'", "'\\''")}'`;
}
