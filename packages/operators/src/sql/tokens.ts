/** Cuts SQL into tokens, by each database's own rules for quoting. `HOLE` may stand inside any of them. */
import { TaskflowError } from "@taskflow/sdk/errors";

/**
 * `string` is `'...'`, and `escaped` is a string in which a backslash escapes, such as `E'...'`. `sealed` is a token
 * that cannot take a value, such as `X'...'`.
 */
export type TokenKind =
  | "space"
  | "comment"
  | "word"
  | "name"
  | "string"
  | "escaped"
  | "dollar"
  | "sealed"
  | "placeholder"
  | "symbol";

export interface Token {
  kind: TokenKind;
  text: string;
  at: number;
}

/** A kind of token, and the sticky pattern that matches one. */
export type TokenRule = [TokenKind, RegExp];

export const SPACE: TokenRule = ["space", /[ \t\r\n\f\v]+/y];
export const STRING: TokenRule = ["string", /'[^']*(?:''[^']*)*'/y];
export const QUOTED_NAME: TokenRule = ["name", /"[^"]*(?:""[^"]*)*"/y];
export const BACKTICK_NAME: TokenRule = ["name", /`[^`]*(?:``[^`]*)*`/y];
export const WORD: TokenRule = ["word", /[\w\0\u0080-\uffff][\w$\0\u0080-\uffff]*/y];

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

function tokenAt(source: string, at: number, rules: readonly TokenRule[]): Token {
  for (const [kind, pattern] of rules) {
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
const HAS_BODY =
  /^CREATE (OR REPLACE |TEMP |TEMPORARY )?(DEFINER = \S+ (@ \S+ )?)?(TRIGGER|FUNCTION|PROCEDURE|EVENT)\b/;

/** How a word of a body changes its depth. MySQL closes other blocks with `END IF` and the like, and `CASE` with `END CASE`. */
function bodyDepth(word: string, before: readonly Token[]): number {
  if (!/^(begin|case|end|if|loop|while|repeat)$/i.test(word) || !HAS_BODY.test(leadingWords(before))) return 0;
  const previous = before.findLast(isCode)?.text.toUpperCase();
  if (previous === ".") return 0;
  if (/^end$/i.test(word)) return -1;
  if (previous === "END") return /^case$/i.test(word) ? 0 : 1;
  return /^(begin|case)$/i.test(word) ? 1 : 0;
}

/** The first words of a statement, in capitals. */
export function leadingWords(tokens: readonly Token[]): string {
  const words: string[] = [];
  for (const token of tokens) if (isCode(token) && words.push(token.text.toUpperCase()) === 8) break;
  return words.join(" ");
}

/** A statement's first word, or after a `WITH` that of its main part, in capitals. */
export function commandOf(tokens: readonly Token[]): string {
  const first = tokens.find(isCode)?.text.toUpperCase() ?? "";
  if (first !== "WITH") return first;
  let depth = 0;
  for (const { text } of tokens) {
    depth += Number(text === "(") - Number(text === ")");
    if (depth === 0 && /^(select|values|insert|update|delete|replace|merge)$/i.test(text)) return text.toUpperCase();
  }
  return first;
}

/** The tokens of each statement, without the semicolons between them. */
export function splitStatements(source: string, rules: readonly TokenRule[]): Token[][] {
  const statements: Token[][] = [];
  let tokens: Token[] = [];
  let depth = 0;
  for (let at = 0; at < source.length;) {
    // A byte order mark would hide the first word of a file's first statement.
    if (source[at] === "\uFEFF") {
      at++;
      continue;
    }
    const token = tokenAt(source, at, rules);
    at += token.text.length;
    if (token.text === ";" && depth <= 0) {
      statements.push(tokens);
      [tokens, depth] = [[], 0];
      continue;
    }
    if (token.text === "(") depth++;
    else if (token.text === ")") depth--;
    else if (token.kind === "word") depth += bodyDepth(token.text, tokens);
    tokens.push(token);
  }
  return [...statements, tokens].filter((statement) => statement.some(isCode));
}
