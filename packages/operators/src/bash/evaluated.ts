/**
 * The places where bash evaluates even a quoted variable. Arithmetic and variable names may hold a subscript, and
 * `a[$(command)]` runs the command, so there a value must be a plain integer or name.
 */
import { HOLE } from "../fragment.js";

/** A value's place in a script. */
export interface Site {
  at: number;
  /** `operand` is inside `${name...}`. In `digits` (arithmetic) and `range` (`{1..N}`) the integer is written in place. */
  quoting: "none" | "operand" | "double" | "single" | "ansi" | "comment" | "digits" | "range";
  /** A `$` or a backslash just before it, which is meant as text and so travels with the value. */
  prefix: string;
  /** The kind of here-document whose text it is part of. */
  document?: "expanding" | "literal";
  /** What the value must look like here, and why. */
  rule?: Rule;
  /** Why no value can stand here. */
  refusal?: string;
  /** The innermost function that it is part of. */
  owner?: ShellFunction | undefined;
}

/** A function that a script defines. */
export interface ShellFunction {
  /** Just after the `{` or `(` that opens its body. Absent for a redirection after the body, and any other kind of body. */
  bodyStart?: number;
}

/** A word of a command, with the values that become part of it. */
export interface Word {
  text: string;
  sites: Site[];
  /** The values in `name=(...)`. */
  elements: Site[];
}

interface Rule {
  pattern: RegExp;
  reason: string;
}

export const NUMBER: Rule = {
  pattern: /^-?\d+$/,
  reason: "Bash evaluates this value as arithmetic, so it must be an integer.",
};
const NAME: Rule = {
  pattern: /^\w+$/,
  reason: "Bash reads this value as a variable's name, so it may hold only letters, digits and underscores.",
};
const CODE: Rule = {
  pattern: /^[\w./:@,+%-]+$/,
  reason: `A second shell would read this value as code, and it is not one plain word. Pass it as an argument, as in sh -c 'echo "$1"' sh VALUE, or mark trusted code with bash.raw() or "| raw".`,
};

const ASSIGNMENT = /^(\w+)(?:\[.*?\])?\+?=/s;
const DECLARATION = /^(declare|typeset|local|readonly|export)$/;
const SHELL = /(^|\/)(ba|da|z|k)?sh$/;
const SHARES_FUNCTIONS =
  /\b(export|declare|typeset)( [-+]\w+)* -\w*f|\bset( [-+]?\w+)* (-\w*a|allexport)|^env_parallel |^(set|declare|typeset)$/;
const COMPARISON = /^-(eq|ne|lt|le|gt|ge)$/;

function restrict(sites: readonly Site[] | undefined, rule: Rule): void {
  for (const site of sites ?? []) site.rule ??= rule;
}

/** Collects what a script evaluates while it is scanned. */
export class EvaluatedPlaces {
  /** The variables whose content is evaluated. */
  readonly names = new Set<string>();
  /** The arrays declared so far whose subscripts are text. */
  readonly associative = new Set<string>();
  /** Whether the script may hand a function to another shell, as `export -f` and `declare -f` do. */
  sharesFunctions = false;
  private readonly assignments: { name: string; word: Word }[] = [];
  private readonly inputs: { reader: Word[]; sites: Site[] }[] = [];

