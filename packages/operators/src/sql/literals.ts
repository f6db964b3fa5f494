/**
 * Writes values as SQL literals, as Airflow's drivers do. A parameter would have no type of its own, would differ from
 * the same value elsewhere in the statement, and could not stand in a view or a `COPY`.
 */
import { TaskflowError } from "@taskflow/sdk/errors";
import { Fragment, Identifier, valueText } from "../fragment.js";
import { encodeMasked } from "../masking.js";
import type { Dialect } from "./dialect.js";

export const isList = (value: unknown): value is unknown[] | Set<unknown> =>
  Array.isArray(value) || value instanceof Set;

/** A string in standard SQL, where only the quote is special. */
export function quoted(text: string): string {
  return `'${text.includes("'") ? encodeMasked(text, (plain) => plain.replaceAll("'", "''")) : text}'`;
}

/** A date in UTC as `2024-03-31 06:00:00`, with microseconds if it has a fraction, as Python writes it. */
export function wallClock(date: Date): string {
  const [time = "", fraction = ""] = date.toISOString().slice(0, -1).replace("T", " ").split(".");
  return fraction === "000" ? time : `${time}.${fraction.padEnd(6, "0")}`;
}

/** A number, or `NULL`, `TRUE` or `FALSE`, in the spelling that a template printed. */
export class Constant {
  constructor(readonly text: string) {}
}

/** The literal for a value. It throws, with the fix, for one that has none. */
export function literalOf(value: unknown, dialect: Dialect): string {
  const { literals } = dialect;
  if (typeof value === "string") return literals.text(value);
  if (typeof value === "number") return Number.isSafeInteger(value) ? String(value) : literals.float(value);
  if (typeof value === "bigint" || typeof value === "boolean" || value === null) return String(value).toUpperCase();
  if (value === undefined) throw new TaskflowError("invalid", "A value is undefined. For NULL, write `?? null`.");
  if (value instanceof Constant) return value.text;
  if (value instanceof Uint8Array) return literals.bytes(hexOf(value));
  if (value instanceof Fragment || value instanceof Identifier) {
    throw new TaskflowError("invalid", "A list cannot mix values with SQL.");
  }
  if (value instanceof Date) {
    const text = quoted(literals.dateText(value));
    return literals.dateType ? `${text}::${literals.dateType(value)}` : text;
  }
  if (!isList(value)) return literals.text(valueText(value));
  if (literals.array) return literals.array(Array.from(value, (item) => literalOf(item, dialect)));
  throw new TaskflowError(
    "invalid",
    `In ${dialect.name} a list goes after IN or VALUES. To store one, pass JSON.stringify(list).`,
  );
}

export function hexOf({ buffer, byteOffset, byteLength }: Uint8Array): string {
  return Buffer.from(buffer, byteOffset, byteLength).toString("hex");
}
