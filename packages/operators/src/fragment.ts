/**
 * Text in which what the author wrote is kept apart from the values put into it. Tagged literals and Jinja templates
 * both become fragments, and each operator decides how a value reaches its language without becoming code.
 */
import { TaskflowError } from "@taskflow/sdk/errors";
import { isOpaque, stringifyExactJson } from "@taskflow/sdk/exact-json";
import { Escaped } from "./escape.js";

/** What a template's `replace` looks for, and what it puts there. */
export interface Replacement {
  from: string;
  to: string;
}

/** What the author wrote in the expression that printed a value. */
export interface Hints {
  literals: readonly string[];
  replacements: readonly Replacement[];
}

/** A value in a fragment. */
export interface Hole {
  value: unknown;
  /** The value as text, the way the language that it was written in prints it. */
  text(): string;
  /** Whether that language is Jinja. */
  fromTemplate: boolean;
  hints?: Hints;
}

/** Whether a value's text starts as a string literal of its template does, up to that literal's `%s` or `{}`. */
export function startsWithLiteral({ value, hints }: Hole): boolean {
  const starts = hints?.literals.map((literal) => literal.replace(/[%{].*/s, "")) ?? [];
  return typeof value === "string" && starts.some((start) => start !== "" && value.startsWith(start));
}

/** A piece of a command or query, as `sql.raw` and `bash.raw` give. It may be put into another. */
export class Fragment {
  /** Strings are the author's own text. */
  readonly parts: (string | Hole)[] = [];

  constructor(...parts: (string | Hole)[]) {
    this.parts.push(...parts);
  }

  /** Appends a value, or the parts of one that is a fragment. */
  add(value: unknown): void {
    if (value instanceof Fragment) for (const part of value.parts) this.parts.push(part);
    else this.parts.push({ value, text: () => valueText(value), fromTemplate: false });
  }

  /** Joins the parts, with what `write` makes of each value. */
  join(write: (hole: Hole) => string): string {
    return this.parts.map((part) => (typeof part === "string" ? part : write(part))).join("");
  }

  toString(): string {
    return this.join((hole) => hole.text());
  }
}

/** The name of a table or column, as `sql.ident` gives. */
export class Identifier {
  /** Outermost first, such as a schema and then a table. */
  constructor(readonly names: readonly string[]) {
    if (names.length > 0 && names.every((name) => typeof name === "string" && name && !name.includes(HOLE))) return;
    throw new TaskflowError("invalid", `A SQL name must be a string that is not empty, not ${toJson(names)}.`);
  }

  toString(): string {
    return this.names.join(".");
  }
}

/** Stands for each value in the text that a scanner reads. Neither a shell nor a database accepts it in source. */
export const HOLE = "\0";

/** The author's text with `HOLE` for each value, and the values by their index in it. */
export function markHoles({ parts }: Fragment): { source: string; holes: Map<number, Hole> } {
  const holes = new Map<number, Hole>();
  let source = "";
  for (const part of parts) {
    if (typeof part !== "string") holes.set(source.length, part);
    else if (part.includes(HOLE)) throw new TaskflowError("invalid", "A command or query cannot hold a NUL character.");
    source += typeof part === "string" ? part : HOLE;
  }
  return { source, holes };
}

/** Refuses the value at `at`, showing the text around it but no value. */
export function cannotBind(source: string, at: number, reason: string): TaskflowError {
  const before = source.slice(Math.max(0, at - 40), at).replace(/^[^]*\n/, "");
  const after = source.slice(at + 1, at + 21).replace(/\n[^]*$/, "");
  return new TaskflowError("invalid", `${reason}\n  in: ${`${before}<value>${after}`.trim().replaceAll(HOLE, "…")}`);
}

function plainField(_key: string, field: unknown): unknown {
  if (field instanceof Map) return Object.fromEntries(field);
  const isList = field instanceof Set || (ArrayBuffer.isView(field) && Symbol.iterator in field);
  return isList ? Array.from(field as Iterable<unknown>) : field;
}

/** JSON that also holds what XComs may: a `bigint` as its digits, a `Map` as an object and a `Set` as a list. */
export function toJson(value: unknown): string {
  return stringifyExactJson(value, plainField) ?? "null";
}

/** Why JSON would lose a value, and what to do. `written` is what its `toJSON` gave, or else the value. */
function lossOf(value: unknown, written: unknown): string | undefined {
  if (typeof written === "number" && !Number.isFinite(written)) {
    return `is ${written}, which JSON cannot hold. Pass null or a string.`;
  }
  if (value instanceof Date && written === null) return "is an invalid date.";
  if (value instanceof Promise) return "is a promise. Put `await` before it.";
  if (value instanceof Uint8Array) return "is bytes, which have no text. Decode them, or encode them as base64.";
  if (!isOpaque(written)) return undefined;
  return `is an instance of ${written.constructor.name}, which has no JSON. Pass its text or its fields.`;
}

/** Like `toJson`, but it refuses what would turn into `{}` or `null` or would lose its type. */
export function toFaithfulJson(value: unknown): string {
  function faithful(this: unknown, key: string, field: unknown): unknown {
    const written = plainField(key, field);
    const loss = lossOf((this as Record<string, unknown>)[key], written);
    if (loss) throw new TaskflowError("invalid", `A value${key && `'s field "${key}"`} ${loss}`);
    return written;
  }
  return stringifyExactJson(value, faithful) ?? "null";
}

/** The text of an object that JSON writes as a string, such as a decimal or a date from a library. */
export function ownText(value: object): string | undefined {
  const written: unknown = "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : undefined;
  return typeof written === "string" ? written : undefined;
}

/** A JavaScript value as text: a date in ISO form and an object as JSON. */
export function valueText(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean") return String(value);
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Escaped) return value.text;
  if (value instanceof URL || value instanceof Identifier) return value.toString();
  if (typeof value === "object" && value !== null) return ownText(value) ?? toFaithfulJson(value);
  const found = value === null ? "null" : typeof value === "undefined" ? "undefined" : `a ${typeof value}`;
  throw new TaskflowError("invalid", `A value is ${found}, which has no text. If it may be missing, write \`?? ""\`.`);
}

const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t" };

/** JavaScript would drop the backslash of `\.` or `\d` and refuse `\1`. Shell and SQL need those, so they stay. */
function unescape(raw: string): string {
  return raw.replaceAll(/\\(?:([\\`$nrt])|u([\da-fA-F]{4}))/g, (_all, char: string, code?: string) =>
    code ? String.fromCharCode(parseInt(code, 16)) : (ESCAPES[char] ?? char),
  );
}

/** Whether a function was called as a tag. */
export function isTag(first: unknown): first is TemplateStringsArray {
  return Array.isArray(first) && "raw" in first;
}

/** The fragment that a tagged literal stands for. */
export function fromTag(strings: TemplateStringsArray, values: readonly unknown[]): Fragment {
  const fragment = new Fragment();
  for (const [index, raw] of strings.raw.entries()) {
    if (index > 0) fragment.add(values[index - 1]);
    fragment.parts.push(unescape(raw));
  }
  return fragment;
}