  /** Notes the variables that evaluated text names. */
  mention(text: string): void {
    for (const [name] of text.replaceAll(/\$\([^(].*\)|`.*`|\$\{#\w+/gs, "").matchAll(/[a-z_]\w*/gi))
      this.names.add(name);
  }

  arithmetic(sites: readonly Site[]): void {
    for (const site of sites) Object.assign(site, { quoting: "digits", rule: NUMBER });
  }

  /** The bounds of `{1..N}` in the word `text`, which begins at `start`. */
  range(text: string, start: number, sites: ReadonlyMap<number, Site>): void {
    for (const { index, 0: bounds } of text.matchAll(/\{[\d\0-]+\.\.[\d\0.-]+\}/g)) {
      const from = start + index;
      const inside = [...sites.values()].filter(({ at }) => at > from && at < from + bounds.length);
      for (const site of inside) Object.assign(site, { quoting: "range", rule: NUMBER });
    }
  }

  /** Notes values in a here-document or here-string. The command that reads them may not have ended yet. */
  input(reader: Word[], sites: Site[]): void {
    this.inputs.push({ reader, sites });
  }

  /** Whether the word after these may be an assignment. */
  takesAssignment(words: readonly Word[]): boolean {
    const command = words.find(({ text }) => !ASSIGNMENT.test(text));
    return !command || DECLARATION.test(command.text);
  }

  command(words: readonly Word[]): void {
    const start = words.findIndex(({ text }) => !ASSIGNMENT.test(text) && text !== "command" && text !== "builtin");
    for (const word of start < 0 ? words : words.slice(0, start)) this.assignment(word);
    const [command, ...args] = start < 0 ? [] : words.slice(start);
    const name = command?.text.replaceAll(/['"\\]/g, "") ?? "";
    const after = (flag: RegExp): Word[] => args.filter((_arg, index) => flag.test(args[index - 1]?.text ?? ""));

    this.sharesFunctions ||= SHARES_FUNCTIONS.test([name, ...args.map(({ text }) => text)].join(" "));
    if (name === "eval") for (const arg of args) restrict(arg.sites, CODE);
    else if (name === "trap") restrict(args.find(({ text }) => text !== "--")?.sites, CODE);
    else if (name === "let") for (const arg of args) this.number(arg);
    else if (name === "unset") for (const arg of args) restrict(arg.sites, NAME);
    else if (name === "printf" && args[0]?.text === "-v") restrict(args[1]?.sites, NAME);
    else if (name === "for")
      for (const word of args.slice(2)) this.assignments.push({ name: args[0]?.text ?? "", word });
    else if (DECLARATION.test(name)) this.declaration(args);
    else if (name === "read") {
      const optionValues = after(/^-\w*[dinNptu]$/);
      for (const arg of args) if (!optionValues.includes(arg)) restrict(arg.sites, NAME);
    }
    if (name === "[[" || name === "[" || name === "test") for (const arg of after(/^-v$/)) restrict(arg.sites, NAME);
    if (name === "[[") {
      for (const [index, { text }] of args.entries()) {
        if (COMPARISON.test(text)) for (const side of [args[index - 1], args[index + 1]]) if (side) this.number(side);
      }
    }
    const shell = words.findIndex(({ text }) => SHELL.test(text));
    const flag = shell < 0 ? -1 : words.findIndex(({ text }, index) => index > shell && /^-[a-z]*c[a-z]*$/.test(text));
    const onlyOptions = words.slice(shell + 1, flag).every(({ text }) => /^[-+]|^pipefail$/.test(text));
    if (flag >= 0 && onlyOptions) restrict(words[flag + 1]?.sites, CODE);
  }

  /** Once the script is read: a value assigned to a variable that is evaluated is evaluated too. */
  followVariables(): void {
    for (const name of this.names) {
      for (const { word } of this.assignments.filter((assignment) => assignment.name === name)) {
        restrict([...word.sites, ...word.elements], NUMBER);
        for (const [reference] of word.text.matchAll(/(?<=^\w+="?\$\{?)\w+/g)) this.names.add(reference);
      }
    }
    for (const { reader, sites } of this.inputs) {
      const [command, ...args] = reader;
      if (SHELL.test(command?.text ?? "") && args.every(({ text }) => /^-[^c]*$/.test(text))) restrict(sites, CODE);
    }
  }

  private number(word: Word): void {
    restrict(word.sites, NUMBER);
    this.mention(word.text);
  }

  private assignment(word: Word): void {
    this.assignments.push({ name: ASSIGNMENT.exec(word.text)?.[1] ?? "", word });
  }

  private declaration(args: readonly Word[]): void {
    const flags = args.map(({ text }) => (text.startsWith("-") ? text : "")).join("");
    for (const arg of args) {
      const text = arg.text.replace(/^['"]/, "");
      const name = /^[^=]*/.exec(text)?.[0] ?? "";
      restrict(arg.sites.slice(0, name.split(HOLE).length - 1), NAME);
      if (flags.includes("A")) this.associative.add(name);
      if (flags.includes("i")) this.mention(name);
      // With -a or -A bash reads "(...)" in a value as a list to expand, and with -n the value names a variable.
      if (/[aAn]/.test(flags)) restrict(arg.sites, NAME);
      this.assignment({ ...arg, text });
    }
  }
}
