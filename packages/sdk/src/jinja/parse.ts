/**
 * Jinja text to a tree. The library reads one tag at a time, which gives its errors a place and lets us add `raw`.
 * Importing this module loads the library.
 */
import { parse, tokenize } from "@huggingface/jinja";
import { messageOf } from "../errors.js";
import type { Statement } from "./ast.js";

type Token = ReturnType<typeof tokenize>[number];

/** A `{{ }}` or `{% %}` in a template's text. */
export interface Tag {
  offset: number;
  text: string;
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

/** `${#name}` is the shell's, not the start of a comment. */
const OPENING = /\{[{%]|(?<!\$)\{#/g;
const RAW = /\{%[-+]?\s*raw\s*(-?)%\}/y;
const END_RAW = /\{%([-+]?)\s*endraw\s*-?%\}/g;
const BLOCKS = new Set(["if", "for", "macro", "set"]);
const STATEMENTS = new Set([...BLOCKS, "elif", "else", "break", "continue"]);
const LITERAL_HINT = "To keep braces as text, put them between {% raw %} and {% endraw %}.";

/** The index after the tag that opens at `start`. */
function endOfTag(source: string, start: number): number {
  const opening = source.slice(start, start + 2);
  const closing = opening === "{{" ? "}}" : `${opening[1]}}`;
  let quote = "";
  let depth = 0;
  for (let at = start + 2; at < source.length; at++) {
    const char = source[at];
    if (!quote && depth <= 0 && source.startsWith(closing, at)) return at + 2;
    if (opening === "{#") continue;
    if (quote && char === "\\") at++;
    else if (quote) quote = char === quote ? "" : quote;
    else if (char === "'" || char === '"') quote = char;
    else if (char === "{") depth++;
    else if (char === "}") depth--;
  }
  const cause = quote ? `a ${quote} inside it is not closed` : `${closing} is missing`;
  throw new TemplateSyntaxError(`This ${opening} never ends: ${cause}. ${LITERAL_HINT}`, start);
}

/** Cuts a template into text and tags, applying `-` white space control and dropping comments. */
function* split(source: string): Generator<string | Tag> {
  let at = source.startsWith("\uFEFF") ? 1 : 0;
  const textUpTo = (end: number, trimEnd: boolean): string => {
    const text = /^-[%#}]\}$/.test(source.slice(Math.max(0, at - 3), at))
      ? source.slice(at, end).trimStart()
      : source.slice(at, end);
    return trimEnd ? text.trimEnd() : text;
  };
  const find = (pattern: RegExp, from: number): RegExpExecArray | null =>
    Object.assign(pattern, { lastIndex: from }).exec(source);

  for (let opening = find(OPENING, at); opening; opening = find(OPENING, at)) {
    const offset = opening.index;
    yield textUpTo(offset, source[offset + 2] === "-");
    at = endOfTag(source, offset);
    if (find(RAW, offset)) {
      const end = find(END_RAW, at);
      if (!end) throw new TemplateSyntaxError("This {% raw %} has no {% endraw %}.", offset);
      yield textUpTo(end.index, end[1] === "-");
      at = end.index + end[0].length;
    } else if (opening[0] !== "{#") {
      yield { offset, text: source.slice(offset, at) };
    }
  }
  yield textUpTo(source.length, false).replace(/\r?\n$/, "");
}

function unreadable(tag: Tag, error: unknown): TemplateSyntaxError {
  // The library's other errors are about its own tokens.
  const detail = error instanceof SyntaxError && !/token/.test(error.message) ? ` (${messageOf(error)})` : "";
  return new TemplateSyntaxError(`${tag.text} is not valid Jinja${detail}. ${LITERAL_HINT}`, tag.offset);
}

/** Follows the blocks that are open, so that a missing or stray end is reported by name. */
function trackBlocks(open: [string, Tag][], tag: Tag, tokens: Token[]): void {
  if (!tag.text.startsWith("{%")) return;
  const name = tokens[1]?.value ?? "";
  const innermost = open.at(-1)?.[0];
  if (name.startsWith("end")) {
    if (name === `end${innermost}`) return void open.pop();
    const expected = innermost ? `Expected {% end${innermost} %}.` : "No block is open.";
    throw new TemplateSyntaxError(`${tag.text} is out of place. ${expected}`, tag.offset);
  }
  if (!STATEMENTS.has(name)) {
    const message = `{% ${name} %} is not supported. Templates have if, for, set, macro and raw.`;
    throw new TemplateSyntaxError(message, tag.offset);
  }
  const assigns = name === "set" && tokens.some((token) => token.type === "Equals");
  if (BLOCKS.has(name) && !assigns) open.push([name, tag]);
}

/** Parses a template, or throws a `TemplateSyntaxError`. */
export function parseTemplate(source: string): { body: Statement[]; tags: Tag[] } {
  const tokens: Token[] = [];
  const tags: (Tag & { firstToken: number })[] = [];
  const open: [string, Tag][] = [];
  for (const piece of split(source)) {
    if (typeof piece === "string") {
      if (piece) tokens.push({ type: "Text", value: piece.replaceAll("\r\n", "\n") });
      continue;
    }
    let inner: Token[];
    try {
      inner = tokenize(piece.text);
    } catch (error) {
      throw unreadable(piece, error);
    }
    trackBlocks(open, piece, inner);
    tags.push({ ...piece, firstToken: tokens.length });
    for (const token of inner) tokens.push(token);
  }
  const [name, unclosed] = open.at(-1) ?? [];
  if (unclosed) throw new TemplateSyntaxError(`${unclosed.text} has no {% end${name} %}.`, unclosed.offset);

  let lastRead = 0;
  const watched = new Proxy(tokens, {
    get(target, key) {
      if (key !== "length") lastRead = Number(key);
      return Reflect.get(target, key) as unknown;
    },
  });
  try {
    return { body: parse(watched).body as Statement[], tags };
  } catch (error) {
    const tag = tags.findLast(({ firstToken }) => firstToken <= lastRead);
    throw tag ? unreadable(tag, error) : error;
  }
}
