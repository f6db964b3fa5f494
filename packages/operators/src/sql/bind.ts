/** Turns a query's values into parameters. A value is bound or refused, and never written into the text. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { cannotBind, Fragment, HOLE, Identifier, markHoles, valueText, type Hole } from "../fragment.js";
import { isCode, leadingWords, splitStatements, type Dialect, type Token } from "./tokens.js";

/** One statement, ready for a driver. */
export interface Statement {
  text: string;
  values: unknown[];
  /** Its first words, in capitals. */
  start: string;
}

const MOST_VALUES = { postgres: 65_535, sqlite: 32_766 };
/** A longer list travels as one value. */
const LONGEST_PLAIN_LIST = 1000;
const USE_IDENT = 'For a name, use sql.ident(name), or "| ident" in a template.';
/** What may precede a literal to give its type, as in `DATE '2024-01-31'`. A parameter needs a cast instead. */
const LITERAL_TYPE =
  /(?<![\w."])(date|time(?:stamp)?(?:tz| with(?:out)? time zone)?|interval|uuid|jsonb?|text|numeric|inet|boolean)\s*$/i;
const INTERVAL_UNIT = /^(YEAR|MONTH|DAY|HOUR|MINUTE|SECOND)$/;
const ESCAPES: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };

const isList = (value: unknown): value is unknown[] | Set<unknown> => Array.isArray(value) || value instanceof Set;

/** Writes one statement, token by token. */
class Binder {
  private readonly written: string[] = [];
  private readonly values: unknown[] = [];
  /** The tokens that mean something, in capitals, and how many of them are written. */
  private readonly code: string[];
  private position = 0;
  /** For each open bracket, the token before it, or the `SELECT` that began in it. */
  private readonly brackets: string[] = [];

  constructor(
    private readonly source: string,
    private readonly holes: ReadonlyMap<number, Hole>,
    private readonly dialect: Dialect,
    private readonly tokens: readonly Token[],
  ) {
    this.code = tokens.filter(isCode).map(({ text }) => text.toUpperCase());
  }

  bind(): Statement {
    for (const token of this.tokens) {
      const text = this.write(token);
      this.written.push(text);
      if (!isCode(token)) continue;
      if (token.text === "(" || token.text === "[") this.brackets.push(this.near(-1));
      else if (token.text === ")" || token.text === "]") this.brackets.pop();
      else if (this.near(0) === "SELECT") this.brackets.splice(-1, 1, "SELECT");
      this.position++;
    }
    return { text: this.written.join("").trim(), values: this.values, start: leadingWords(this.tokens) };
  }

  /** The token this far from the one being written. */
  private near(distance: number): string {
    return this.code[this.position + distance] ?? "";
  }

  private refuse({ at, text }: Token, reason: string): never {
    throw cannotBind(this.source, at + text.indexOf(HOLE), reason);
  }

  /** Takes back the end of what is written, if it matches, and returns the pattern's first group. */
  private retract(pattern: RegExp): string | undefined {
    const tail = this.written.splice(-12).join("");
    this.written.push(tail.replace(pattern, ""));
    return pattern.exec(tail)?.[1];
  }

  private write(token: Token): string {
    const { kind, text, at } = token;
    if (kind === "placeholder" && (this.dialect === "sqlite" || this.tokens.some((each) => each.text.includes(HOLE)))) {
      throw new TaskflowError(
        "invalid",
        `The query has the placeholder ${text}. Put the value itself there, as \${value}.`,
      );
    }
    if (!text.includes(HOLE)) return text;
    if (kind === "comment") return text.replaceAll(HOLE, "?");
    if (kind === "prefixed")
      this.refuse(token, "A value cannot be bound inside this kind of literal. Pass it without quotes.");
    if (kind !== "word" && kind !== "name") return this.literal(token);
    return text === HOLE ? this.bare(token, this.holes.get(at)?.value) : this.name(token);
  }

  /** A token's text from `start` to `end`, with `plain` applied to what the author wrote and `value` to each value. */
  private compose(
    token: Token,
    [start, end]: [number, number?],
    plain: (text: string) => string,
    value: (hole: Hole) => string,
  ): string {
    let at = token.at + start;
    const pieces = token.text.slice(start, end).split(HOLE);
    return pieces
      .map((piece, index) => {
        const before = index > 0 ? value(this.holes.get(at++) as Hole) : "";
        at += piece.length;
        return before + plain(piece);
      })
      .join("");
  }

  /** A name that is partly an identifier, such as `events_${sql.ident(day)}`, with or without quotes. */
  private name(token: Token): string {
    const quote = token.kind === "name" ? token.text.charAt(0) : "";
    const folds = !quote && this.dialect === "postgres";
    const plain = (text: string): string =>
      folds ? text.replaceAll(/[A-Z]/g, (letter) => letter.toLowerCase()) : text.replaceAll(quote + quote, quote);
    const name = this.compose(token, quote ? [1, -1] : [0], plain, ({ value }) =>
      value instanceof Identifier && value.names.length === 1
        ? value.toString()
        : this.refuse(token, `A value cannot be part of a name. ${USE_IDENT} Text goes in single quotes.`),
    );
    return this.identifier(new Identifier([name]));
  }

  private identifier({ names }: Identifier): string {
    // PostgreSQL would cut it short, and could then reach another table.
    const long = this.dialect === "postgres" && names.find((name) => Buffer.byteLength(name) > 63);
    if (long) throw new TaskflowError("invalid", `The name "${long}" is longer than PostgreSQL's 63 bytes.`);
    return names.map((name) => `"${name.replaceAll('"', '""')}"`).join(".");
  }

  /** A quoted literal with values in it becomes one parameter, which holds its whole text. */
  private literal(token: Token): string {
    const isDollar = token.kind === "dollar";
    if (this.code[0] === "DO" || (this.code[0] === "CREATE" && this.near(-1) === "AS")) {
      this.refuse(
        token,
        "A value cannot be bound inside a body of code. Make it a function, and pass the value to that.",
      );
    }
    const start = token.text.indexOf(isDollar ? "$" : "'", isDollar ? 1 : 0) + 1;
    const end = isDollar ? -start : -1;
    const only = token.text.slice(start, end) === HOLE ? this.holes.get(token.at + start) : undefined;
    const isNull = only && (only.value === null || only.value === undefined);
    const text = isNull
      ? only.value
      : this.compose(
          token,
          [start, end],
          (piece) => this.decode(token, piece),
          (hole) => hole.text(),
        );
    const parameter = this.parameter(token, text);
    const type = this.dialect === "postgres" && this.retract(LITERAL_TYPE);
    if (!type) return parameter;
    if (/^interval$/i.test(type) && INTERVAL_UNIT.test(this.near(1))) {
      this.refuse(
        token,
        "A value cannot be bound before an interval's unit. Put the unit inside the quotes: INTERVAL '... days'.",
      );
    }
    return `CAST(${parameter} AS ${type})`;
  }

  private decode(token: Token, text: string): string {
    if (token.kind === "dollar") return text;
    if (token.kind === "string") return text.replaceAll("''", "'");
    return text.replaceAll(/''|\\([^]?)/g, (_all, char: string = "'") =>
      /^[0-7xuU]?$/.test(char)
        ? this.refuse(token, "A value cannot be bound beside this backslash escape. Join the two with ||.")
        : (ESCAPES[char] ?? char),
    );
  }

  /** A value that stands alone, outside quotes. */
  private bare(token: Token, value: unknown): string {
    if (value instanceof Identifier) return this.identifier(value);
    const items = isList(value) ? [...value] : undefined;
    if (items?.length && items.every((item) => item instanceof Identifier))
      return items.map((item) => this.identifier(item)).join(", ");
    if (this.near(-1) === "." || this.near(1) === ".")
      this.refuse(token, `A value cannot be part of a name. ${USE_IDENT}`);
    if (this.isSortKey())
      this.refuse(token, `A bound value is a constant, so it would neither sort nor group. ${USE_IDENT}`);
    if (!items) return this.parameter(token, value);

    const alone = this.near(-1) === "(" && this.near(1) === ")";
    const keyword = this.near(alone ? -2 : -1);
    if (keyword === "IN") return this.membership(token, items, alone);
    if (keyword === "VALUES" && !alone)
      return this.list(
        token,
        items.map((row) => (isList(row) ? row : [row])),
      );
    const inArray = this.brackets.at(-1) === "ARRAY" && this.near(-1) === "[" && this.near(1) === "]";
    if (keyword === "VALUES" || inArray || this.brackets.at(-1) === "IN") return this.list(token, items);
    if (this.dialect === "postgres") return this.parameter(token, items);
    return this.refuse(token, "In SQLite a list goes after IN or VALUES. To store one, pass JSON.stringify(list).");
  }

  /** Whether the value is a whole item of an `ORDER BY` or `GROUP BY`. */
  private isSortKey(): boolean {
    if (!/^(|,|\)|ASC|DESC|NULLS|LIMIT|OFFSET|HAVING|ORDER)$/.test(this.near(1))) return false;
    let distance = -1;
    while (this.near(distance) === ",") {
      do distance--;
      while (distance > -100 && !/^(|,|\(|\)|BY|LIMIT)$/.test(this.near(distance)));
    }
    return this.near(distance) === "BY";
  }

  /** What follows `IN`. Neither an empty list nor a very long one could be written out. */
  private membership(token: Token, items: unknown[], inBrackets: boolean): string {
    const wrap = (text: string): string => (inBrackets ? text : `(${text})`);
    const isFlat = !items.some(isList);
    if (this.dialect === "postgres" && isFlat) {
      const negated = this.near(inBrackets ? -3 : -2) === "NOT";
      if (this.retract(negated ? /\b(NOT)\s+IN\s*\(?\s*$/i : /\b(IN)\s*\(?\s*$/i)) {
        return `${negated ? " <> ALL" : " = ANY"}(${this.parameter(token, items)}${inBrackets ? "" : ")"}`;
      }
    }
    const isLong =
      items.length > LONGEST_PLAIN_LIST && items.every((item) => typeof item === "string" || Number.isFinite(item));
    if (this.dialect === "sqlite" && isLong)
      return wrap(`SELECT +value FROM json_each(${this.parameter(token, JSON.stringify(items))})`);
    return wrap(items.length === 0 && this.dialect === "sqlite" ? "" : this.list(token, items));
  }

  private list(token: Token, items: readonly unknown[]): string {
    if (items.length === 0)
      this.refuse(token, "This list is empty, which SQL cannot write here. Check its length first.");
    const row = (fields: Iterable<unknown>): string =>
      `(${Array.from(fields, (field) => this.parameter(token, field)).join(", ")})`;
    return items.map((item) => (isList(item) ? row(item) : this.parameter(token, item))).join(", ");
  }

  private parameter(token: Token, value: unknown): string {
    if (value === undefined) this.refuse(token, "A value is undefined. For NULL, write `?? null`.");
    if (value instanceof Fragment || value instanceof Identifier)
      this.refuse(token, "A list cannot mix values with SQL.");
    const most = MOST_VALUES[this.dialect];
    if (this.values.push(toParameter(value)) > most) {
      this.refuse(token, `A statement takes at most ${most} values. Send the rows in batches, inside one transaction.`);
    }
    return this.dialect === "postgres" ? `$${this.values.length}` : "?";
  }
}

/** Dates travel as ISO text in UTC, and objects as JSON. */
function toParameter(value: unknown): unknown {
  if (value === null || value instanceof Uint8Array || ["number", "bigint", "boolean"].includes(typeof value))
    return value;
  return isList(value) ? Array.from(value, toParameter) : valueText(value);
}

/** The statements of a query, each with its parameters. */
export function bindQuery(fragment: Fragment, dialect: Dialect): Statement[] {
  const { source, holes } = markHoles(fragment);
  return splitStatements(source, dialect).map((tokens) => new Binder(source, holes, dialect, tokens).bind());
}
