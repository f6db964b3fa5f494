/** Puts a query's values into its text. Each becomes a literal or a quoted name, or is refused. None becomes code. */
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import {
  cannotBind,
  HOLE,
  Identifier,
  markHoles,
  startsWithLiteral,
  toFaithfulJson,
  type Fragment,
  type Hole,
} from "../fragment.js";
import type { Dialect } from "./dialect.js";
import { Constant, isList, literalOf } from "./literals.js";
import { Place } from "./place.js";
import { printedList, printedValue, spellsColumns, spellsSql, spellsStrings } from "./printed.js";
import { quoteName, readQuoted, splitAtHoles, type Parts } from "./quoted.js";
import type { OpenList, Statement } from "./session.js";
import { commandOf, isCode, leadingWords, splitStatements, type Token } from "./tokens.js";

export const USE_IDENT = 'For a name use sql.ident() or "| ident"; for trusted SQL, sql.raw() or "| raw".';
/** What may precede a string to give its type, as in `DATE '2024-01-31'`. */
const LITERAL_TYPE = /^(DATE|TIME|TIMESTAMP|TIMESTAMPTZ|INTERVAL|UUID|JSONB?|TEXT|NUMERIC|INET|BOOLEAN)$/;

/** Writes one statement, token by token. */
class Binder {
  /** For each token so far, what is sent and what is shown. */
  private readonly written: { text: string; shape: string; isCode: boolean }[] = [];
  private readonly values: unknown[] = [];
  private readonly openLists: OpenList[] = [];
  private readonly place: Place;

  constructor(
    private readonly source: string,
    private readonly holes: ReadonlyMap<number, Hole>,
    private readonly dialect: Dialect,
    private readonly tokens: readonly Token[],
  ) {
    this.place = new Place(tokens);
  }

  bind(): Statement {
    const hasHoles = this.tokens.some(({ text }) => text.includes(HOLE));
    for (const token of this.tokens) {
      const before = this.values.length;
      const text = hasHoles || this.dialect.name === "SQLite" ? this.write(token) : token.text;
      const isValue = this.values.length > before;
      // In MySQL, `1--2` is a sum, but a space after the two signs would start a comment.
      const followsMinus = this.written.at(-1)?.text === "-";
      // The spaces keep a literal from joining the token beside it.
      const apart = followsMinus ? `(${text})` : ` ${text} `;
      this.written.push({ text: isValue ? apart : text, shape: isValue ? "?" : text, isCode: isCode(token) });
      if (isCode(token)) this.place.advance();
    }
    const join = (part: "text" | "shape"): string => this.written.map((each) => each[part]).join("");
    return {
      text: join("text").trim(),
      shape: join("shape").trim(),
      values: this.values,
      openLists: this.openLists,
      start: leadingWords(this.tokens),
      command: commandOf(this.tokens),
      quotesBackslash:
        hasHoles && this.tokens.some(({ kind, text }) => /^(string|escaped)$/.test(kind) && text.includes("\\")),
    };
  }

  private refuse({ at, text }: Token, reason: string): never {
    throw cannotBind(this.source, at + text.indexOf(HOLE), reason);
  }

  /** Gives what `work` does, and shows the token's place in any error. */
  private at<T>(token: Token, work: () => T): T {
    try {
      return work();
    } catch (error) {
      return this.refuse(token, messageOf(error));
    }
  }

  /** Takes back the last `count` tokens of code, and writes `text` in their place. */
  private replaceLast(count: number, text: string): void {
    for (let left = count; left > 0;) if (this.written.pop()?.isCode) left--;
    this.written.push({ text, shape: text, isCode: true });
  }

  private write(token: Token): string {
    const { kind, text, at } = token;
    if (kind === "placeholder") {
      throw new TaskflowError(
        "invalid",
        `The query has the placeholder ${text}. Put the value itself there, as \${value}.`,
      );
    }
    // PostgreSQL joins two strings across a line break, and reads the second by the rules of the first.
    if (kind === "string" && text.includes("\\") && /^E'|\0'?$/.test(this.place.near(-1))) {
      throw new TaskflowError("invalid", "A string with a backslash cannot continue another. Join the two with ||.");
    }
    if (!text.includes(HOLE)) return text;
    if (kind === "comment") return text.replaceAll(HOLE, "?");
    if (kind === "sealed") this.refuse(token, "A value cannot stand inside this. Pass it without quotes.");
    const last = this.holes.get(at + text.length - 1);
    if (last && text === HOLE) return this.bare(token, last);
    if (last && /^array\0$/i.test(text) && isList(last.value)) return `ARRAY[${this.list(token, [...last.value])}]`;
    const parts = splitAtHoles(token, this.holes);
    const namesSomething = text.startsWith('"') && parts.holes.some(({ value }) => value instanceof Identifier);
    if (kind === "word" || kind === "name" || namesSomething) {
      return this.at(token, () => quoteName(token, parts, this.dialect, USE_IDENT));
    }
    if (this.place.opener === "IN" && this.place.isAlone && parts.holes.some(spellsStrings)) {
      this.refuse(token, `This would be one string, where Airflow reads several. Write IN ({{ list | join(", ") }}).`);
    }
    const value = this.at(token, () => readQuoted(token, parts, this.dialect));
    if (value === null && LITERAL_TYPE.test(this.place.near(-1))) this.replaceLast(1, "");
    return this.scalar(token, value);
  }

