/** The values of a template, which behave as Python's do. */
import { refuse } from "../error.js";

/** An int is a `bigint`, a float is a `number`, and a list is an array. */
export type Value = null | boolean | bigint | number | string | Value[] | Instance;

const LONGEST_RESULT = 10_000_000;

/** A value of any other Python type. Only what these methods offer can be reached from a template. */
export abstract class Instance {
  /** For errors, such as "a date". */
  abstract readonly kind: string;

  /** What `value.name` gives. */
  attribute(_name: string): Value | undefined {
    return undefined;
  }

  attributeNames(): string[] {
    return [];
  }

  /** What a loop visits. */
  items(): readonly Value[] | undefined {
    return undefined;
  }

  isTruthy(): boolean {
    return true;
  }

  /** Text that equal values share. Without it, a value equals only itself. */
  identity(): string | undefined {
    return undefined;
  }

  /** Negative if this sorts before `other`; `undefined` if they have no order. */
  compare(_other: Value): number | undefined {
    return undefined;
  }

  /** Python's `str()`. */
  print(): string {
    return this.represent();
  }

  /** Python's `repr()`. */
  represent(): string {
    return refuse(`cannot print ${this.kind}.`);
  }
}

/** What an unknown name gives. `default` and `is defined` accept it; other uses throw `reason`. */
export class Missing extends Instance {
  readonly kind = "undefined";

  constructor(
    private readonly explanation: string | (() => string),
    /**
     * `none`: conditions see it as `none`, as Airflow's users expect of an XCom that was never pushed.
     * `blank`: it is false and prints as nothing, like `a if false`.
     */
    readonly actsAs?: "none" | "blank",
  ) {
    super();
  }

  get reason(): string {
    return typeof this.explanation === "string" ? this.explanation : this.explanation();
  }

  override print(): string {
    return this.actsAs === "blank" ? "" : this.represent();
  }

  override represent(): string {
    return refuse(this.reason);
  }

  override items(): Value[] {
    return this.actsAs === "blank" ? [] : refuse(this.reason);
  }

  override isTruthy(): boolean {
    return this.actsAs ? false : refuse(this.reason);
  }
}

/** A string that operators receive as `carried`, such as the `Identifier` that `| ident` makes. */
export class Marked extends Instance {
  readonly kind = "a string";

  constructor(
    private readonly text: string | (() => string),
    readonly carried: unknown,
  ) {
    super();
  }

  override print(): string {
    return typeof this.text === "string" ? this.text : this.text();
  }
}

const WEEKDAYS = "MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY".split(" ");

/** Pendulum's `day_of_week`. It is an int in all but its `repr()`, which a list prints. */
export class Weekday extends Instance {
  readonly kind = "a whole number";

  constructor(readonly number: bigint) {
    super();
  }

  override isTruthy(): boolean {
    return this.number !== 0n;
  }

  override print(): string {
    return String(this.number);
  }

  override represent(): string {
    return `<WeekDay.${WEEKDAYS[Number(this.number)]}: ${this.number}>`;
  }
}

/** The value, with a `Weekday` as its int. */
export function unnamed(value: Value): Value {
  return value instanceof Weekday ? value.number : value;
}

/** The value, unless it is missing. */
export function defined(value: Value): Value {
  return value instanceof Missing ? refuse(value.reason) : value;
}

/** Whether `default` and `is defined` find the value missing. To Jinja an XCom that was never pushed is not, so that is refused. */
export function isUndefined(value: Value): boolean {
  if (!(value instanceof Missing)) return false;
  if (value.actsAs !== "none") return true;
  return refuse(
    `${value.reason} In Airflow it is none, which counts as defined: write \`| default(..., true)\` or \`is none\`.`,
  );
}

/** The value as an operand: a marked string is a string, a `Weekday` is an int, and a missing value is an error. */
export function plain(value: Value): Value {
  return value instanceof Marked ? value.print() : defined(unnamed(value));
}

export function kindOf(value: Value): string {
  if (value === null) return "none";
  if (Array.isArray(value)) return "a list";
  if (value instanceof Instance) return value.kind;
  if (typeof value === "bigint") return "a whole number";
  return typeof value === "number" ? "a float" : `a ${typeof value}`;
}

