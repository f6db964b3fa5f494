/** Cuts SQL into tokens, by each database's own rules for quoting. `HOLE` may stand inside any of them. */
import { TaskflowError } from "@taskflow/sdk/errors";

export type Dialect = "postgres" | "sqlite";

/** `string` is `'...'` and `escaped` is `E'...'`. `prefixed` is `X'...'`, `B'...'` or `U&'...'`. */
export type TokenKind =
  | "space"
  | "comment"
  | "word"
  | "name"
  | "string"
  | "escaped"
  | "dollar"
  | "prefixed"
  | "placeholder"
  | "symbol";

export interface Token {
  kind: TokenKind;
  text: string;
  at: number;
}

const WORD: [TokenKind, RegExp] = ["word", /[\w\0\u0080-\uffff][\w$\0\u0080-\uffff]*/y];
const SHARED: [TokenKind, RegExp][] = [
  ["space", /[ \t\r\n\f\v]+/y],
  ["string", /'[^']*(?:''[^']*)*'/y],
  ["name", /"[^"]*(?:""[^"]*)*"/y],
];

const RULES: Record<Dialect, [TokenKind, RegExp][]> = {
  postgres: [
    ...SHARED,
    ["comment", /--[^\r\n]*/y],
    ["escaped", /e'[^'\\]*(?:(?:''|\\[^])[^'\\]*)*'/iy],
    ["prefixed", /(?:[bx]|u&)'[^']*(?:''[^']*)*'|u&"[^"]*(?:""[^"]*)*"/iy],
    ["string", /n'[^']*(?:''[^']*)*'/iy],
    ["dollar", /(\$(?:[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$)[^]*?\1/y],
    ["placeholder", /\$\d+/y],
    WORD,
  ],
  sqlite: [
    ...SHARED,
    ["comment", /--[^\n]*|\/\*[^]*?(?:\*\/|$)/y],
    ["name", /`[^`]*(?:``[^`]*)*`|\[[^\]]*\]/y],
    ["prefixed", /x'[^']*'/iy],
    ["placeholder", /\?\d*|[:@$]\w+/y],
    WORD,
  ],
};

/** PostgreSQL's comments nest. */
function nestedComment(source: string, at: number): string {
  const marks = Object.assign(/\/\*|\*\//g, { lastIndex: at });
  let depth = 0;
  for (let mark = marks.exec(source); mark; mark = marks.exec(source)) {
    depth += mark[0] === "/*" ? 1 : -1;
    if (depth === 0) return source.slice(at, marks.lastIndex);
  }
  throw unclosed(source, at, "/*");
}

function unclosed(source: string, at: number, opening: string): TaskflowError {
  const line = source.slice(0, at).split("\n").length;
  return new TaskflowError("invalid", `The ${opening} on line ${line} of the query is never closed.`);
}

function tokenAt(source: string, at: number, dialect: Dialect): Token {
  for (const [kind, pattern] of RULES[dialect]) {
    pattern.lastIndex = at;
    if (pattern.test(source)) return { kind, at, text: source.slice(at, pattern.lastIndex) };
  }
  if (source.startsWith("/*", at)) return { kind: "comment", at, text: nestedComment(source, at) };
  const opening = /^(['"]|\$\w*\$)/.exec(source.slice(at, at + 64))?.[0];
  if (opening) throw unclosed(source, at, opening);
  return { kind: "symbol", at, text: source.charAt(at) };
}

/** Whether a token means anything to the database. */
export const isCode = ({ kind }: Token): boolean => kind !== "space" && kind !== "comment";

/** A trigger's or function's `BEGIN ... END` holds semicolons of its own. */
const HAS_BODY = /^CREATE (OR REPLACE |TEMP |TEMPORARY )?(TRIGGER|FUNCTION|PROCEDURE)\b/;

/** The first words of a statement, in capitals. */
export function leadingWords(tokens: readonly Token[]): string {
  const words: string[] = [];
  for (const token of tokens) if (isCode(token) && words.push(token.text.toUpperCase()) === 5) break;
  return words.join(" ");
}

/** The tokens of each statement, without the semicolons between them. */
export function splitStatements(source: string, dialect: Dialect): Token[][] {
  const statements: Token[][] = [];
  let tokens: Token[] = [];
  let depth = 0;
  for (let at = 0; at < source.length;) {
    const token = tokenAt(source, at, dialect);
    at += token.text.length;
    if (token.text === ";" && depth <= 0) {
      statements.push(tokens);
      [tokens, depth] = [[], 0];
      continue;
    }
    if (token.text === "(") depth++;
    else if (token.text === ")") depth--;
    else if (
      /^(begin|case|end)$/i.test(token.text) &&
      tokens.at(-1)?.text !== "." &&
      HAS_BODY.test(leadingWords(tokens))
    ) {
      depth += /^end$/i.test(token.text) ? -1 : 1;
    }
    tokens.push(token);
  }
  return [...statements, tokens].filter((statement) => statement.some(isCode));
}
