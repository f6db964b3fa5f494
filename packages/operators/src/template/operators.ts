/** Jinja's binary operators, other than `and` and `or`, and its tests. */
import type { TEST_NAMES } from "@taskflow/sdk/jinja/names";
import { Timedelta, ZonedDate } from "./dates.js";
import { templateError } from "./error.js";
import { comparable, compare, contains, defined, isEqual, isMapping, Missing, numberOf, print } from "./values.js";

/** The most items of a `range`, and the most repeats of a text. */
export const LONGEST_RANGE = 100_000;

/** Python's `format % values`, for %s, %d and %f with a width and a precision. */
export function percentFormat(format: string, values: readonly unknown[]): string {
  let next = 0;
  return format.replaceAll(
    /%([-0]?)(\d{0,3})(?:\.(\d\d?))?(.)/g,
    (code, flag: string, width, precision, kind: string) => {
      if (kind === "%") return "%";
      if (!"sdif".includes(kind)) throw templateError(`format has no ${code}. It has %s, %d and %f.`);
      if (next >= values.length) throw templateError(`format has no value for ${code}.`);
      const value = values[next++];
      const digits = kind === "f" ? Number(precision ?? 6) : 0;
      const text =
        kind === "s" ? print(value) : (kind === "f" ? numberOf(value) : Math.trunc(numberOf(value))).toFixed(digits);
      if (flag === "-") return text.padEnd(Number(width));
      if (flag !== "0" || kind === "s") return text.padStart(Number(width));
      return text.startsWith("-")
        ? `-${text.slice(1).padStart(Number(width) - 1, "0")}`
        : text.padStart(Number(width), "0");
    },
  );
}

function add(a: unknown, b: unknown): unknown {
  if (typeof a === "string" && typeof b === "string") return a + b;
  if (Array.isArray(a) && Array.isArray(b)) return [...a, ...b];
  if (a instanceof Date && b instanceof Timedelta) return ZonedDate.from(a).plus(b.milliseconds);
  if (a instanceof Timedelta && b instanceof Timedelta) return new Timedelta(a.milliseconds + b.milliseconds);
  return numberOf(a) + numberOf(b);
}

function subtract(a: unknown, b: unknown): unknown {
  if (a instanceof Date && b instanceof Date) return new Timedelta(a.getTime() - b.getTime());
  return b instanceof Timedelta ? add(a, new Timedelta(-b.milliseconds)) : numberOf(a) - numberOf(b);
}

function multiply(a: unknown, b: unknown): unknown {
  if (a instanceof Timedelta) return new Timedelta(a.milliseconds * numberOf(b));
  if (typeof a !== "string") return numberOf(a) * numberOf(b);
  if (numberOf(b) > LONGEST_RANGE) throw templateError(`a text can be repeated at most ${LONGEST_RANGE} times.`);
  return a.repeat(Math.max(0, numberOf(b)));
}

function divide(a: unknown, b: unknown): number {
  if (numberOf(b) === 0) throw templateError("division by zero.");
  return numberOf(a) / numberOf(b);
}

function remainder(a: unknown, b: unknown): unknown {
  if (typeof a === "string") return percentFormat(a, [b].flat());
  return numberOf(a) - Math.floor(divide(a, b)) * numberOf(b);
}

type Binary = (left: unknown, right: unknown) => unknown;

export const OPERATORS = {
  "+": add,
  "-": subtract,
  "*": multiply,
  "/": divide,
  "%": remainder,
  "//": (a, b) => Math.floor(divide(a, b)),
  "**": (a, b) => numberOf(a) ** numberOf(b),
  "~": (a, b) => print(a) + print(b),
  "==": isEqual,
  "!=": (a, b) => !isEqual(a, b),
  "<": (a, b) => compare(a, b) < 0,
  "<=": (a, b) => compare(a, b) <= 0,
  ">": (a, b) => compare(a, b) > 0,
  ">=": (a, b) => compare(a, b) >= 0,
  in: (a, b) => contains(b, a),
  "not in": (a, b) => !contains(b, a),
} satisfies Record<string, Binary>;

const isSequence = (value: unknown): boolean =>
  typeof defined(value) === "string" || Array.isArray(value) || value instanceof Set || isMapping(value);

/** What `is NAME` asks. Those that compare take their argument through `select` and its relatives. */
export const TESTS: Record<(typeof TEST_NAMES)[number], Binary> = {
  defined: (value) => !(value instanceof Missing),
  undefined: (value) => value instanceof Missing,
  none: (value) => comparable(value) === null,
  true: (value) => value === true,
  false: (value) => value === false,
  boolean: (value) => typeof value === "boolean",
  string: (value) => typeof value === "string",
  number: (value) => typeof value === "number" || typeof value === "bigint",
  integer: (value) => Number.isInteger(value) || typeof value === "bigint",
  mapping: isMapping,
  iterable: isSequence,
  sequence: isSequence,
  odd: (value) => Math.abs(numberOf(value) % 2) === 1,
  even: (value) => numberOf(value) % 2 === 0,
  eq: isEqual,
  equalto: isEqual,
  ne: OPERATORS["!="],
  lt: OPERATORS["<"],
  le: OPERATORS["<="],
  gt: OPERATORS[">"],
  ge: OPERATORS[">="],
  in: OPERATORS.in,
};