/** Refuses a value that is not `wanted`. */
export function expected(wanted: string, value: Value, advice = ""): never {
  return refuse(`expected ${wanted}, not ${kindOf(defined(value))}.${advice && ` ${advice}`}`);
}

export function isNumeric(value: Value): value is boolean | bigint | number {
  return typeof value === "bigint" || typeof value === "number" || typeof value === "boolean";
}

export function numberOf(value: Value): bigint | number {
  if (value instanceof Weekday) return value.number;
  if (!isNumeric(value)) return expected("a number", value, "`| int` or `| float` converts text.");
  return typeof value === "boolean" ? BigInt(value) : value;
}

/** A whole number that counts or indexes something. */
export function countOf(given: Value): number {
  const value = unnamed(given);
  if (typeof value === "bigint" || typeof value === "boolean") return Number(value);
  return expected("a whole number", value, "`| int` makes one.");
}

/** The length of a text or list that is about to be made. */
export function checkedLength(length: number): number {
  if (length > LONGEST_RESULT) refuse(`repeating or padding makes at most ${LONGEST_RESULT} characters or items.`);
  return Math.max(length, 0);
}

export function textOf(value: Value): string {
  const text = plain(value);
  return typeof text === "string" ? text : expected("a string", text, "`| string` makes one.");
}

/** What a loop visits: a list's items, a string's characters or a dictionary's keys. */
export function itemsOf(given: Value): readonly Value[] {
  const value = given instanceof Marked ? given.print() : given;
  if (Array.isArray(value)) return value;
  if (typeof value === "string") return Array.from(value);
  return (value instanceof Instance ? value.items() : undefined) ?? expected("a list", value);
}

/** The items of a value, for indexing and counting. A string is split only if it has characters of two UTF-16 units. */
export function indexed(value: Value): string | readonly Value[] {
  return typeof value === "string" && !/[\ud800-\udfff]/.test(value) ? value : itemsOf(value);
}

export function isTruthy(value: Value): boolean {
  if (value instanceof Marked) return value.print() !== "";
  if (value instanceof Instance) return value.isTruthy();
  return Array.isArray(value) ? value.length > 0 : Boolean(value) || Number.isNaN(value);
}

/** Python's `str()`. */
export function print(value: Value): string {
  if (typeof value === "string") return value;
  return value instanceof Instance ? value.print() : represent(value);
}

/** Python's `repr()`. */
export function represent(value: Value): string {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number") return representFloat(value);
  if (typeof value === "string") return representText(value);
  if (Array.isArray(value)) return `[${value.map(represent).join(", ")}]`;
  return value instanceof Marked && value.constructor === Marked ? representText(value.print()) : value.represent();
}

function representFloat(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "nan" : value > 0 ? "inf" : "-inf";
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const size = Math.abs(value);
  if (size >= 1e16 || size < 1e-4) return value.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

const ESCAPES: Record<string, string> = { " ": " ", "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function representText(text: string): string {
  const escaped = text.replaceAll(/[\\\p{C}\p{Z}]/gu, (char) => {
    const code = (char.codePointAt(0) as number).toString(16);
    const [letter, width] = code.length <= 2 ? ["x", 2] : code.length <= 4 ? ["u", 4] : ["U", 8];
    return ESCAPES[char] ?? `\\${letter}${code.padStart(width, "0")}`;
  });
  return text.includes("'") && !text.includes('"') ? `"${escaped}"` : `'${escaped.replaceAll("'", "\\'")}'`;
}

/** Text that exactly the values equal to this one share, for use as a key. */
export function identityOf(given: Value): string {
  const value = plain(given);
  if (typeof value === "string") return `"${value}`;
  if (isNumeric(value) && (typeof value !== "number" || Number.isInteger(value))) return String(BigInt(value));
  if (value === null || typeof value === "number") return String(value);
  return (value instanceof Instance ? value.identity() : undefined) ?? refuse(`${kindOf(value)} cannot be a key.`);
}
