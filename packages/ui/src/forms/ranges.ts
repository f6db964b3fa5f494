/** The limits that a schema puts on a field, in words. */
import { formatNumber, plural, wallClock, type Zone } from "../lib/format.js";
import type { FormField } from "./fields.js";

interface Limit {
  text: string;
  holds: (measure: number) => boolean;
}

/** zod gives every integer these bounds, which say nothing. */
const isTelling = (bound: number | undefined): bound is number =>
  bound !== undefined && Math.abs(bound) !== Number.MAX_SAFE_INTEGER;

function limitsOf({ kind, schema }: FormField, zone: Zone): Limit[] {
  const limits: Limit[] = [];
  const add = (bound: number | undefined, words: (bound: number) => string, holds: (gap: number) => boolean): void => {
    if (isTelling(bound)) limits.push({ text: words(bound), holds: (measure) => holds(measure - bound) });
  };
  const number = (bound: number): string => (Number.isInteger(bound) ? formatNumber(bound) : String(bound));
  const time = (bound: number): string => wallClock(bound, zone).slice(0, 19);
  if (kind === "number") {
    add(
      schema.minimum,
      (bound) => `at least ${number(bound)}`,
      (gap) => gap >= 0,
    );
    add(
      schema.exclusiveMinimum,
      (bound) => `more than ${number(bound)}`,
      (gap) => gap > 0,
    );
    add(
      schema.maximum,
      (bound) => `at most ${number(bound)}`,
      (gap) => gap <= 0,
    );
    add(
      schema.exclusiveMaximum,
      (bound) => `less than ${number(bound)}`,
      (gap) => gap < 0,
    );
  } else if (kind === "text") {
    add(
      schema.minLength,
      (bound) => `at least ${plural(bound, "character")}`,
      (gap) => gap >= 0,
    );
    add(
      schema.maxLength,
      (bound) => `at most ${plural(bound, "character")}`,
      (gap) => gap <= 0,
    );
  } else if (kind === "datetime") {
    const { min, max } = schema["x-date"] ?? {};
    add(
      min ? Date.parse(min) : undefined,
      (bound) => `from ${time(bound)}`,
      (gap) => gap >= 0,
    );
    add(
      max ? Date.parse(max) : undefined,
      (bound) => `up to ${time(bound)}`,
      (gap) => gap <= 0,
    );
  }
  return limits;
}

/** `a whole number, at least 1 and at most 5`, or nothing for a field without limits. */
export function describeRange(field: FormField, zone: Zone): string {
  const limits = limitsOf(field, zone)
    .map(({ text }) => text)
    .join(" and ");
  const what = {
    number: field.schema.type === "integer" ? "a whole number" : limits && "a number",
    datetime: limits && "a date",
  };
  return [field.kind === "number" || field.kind === "datetime" ? what[field.kind] : "", limits]
    .filter(Boolean)
    .join(", ");
}

/** Whether a number, a text or an ISO time is within its field's limits. */
export function isInRange(field: FormField, value: string | number): boolean {
  if (field.schema.type === "integer" && !Number.isSafeInteger(value)) return false;
  const measure = typeof value === "number" ? value : field.kind === "text" ? value.length : Date.parse(value);
  return limitsOf(field, "utc").every(({ holds }) => holds(measure));
}
