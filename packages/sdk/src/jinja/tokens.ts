/** Splits a template into tokens, by the rules of Jinja's default settings. */

export interface Token {
  kind: "text" | "open" | "close" | "name" | "string" | "integer" | "float" | "operator" | "end";
  /** For a string, its decoded content. */
  text: string;
  offset: number;
}

/** A template that cannot be parsed. `offset` is an index into its text. */
export class TemplateSyntaxError extends Error {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message);
  }
}

/** What Python counts as white space, as the inside of a character class. */
export const SPACE = String.raw`\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000`;
export const LITERAL_HINT = "To keep braces as text, put them between {% raw %} and {% endraw %}.";

const IS_SPACE = new RegExp(`[${SPACE}]`);
const SPACES = new RegExp(`[${SPACE}]*`, "y");
const OPENING = /\{([{%#])([-+]?)/g;
const RAW = /\s*raw\s*(-?)%\}/y;
const END_RAW = /\{%([-+]?)\s*endraw\s*([-+]?)%\}/g;
const END_COMMENT = /(-?)#\}/g;
const CLOSING = { "{": /(-?)\}\}/y, "%": /([-+]?)%\}/y };
const IN_TAG: [Token["kind"], RegExp][] = [
  ["float", /(?<!\.)\d+(?:_\d+)*(?:(?:\.\d+(?:_\d+)*)?e[+-]?\d+(?:_\d+)*|\.\d+(?:_\d+)*)/iy],
  ["integer", /0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*/iy],
  ["name", /[\p{ID_Start}_]\p{ID_Continue}*/uy],
  ["string", /'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"/sy],
  ["operator", /\/\/|\*\*|[=!<>]=|[-+/*%~[\](){}<>=.:|,;]/y],
];
const ESCAPES: Record<string, string> = { "\n": "", a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

const withLineFeeds = (text: string): string => text.replaceAll(/\r\n?/g, "\n");

function matchAt(pattern: RegExp, source: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(source);
}

function decodeString(quoted: string, offset: number): string {
  const escape = /\\([0-7]{1,3}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|[^])/g;
  return withLineFeeds(quoted.slice(1, -1)).replaceAll(escape, (whole, code: string) => {
    if (/^[0-7]/.test(code)) return String.fromCodePoint(parseInt(code, 8));
    if (code.length > 1) return String.fromCodePoint(parseInt(code.slice(1), 16));
    if ("xuUN".includes(code) || code > "\x7f") {
      throw new TemplateSyntaxError(`A string cannot hold ${whole} here. For a backslash, write two.`, offset);
    }
    return ESCAPES[code] ?? (`\\'"`.includes(code) ? code : whole);
  });
}

class Tokenizer {
  readonly tokens: Token[] = [];
  private at: number;
  private lastCommentEnd: number | undefined;

  constructor(private readonly source: string) {
    this.at = source.startsWith("\uFEFF") ? 1 : 0;
    for (let opening; (opening = matchAt(OPENING, source, this.at));) {
      const [whole, kind, sign] = opening;
      const inside = opening.index + whole.length;
      if (kind === "#" && source[opening.index - 1] === "$") {
        this.shellLength(opening.index);
        continue;
      }
      this.textUpTo(opening.index, sign);
      const raw = kind === "%" && matchAt(RAW, source, inside);
      if (raw) this.raw(raw, opening.index);
      else if (kind === "#") this.skip(this.find(END_COMMENT, inside, "#}", opening.index));
      else this.tag(kind as "{" | "%", opening.index, inside);
    }
    this.textUpTo(source.length);
    this.tokens.push({ kind: "end", text: "", offset: source.length });
  }

  /** `${#name}` is the shell's. Jinja would refuse it, unless a later `#}` made it a comment. */
  private shellLength(start: number): void {
    if ((this.lastCommentEnd ??= this.source.lastIndexOf("#}")) >= start + 2) {
      throw new TemplateSyntaxError(`Jinja reads \${# as the start of a comment. ${LITERAL_HINT}`, start);
    }
    this.textUpTo(start + 2);
  }

  private textUpTo(end: number, sign?: string): void {
    let last = end;
    if (sign === "-") while (last > this.at && IS_SPACE.test(this.source.charAt(last - 1))) last--;
    const text = withLineFeeds(this.source.slice(this.at, last));
    if (text) this.tokens.push({ kind: "text", text, offset: this.at });
    this.at = end;
  }

  /** Moves past the end of a tag, and past the white space after one that ends with a minus. */
  private skip(closing: RegExpExecArray): void {
    this.at = closing.index + closing[0].length;
    if (closing.at(-1) === "-") this.skipSpace();
  }

  private skipSpace(): void {
    this.at += matchAt(SPACES, this.source, this.at)?.[0].length ?? 0;
  }

  private find(pattern: RegExp, from: number, name: string, start: number): RegExpExecArray {
    const found = matchAt(pattern, this.source, from);
    if (found) return found;
    throw new TemplateSyntaxError(`This tag never ends: ${name} is missing. ${LITERAL_HINT}`, start);
  }

  private raw(opening: RegExpExecArray, start: number): void {
    this.skip(opening);
    const closing = this.find(END_RAW, this.at, "{% endraw %}", start);
    this.textUpTo(closing.index, closing[1]);
    this.skip(closing);
  }

  private tag(kind: "{" | "%", start: number, inside: number): void {
    const end = kind === "{" ? "}}" : "%}";
    this.tokens.push({ kind: "open", text: `{${kind}`, offset: start });
    this.at = inside;
    for (let depth = 0; ;) {
      this.skipSpace();
      const closing = depth <= 0 && matchAt(CLOSING[kind], this.source, this.at);
      if (closing) {
        this.tokens.push({ kind: "close", text: end, offset: this.at });
        return this.skip(closing);
      }
      const token = this.next();
      if (!token) {
        const char = this.source.charAt(this.at);
        const unclosed = `This tag never ends: ${end} is missing${char && `, as a ${char} inside it is not closed`}.`;
        const problem = `'"`.includes(char) ? unclosed : `This tag is not valid Jinja: it has a stray ${char}.`;
        throw new TemplateSyntaxError(`${problem} ${LITERAL_HINT}`, start);
      }
      this.tokens.push(token);
      if (token.kind === "operator") depth += Number("([{".includes(token.text)) - Number(")]}".includes(token.text));
    }
  }

  private next(): Token | undefined {
    const offset = this.at;
    for (const [kind, pattern] of IN_TAG) {
      const text = matchAt(pattern, this.source, offset)?.[0];
      if (text === undefined) continue;
      this.at += text.length;
      return { kind, text: kind === "string" ? decodeString(text, offset) : text, offset };
    }
    return undefined;
  }
}

/** The tokens of a template, ending with one of the kind `end`. As in Jinja, one final line break is dropped. */
export function tokenize(source: string): Token[] {
  return new Tokenizer(source.replace(/(?:\r\n?|\n)$/, "")).tokens;
}
