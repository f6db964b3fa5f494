/**
 * Finds how each value in a bash script is quoted. Values travel as variables, so a mistake here could misquote one
 * but not run it. `evaluated.ts` covers the places where bash runs a variable's content.
 */
import { HOLE } from "../fragment.js";
import { EvaluatedPlaces, type ShellFunction, type Site, type Word } from "./evaluated.js";
import { FunctionTracker } from "./functions.js";

/** A here-document whose delimiter is quoted, so that its body expands nothing. */
export interface LiteralDocument {
  delimiter: [start: number, end: number];
  body: [start: number, end: number];
  /** Where the closing line ends. */
  end: number;
}

interface PendingDocument {
  word: [start: number, end: number];
  stripTabs: boolean;
  /** The words of the command that reads it. */
  reader: Word[];
  owner: ShellFunction | undefined;
}

const WORD_END = /[ \t\n;&|<>()]/;
const REDIRECTION = /\d*(?:<<<|<<-?|[<>]&|&?>>|>\||<>|&?>|<)(?!\()/y;
const ELEMENT_ASSIGNMENT = /\w*\[(?=(?:[^\]\n]|\][^\s;])*?\]\+?=)/y;
const FUNCTION_HEADER =
  /function[ \t]+[^\s;&|<>()'"`$\\\0]+(?:[ \t]*\([ \t]*\))?|[^\s;&|<>()'"`$\\=\0]+[ \t]*\([ \t]*\)/y;
const BEFORE_COMMAND = /^(if|then|elif|else|while|until|do|time|!|\{)$/;

const AFTER_BACKSLASH = "A value cannot follow a backslash outside quotes. Remove the backslash, or double it.";
const BACKTICKS = "A value cannot be quoted inside these backticks. Write $(...) instead.";
const QUOTES_IN_OPERAND = 'A value cannot stand in single quotes inside "${...}". Remove the single quotes.';

/** Reads a script in which `HOLE` stands for each value. */
export class Scanner {
  readonly sites = new Map<number, Site>();
  readonly literalDocuments: LiteralDocument[] = [];
  readonly evaluated = new EvaluatedPlaces();
  private readonly functions = new FunctionTracker();
  private pending: PendingDocument[] = [];
  private at = 0;
  private end: number;
  private inBackticks = false;

  constructor(private readonly source: string) {
    this.end = source.length;
    this.commands(false);
    this.evaluated.followVariables();
  }

  private get char(): string {
    return this.at < this.end ? this.source.charAt(this.at) : "";
  }

  /** Moves past the text or the sticky pattern if it comes next, and returns what it passed. */
  private take(expected: string | RegExp): string {
    const found =
      typeof expected === "string"
        ? this.source.startsWith(expected, this.at) && expected
        : Object.assign(expected, { lastIndex: this.at }).exec(this.source)?.[0];
    if (!found || this.at + found.length > this.end) return "";
    this.at += found.length;
    return found;
  }

  private hole(quoting: Site["quoting"], found: Site[], prefix = ""): void {
    const site: Site = { at: this.at++, quoting, prefix, owner: this.functions.current };
    this.sites.set(site.at, site);
    found.push(site);
  }

  /** Text in which nothing is special. */
  private inert(stop: number, quoting: Site["quoting"], found: Site[]): void {
    while (this.at < stop) {
      if (this.char === HOLE) this.hole(quoting, found);
      else this.at++;
    }
  }

  private next(text: string, from = this.at): number {
    const index = this.source.indexOf(text, from);
    return index < 0 ? this.end : Math.min(index, this.end);
  }

  private within(stop: number, scan: () => void): void {
    const { end } = this;
    this.end = stop;
    scan();
    [this.at, this.end] = [stop, end];
  }

  /** A list of commands, to the end or, if `nested`, to the `)` that closes it. */
  private commands(nested: boolean): void {
    const open: ("(" | "case")[] = [];
    let words: Word[] = [];
    const finish = (): void => {
      this.evaluated.command(words);
      this.functions.endCommand();
      words = [];
    };
    while (this.char) {
      if (this.take(/[ \t]+|\\\n/y) || this.comment()) continue;
      const inTest = words[0]?.text === "[[";
      if (this.take("\n")) {
        if (!inTest) finish();
        this.documents();
      } else if (this.take(/[<>]\(/y)) this.commands(true);
      else if (inTest && this.take(/[&|<>();]/y)) continue;
      else if (this.functionHeader(words)) words = [];
      else if (this.redirection(words) || this.doubleParentheses("((")) continue;
      else if (WORD_END.test(this.char)) {
        const operator = this.take(/[^]/y);
        finish();
        if (operator === ")" && open.length === 0 && nested) return;
        if (operator === "(" || (operator === ")" && open.at(-1) === "(")) this.functions.token(operator, this.at);
        if (operator === "(") open.push("(");
        if (operator === ")" && open.at(-1) !== "case") open.pop();
      } else {
        const word = this.word(this.evaluated.takesAssignment(words));
        if (words.length === 0) this.functions.token(word.text, this.at);
        if (words.length === 0 && word.text === "case") open.push("case");
        if (words.length === 0 && word.text === "esac") open.pop();
        if (words.length > 0 || !BEFORE_COMMAND.test(word.text)) words.push(word);
        if (inTest && word.text === "]]") finish();
      }
    }
    finish();
  }

  /** Moves past `name()` or `function name`, if that is what starts here. */
  private functionHeader(words: readonly Word[]): boolean {
    if (words.length > 0 || !this.take(FUNCTION_HEADER)) return false;
    this.functions.header();
    return true;
  }

  private comment(): boolean {
    if (this.char !== "#") return false;
    this.inert(this.next("\n"), "comment", []);
    return true;
  }

  private redirection(reader: Word[]): boolean {
    const operator = this.take(REDIRECTION).replace(/^\d+/, "");
    if (!operator) return false;
    this.take(/[ \t]+/y);
    const start = this.at;
    const { sites } = this.word(false);
    if (operator === "<<<") this.evaluated.input(reader, sites);
    if (operator !== "<<" && operator !== "<<-") return true;
    for (const site of sites) site.refusal = "A value cannot be a here-document's delimiter.";
    this.pending.push({ word: [start, this.at], stripTabs: operator === "<<-", reader, owner: this.functions.current });
    return true;
  }

  /** The bodies of the here-documents that the last line began. */
  private documents(): void {
    for (const { word, stripTabs, reader, owner } of this.pending.splice(0)) {
      const written = this.source.slice(...word);
      const delimiter = written.replaceAll(/'([^']*)'|"([^"]*)"|\\(.)/g, "$1$2$3");
      const start = this.at;
      let stop = start;
      while (stop < this.end) {
        const line = this.source.slice(stop, this.next("\n", stop));
        if ((stripTabs ? line.replace(/^\t+/, "") : line) === delimiter) break;
        stop = Math.min(stop + line.length + 1, this.end);
      }
      const found: Site[] = [];
      if (written === delimiter) this.within(stop, () => this.expanding("", found));
      else this.inert(stop, "double", found);
      for (const site of found) site.document = written === delimiter ? "expanding" : "literal";
      this.at = this.next("\n", stop);
      this.evaluated.input(reader, found);
      for (let at = start; at < stop; at++) if (this.sites.has(at)) (this.sites.get(at) as Site).owner = owner;
      if (written === delimiter || found.length === 0) continue;
      this.literalDocuments.push({ delimiter: word, body: [start, stop], end: this.at });
      if (this.inBackticks) for (const site of found) site.refusal = BACKTICKS;
    }
  }

  private word(mayAssign: boolean): Word {
    const start = this.at;
    const sites: Site[] = [];
    let elements: Site[] = [];
    const element = mayAssign && this.take(ELEMENT_ASSIGNMENT);
    if (element) this.subscript(element.slice(0, -1));
    while (this.char) {
      if (this.char === "(" && /^\w+\+?=$/.test(this.source.slice(start, this.at))) elements = this.elements();
      else if (WORD_END.test(this.char)) break;
      else this.unquoted(sites, "none");
    }
    const text = this.source.slice(start, this.at);
    // Braces expand before variables do, so only digits written in place can bound a range.
    if (/^[^'"]*\{[\d\0-]+\.\.[\d\0.-]+\}/.test(text)) this.evaluated.range(text, start, this.sites);
    return { text, sites, elements };
  }

  /** The `(...)` of an array assignment. */
  private elements(): Site[] {
    const found: Site[] = [];
    this.at++;
    while (this.char && !this.take(")")) {
      if (this.take(/[ \t\n;&|<>(]/y) || this.comment()) continue;
      for (const site of this.word(true).sites) found.push(site);
    }
    return found;
  }

  /** One character, quoted string or expansion, where quotes are special. */
  private unquoted(found: Site[], quoting: "none" | "operand"): void {
    if (this.take("'")) {
      this.inert(this.next("'"), "single", found);
      this.at++;
    } else if (this.take("$'")) this.ansi(found);
    else if (this.take(/\$?"/y)) this.expanding('"', found);
    else if (this.take(/\\(?=\0)/y)) {
      this.hole(quoting, found);
      (found.at(-1) as Site).refusal = AFTER_BACKSLASH;
    } else this.piece(quoting, found);
  }

  private ansi(found: Site[]): void {
    while (this.char && !this.take("'")) {
      const escaped = this.take("\\");
      if (this.char !== HOLE) this.at++;
      else this.hole("ansi", found, escaped);
    }
  }

  /** Text in double quotes, or with no `closing` a here-document's body. */
  private expanding(closing: string, found: Site[]): void {
    while (this.char && !this.take(closing)) this.piece("double", found);
  }

  /** One character or expansion, where `$`, a backtick and a backslash are special. */
  private piece(quoting: Site["quoting"], found: Site[]): void {
    const prefix = this.take(/[$\\](?=\0)/y);
    if (this.char === HOLE) this.hole(quoting, found, prefix);
    else if (this.take(/\\[^]|\$\$/y) || this.doubleParentheses("$((")) return;
    else if (this.take("$(")) this.commands(true);
    else if (this.take("$[")) this.arithmetic("]");
    else if (this.take("${")) this.parameter(quoting === "double", found);
    else if (this.take("`")) this.backticks();
    else this.at++;
  }

  /** Bash removes one level of backslashes before it reads the command, which would shift the quoting. */
  private backticks(): void {
    const start = this.at;
    const body = this.take(/(?:[^`\\]|\\[^])+/y);
    this.at = start;
    const outer = this.inBackticks;
    this.inBackticks = true;
    this.within(start + body.length, () => this.commands(false));
    this.inBackticks = outer;
    if (/\\[\\$`"]/.test(body)) {
      for (const site of this.sites.values()) if (site.at >= start && site.at < this.at) site.refusal = BACKTICKS;
    }
    this.at++;
  }

  /** `${name...}`, after its opening. */
  private parameter(inQuotes: boolean, found: Site[]): void {
    const name = this.take(/[!#]?[\w\0]+|[!#]?[@*?$!#-]/y);
    for (let at = this.at - name.length; at < this.at; at++) {
      if (this.source[at] !== HOLE) continue;
      this.sites.set(at, { at, quoting: "none", prefix: "", refusal: "A value cannot name a shell variable." });
    }
    if (name.startsWith("!")) this.evaluated.mention(name);
    if (this.take("[")) this.subscript(name);
    if (this.take(/:(?![-=?+])/y)) return this.arithmetic("}");
    const inner: Site[] = [];
    while (this.char && !this.take("}")) this.unquoted(inner, "operand");
    for (const site of inner) {
      if (inQuotes && (site.quoting === "single" || site.quoting === "ansi")) site.refusal = QUOTES_IN_OPERAND;
      found.push(site);
    }
  }

  private subscript(array: string): void {
    if (!this.evaluated.associative.has(array)) return this.arithmetic("]");
    while (this.char && !this.take("]")) this.unquoted([], "operand");
  }

  /** `((` starts arithmetic only if `))` closes it; otherwise it opens two lists of commands. */
  private doubleParentheses(opening: string): boolean {
    const start = this.at;
    if (!this.take(opening)) return false;
    this.arithmetic(")");
    if (this.take(")")) return true;
    this.at = start;
    return false;
  }

  private arithmetic(closing: ")" | "]" | "}"): void {
    const opening = { ")": "(", "]": "[", "}": "{" }[closing];
    const found: Site[] = [];
    for (let depth = 1; this.char && depth > 0;) {
      const name = this.take(/\w+|\$\{\w+\}/y);
      if (name) this.evaluated.mention(name);
      else if (this.take(opening)) depth++;
      else if (this.take(closing)) depth--;
      else this.piece("operand", found);
    }
    this.evaluated.arithmetic(found);
  }
}
