import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { withProjectFiles } from "@taskflow/sdk/project-file";
import { withoutEscapes } from "../escape.js";
import { cannotBind, HOLE, markHoles, valueText, type Fragment, type Hole, type Replacement } from "../fragment.js";
import { encodeMasked } from "../masking.js";
import { NUMBER, type Site } from "./evaluated.js";
import { Scanner } from "./scanner.js";

/** A script that refers to its values as variables. */
export interface BoundScript {
  script: string;
  /** Shell code that sets those variables. */
  assignments: string;
  /** The script with its values in place, for people to read. */
  shown: string;
}

const DELIMITER = "TASKFLOW_END_OF_DOCUMENT";
const OUTSIDE_BRACES =
  "Another shell may run this function, and would not get a value here. Put all of the function inside { ... }.";
const SPELLS_CODE =
  'This would be one word, where Airflow reads shell code. Write the option or the quotes outside the braces, or add "| raw". For one word, put quotes around the braces.';

/** Nothing is special in single quotes but the quote itself. `set -x` and many programs print a value this way too. */
const quote = (text: string): string => `'${encodeMasked(text, (plain) => plain.replaceAll("'", `'\\''`))}'`;

/** Whether the shell would read `to` as `from`, if it were pasted in this place. */
function isEscapeAt({ quoting, document }: Site, { from, to }: Replacement): boolean {
  if (quoting === "single") return from === "'" && (to === `'\\''` || to === `'"'"'`);
  if (to !== `\\${from}` || from.length > 1 || document === "literal") return false;
  if (quoting === "double") return (document ? /[$`\\]/ : /[$`\\"]/).test(from);
  // These characters need no escape in the shell, so theirs is meant for a program such as `grep` or `sed`.
  return quoting === "ansi" ? /['"\\]/.test(from) : quoting === "none" && !/[\w./:,=+%@^-]/.test(from);
}

/** Whether a template builds an option with its argument, or a word with its quotes, from a string literal. */
function spellsCode({ value, hints }: Hole): boolean {
  if (typeof value !== "string" || !hints) return false;
  const start = /^ *--?\w[\w-]* |^(['"])(?=.*\1$)/s.exec(value)?.[0];
  return start !== undefined && hints.literals.some((literal) => literal.startsWith(start));
}

/** The words that a value stands for: a list's items outside quotes, and otherwise one. */
function wordsOf(hole: Hole, site: Site): string[] {
  const { value } = hole;
  const { quoting, prefix } = site;
  if (!Array.isArray(value) && !(value instanceof Set)) {
    return [prefix + withoutEscapes(hole, (replacement) => isEscapeAt(site, replacement))];
  }
  const words = [...value].flat(Infinity).map(valueText);
  if (quoting === "none" && !prefix) return words;
  return [prefix + (hole.fromTemplate ? hole.text() : words.join(" "))];
}

function checkedWords(source: string, hole: Hole, site: Site): string[] {
  if (site.refusal) throw cannotBind(source, site.at, site.refusal);
  if (site.quoting === "none" && spellsCode(hole)) throw cannotBind(source, site.at, SPELLS_CODE);
  let words: string[];
  try {
    words = wordsOf(hole, site);
  } catch (error) {
    throw cannotBind(source, site.at, messageOf(error));
  }
  const { rule } = site;
  if (rule && !words.every((word) => rule.pattern.test(word))) throw cannotBind(source, site.at, rule.reason);
  if (words.some((word) => word.includes(HOLE))) {
    throw cannotBind(source, site.at, "A shell cannot hold a NUL character. Pass such data in a file.");
  }
  return words;
}

/** What is written in a value's place. In a function, which another shell might run, a lost value is an error. */
function reference({ quoting, owner }: Site, variable: string, words: readonly string[]): string {
  const required = owner ? "?this value did not reach the shell that runs its function" : "";
  const name = variable + required;
  if (quoting === "double") return `\${${name}}`;
  if (quoting === "single") return `'"\${${name}}"'`;
  if (quoting === "ansi") return `'"\${${name}}"$'`;
  if (quoting === "range") return words.join("");
  if (quoting !== "digits") {
    if (words.length === 0) return `\${${variable}+"\${${variable}[@]}"}`;
    return words.length === 1 ? `"\${${name}}"` : `"\${${variable}[@]${required}}"`;
  }
  // Bash would read 010 as octal, and a-(-1) without its parentheses as a decrement.
  const number = BigInt(words.join(""));
  return number < 0 ? `(${number})` : String(number);
}

/** Like `quote`, but with nothing that could be code if the scanner has mistaken the place for it. */
function inertQuote(text: string): string {
  const hex = (char: string): string => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`;
  return `$'${encodeMasked(text, (plain) => plain.replaceAll(/[^\w\u0080-\uffff]/g, hex))}'`;
}

function assignment(name: string, words: readonly string[], write: (word: string) => string): string {
  return `${name}=${words.length === 1 ? write(words.join("")) : `(${words.map(write).join(" ")})`}`;
}

/** Sets variables at the start of a function's body, and then restores `$?`, which `local` resets. */
function locals(assignments: readonly string[]): string {
  return ` local __taskflow_status=$? ${assignments.join(" ")}; [[ $__taskflow_status = 0 ]] || (exit $__taskflow_status) && :; `;
}

/** Turns a command's values into variables, or throws for one, there or in `env`, that cannot stay text where it stands. */
export function bindScript(fragment: Fragment, env: NodeJS.ProcessEnv, cwd = "."): BoundScript {
  const { source, holes } = markHoles(fragment);
  const { sites, literalDocuments, evaluated } = new Scanner(source);
  for (const [name, value] of Object.entries(env)) {
    if (!value || !evaluated.names.has(name) || NUMBER.pattern.test(value)) continue;
    throw new TaskflowError("invalid", `env.${name}: ${NUMBER.reason}`);
  }
  const script = source.split("");
  const shown = source.split("");

  // A literal here-document becomes one that expands, with all but the values escaped.
  for (const { delimiter, body, end } of literalDocuments) {
    for (let at = body[0]; at < body[1]; at++) if ("\\$`".includes(source.charAt(at))) script[at] = `\\${script[at]}`;
    script.fill("", ...delimiter).fill("", body[1], end)[delimiter[0]] = DELIMITER;
    script[body[1]] = DELIMITER + (body[1] === end ? source.charAt(end) : "");
  }

  const assignments: string[] = [];
  const singleWords = new Map<string, string>();
  /** What each function sets for itself, by the start of its body, so that its values go wherever its text does. */
  const carried = new Map<number, string[]>();
  for (const [at, hole] of holes) {
    const site = sites.get(at);
    if (!site) throw cannotBind(source, at, "The quoting around this value is not understood. Pass it in `env`.");
    script[at] = shown[at] = "";
    if (site.quoting === "comment") continue;
    const words = checkedWords(source, hole, site);
    const name = `__taskflow_${assignments.length}`;
    assignments.push(assignment(name, words, quote));
    if (words.length === 1) singleWords.set(name, words[0]!);
    if (site.owner && evaluated.sharesFunctions) {
      const { bodyStart } = site.owner;
      if (bodyStart === undefined) throw cannotBind(source, at, OUTSIDE_BRACES);
      carried.set(bodyStart, [...(carried.get(bodyStart) ?? []), assignment(name, words, inertQuote)]);
    }
    script[at] = reference(site, name, words);
    shown[at] = words
      .map((word) => (site.quoting !== "none" || /^[\w./:=@,+-]+$/.test(word) ? word : `'${word}'`))
      .join(" ");
    if (site.prefix) script[at - 1] = shown[at - 1] = "";
  }
  for (const [bodyStart, own] of carried) script[bodyStart - 1] += locals(own);
  const code = withProjectFiles(script.join(""), cwd, singleWords);
  if (carried.size === 0) return { script: code, assignments: assignments.join("\n"), shown: shown.join("") };
  // The script now holds values, so it travels as they do and not as an argument, which `ps` would show.
  assignments.push(`__taskflow_script=${quote(code)}`);
  return { script: 'eval "$__taskflow_script"', assignments: assignments.join("\n"), shown: shown.join("") };
}