  /** A value that stands alone, outside quotes. */
  private bare(token: Token, hole: Hole): string {
    const { place } = this;
    const value = printedValue(hole);
    const items = isList(value) ? [...value] : undefined;
    const names = items?.length ? items : [value];
    if (names.every((name) => name instanceof Identifier)) {
      const parts = (name: Identifier): Parts => ({ texts: ["", ""], holes: [{ ...hole, value: name }] });
      return names
        .map((name) => this.at(token, () => quoteName(token, parts(name), this.dialect, USE_IDENT)))
        .join(", ");
    }
    if (place.near(-1) === "." || place.near(1) === "." || place.isTable) {
      this.refuse(token, `A value cannot be a name. ${USE_IDENT}`);
    }
    // An integer there is the position of a column.
    if (place.isSortKey && !Number.isSafeInteger(value instanceof Constant ? Number(value.text) : value)) {
      this.refuse(token, `A value is a constant, so it would neither sort nor group. ${USE_IDENT}`);
    }
    if (typeof value === "string" && hole.fromTemplate && place.isCondition) {
      this.refuse(token, `A value is text, so it cannot be a condition. ${USE_IDENT}`);
    }
    if (spellsColumns(hole) && place.isUsuallyColumn) {
      this.refuse(
        token,
        'This would be a string, where Airflow reads a column. For a column add "| ident", and for trusted SQL "| raw". For a string, put it in quotes.',
      );
    }

    const keyword = place.near(place.isAlone ? -2 : -1);
    const members = keyword === "IN" && (items ?? printedList(hole, place.isAlone));
    if (members) return this.membership(token, members);
    if ((place.isBound || startsWithLiteral(hole)) && spellsSql(hole)) {
      this.refuse(
        token,
        `This would be a string, where Airflow reads SQL. For a string, write its quotes around the braces, as in '{{ x }}'. For trusted SQL, add "| raw".`,
      );
    }
    if (!items) return this.scalar(token, value);
    if (place.isCastToJson)
      return this.scalar(
        token,
        this.at(token, () => toFaithfulJson(items)),
      );
    if (keyword === "VALUES" && !place.isAlone) {
      return this.list(
        token,
        items.map((row) => (isList(row) ? row : [row])),
      );
    }
    if (keyword === "VALUES") return this.row(token, items);
    if (place.near(-1) === "ARRAY") return `[${this.list(token, items)}]`;
    const inArray = place.opener === "ARRAY" && place.near(-1) === "[" && place.near(1) === "]";
    return inArray || place.opener === "IN" ? this.list(token, items) : this.scalar(token, items);
  }

  /** One value that is not an item of a list. */
  private scalar(token: Token, value: unknown): string {
    const { place } = this;
    if (place.runsText) {
      this.refuse(token, "A value cannot stand in a body of code. Make it a function, and pass the value to that.");
    }
    const text = this.literal(token, value, 0);
    // `::` binds tighter than a minus, and a subscript needs brackets around an array.
    if ((text.startsWith("-") && place.near(1) === ":") || place.near(1) === "[") return `(${text})`;
    // SQLite takes a string for a name wherever one fits, so there it is made an expression.
    const mayName = this.dialect.name === "SQLite" && text.startsWith("'");
    const isArgument = place.opener === "RAISE" || (place.command === "PRAGMA" && place.near(-1) === "(");
    return mayName && !isArgument && !/^([=<>]|LIKE|GLOB|DEFAULT)$/.test(place.near(-1)) ? `(+${text})` : text;
  }

  /** What follows `IN`. */
  private membership(token: Token, items: unknown[]): string {
    const { place, dialect } = this;
    const { isAlone } = place;
    const text = items.length > 0 ? this.list(token, items) : dialect.emptyList;
    if (text !== undefined) return isAlone ? text : `(${text})`;
    const negated = place.near(isAlone ? -3 : -2) === "NOT";
    this.replaceLast(1 + Number(negated) + Number(isAlone), negated ? " <> ALL" : " = ANY");
    return isAlone ? "('{}'" : "('{}')";
  }

  /** Items with commas between them. An item that is a list is a row. */
  private list(token: Token, items: readonly unknown[]): string {
    const { place } = this;
    const inArray = place.opener === "ARRAY" || place.near(-1) === "ARRAY" || token.text !== HOLE;
    if (items.length === 0 && !inArray) {
      this.refuse(token, "This list is empty, which SQL cannot write here. Check its length first.");
    }
    const write = (item: unknown): string =>
      isList(item) && !inArray ? `(${this.row(token, [...item])})` : this.literal(token, item);
    return items.map(write).join(", ");
  }

  private row(token: Token, fields: readonly unknown[]): string {
    if (fields.length === 0) this.refuse(token, "This list is empty, which SQL cannot write here.");
    return fields.map((field, column) => this.literal(token, field, column)).join(", ");
  }

  /** With a `column`, a list is left open for PostgreSQL to say what type belongs there. */
  private literal(token: Token, value: unknown, column?: number): string {
    const text = this.at(token, () => literalOf(value, this.dialect));
    this.values.push(value);
    if (!isList(value) || column === undefined || this.dialect.name !== "PostgreSQL") return text;
    const { place } = this;
    const caller = place.near(1) === ":" ? "CAST" : /^[(,]$/.test(place.near(-1)) ? place.opener : "";
    this.openLists.push({ items: [...value], array: text, caller, key: `${token.at}:${column}` });
    return HOLE;
  }
}

/** The statements of a query, each with its values in place. */
export function bindQuery(fragment: Fragment, dialect: Dialect): Statement[] {
  const { source, holes } = markHoles(fragment);
  return splitStatements(source, dialect.tokens).map((tokens) => new Binder(source, holes, dialect, tokens).bind());
}
