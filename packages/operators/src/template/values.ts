/** How JavaScript values behave in a template: as their Python counterparts do in Jinja. */
import { Escaped } from "../escape.js";
import { Fragment, Identifier } from "../fragment.js";
import { formatDate, Timedelta, ZonedDate } from "./dates.js";
import { templateError } from "./error.js";

/** What an unknown name gives. `default` and `is defined` accept it; any other use throws `reason`. */
export class Missing {
  constructor(
    readonly reason: string,
    /** Conditions see it as `none`, as Airflow's users expect of an XCom that was never pushed. It still cannot be printed. */
    readonly actsAsNone = false,
  ) {}
}

/** A function that templates may call. No other function is ever called. */
export class Callable {
  constructor(
    /** The names by which the arguments may be passed. `*` collects the rest, and `**` the other keywords. */
    readonly parameters: readonly string[],
    readonly run: (...args: never[]) => unknown,
  ) {}

  call(name: string, positional: readonly unknown[], keywords: ReadonlyMap<string, unknown>): unknown {
    const named = this.parameters.filter((parameter) => !parameter.startsWith("*"));
    const others = [...keywords].filter(([key]) => !named.includes(key));
    const takes = `${name} takes (${this.parameters.join(", ")})`;
    if (others[0] && !this.parameters.includes("**")) throw templateError(`${takes}, not "${others[0][0]}".`);
    if (positional.length > named.length && !this.parameters.includes("*")) {
      throw templateError(`${takes}, but got ${positional.length} arguments.`);
    }
    const args = this.parameters.map((parameter, index) => {
      if (parameter === "*") return positional.slice(named.length);
      if (parameter === "**") return Object.fromEntries(others);
      return index < positional.length ? positional[index] : keywords.get(parameter);
    });
    return this.run(...(args as never[]));
  }
}

/** A `Callable` whose parameters are named in one string, with spaces between. */
export function callable(parameters: string, run: (...args: never[]) => unknown): Callable {
  return new Callable(parameters.split(" ").filter(Boolean), run);
}

/** An object whose fields are fetched when they are named, such as `var.value`. */
export class Lookup {
  constructor(readonly find: (key: string) => Promise<unknown>) {}
}

/** The value, unless it is missing. */
export function defined<T>(value: T | Missing): T {
  if (value instanceof Missing) throw templateError(value.reason);
  return value;
}

/** The value as a condition or a comparison sees it. */
export function comparable(value: unknown): unknown {
  if (value instanceof Missing && value.actsAsNone) return null;
  return value instanceof Fragment || value instanceof Escaped ? print(value) : (defined(value) ?? null);
}

/** Whether the value is a dictionary: a `Map`, or an object with no special meaning. */
export function isMapping(value: unknown): value is object {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return false;
  return ![Date, Set, Timedelta, Escaped, Fragment, Identifier, Missing, Callable, Lookup].some(
    (type) => value instanceof type,
  );
}

export function entriesOf(value: unknown): [unknown, unknown][] {
  if (!isMapping(defined(value))) throw templateError(`expected a dictionary, not ${kindOf(value)}.`);
  return value instanceof Map ? [...value] : Object.entries(value as object);
}

/** The items that a loop visits: a list's items, a string's characters or a dictionary's keys. */
export function listOf(value: unknown): unknown[] {
  if (Array.isArray(defined(value))) return value as unknown[];
  if (value instanceof Fragment || value instanceof Escaped) return Array.from(print(value));
  if (typeof value === "string" || value instanceof Set) return Array.from(value as Iterable<unknown>);
  if (isMapping(value)) return entriesOf(value).map(([key]) => key);
  throw templateError(`expected a list, not ${kindOf(value)}.`);
}

export function numberOf(value: unknown): number {
  if (typeof defined(value) === "number" || typeof value === "boolean") return Number(value);
  if (typeof value === "bigint" && Number.isSafeInteger(Number(value))) return Number(value);
  throw templateError(`expected a number, not ${kindOf(value)}. \`| int\` or \`| float\` converts text.`);
}

/** The kind of a value, for errors, which never show the value itself. */
export function kindOf(value: unknown): string {
  if (value === null || value === undefined) return "none";
  if (Array.isArray(value)) return "a list";
  if (typeof value !== "object") return `a ${typeof value}`;
  if (value instanceof Callable) return "a function (call it with parentheses)";
  const type = value instanceof Date ? "date" : value.constructor?.name;
  return isMapping(value) ? "a dictionary" : `a ${type}`;
}

export function isTruthy(given: unknown): boolean {
  const value = comparable(given);
  if (value instanceof Timedelta) return value.milliseconds !== 0;
  return Array.isArray(value) || value instanceof Set || isMapping(value) ? listOf(value).length > 0 : Boolean(value);
}

const isNumeric = (value: unknown): value is number => ["number", "bigint", "boolean"].includes(typeof value);

export function isEqual(left: unknown, right: unknown): boolean {
  const [a, b] = [comparable(left), comparable(right)];
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => isEqual(item, b[i]));
  if (isMapping(a) && isMapping(b)) {
    const [first, second] = [entriesOf(a), new Map(entriesOf(b))];
    return (
      first.length === second.size && first.every(([key, field]) => second.has(key) && isEqual(field, second.get(key)))
    );
  }
  if ((a instanceof Date && b instanceof Date) || (isNumeric(a) && isNumeric(b))) return compare(a, b) === 0;
  return a instanceof Timedelta && b instanceof Timedelta ? a.milliseconds === b.milliseconds : a === b;
}

/** Negative if `left` sorts first. */
export function compare(left: unknown, right: unknown): number {
  const [a, b] = [comparable(left), comparable(right)];
  if (a instanceof Timedelta && b instanceof Timedelta) return a.milliseconds - b.milliseconds;
  const alike = (typeof a === "string" && typeof b === "string") || (a instanceof Date && b instanceof Date);
  if (!alike && !(isNumeric(a) && isNumeric(b))) throw templateError(`cannot order ${kindOf(a)} and ${kindOf(b)}.`);
  return (a as number) < (b as number) ? -1 : Number((a as number) > (b as number));
}

export function contains(whole: unknown, item: unknown): boolean {
  return typeof whole === "string" ? whole.includes(print(item)) : listOf(whole).some((each) => isEqual(each, item));
}

/** Python's `str()`. */
export function print(value: unknown): string {
  if (typeof value === "string") return value;
  if (defined(value) === null || value === undefined) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "number" || typeof value === "bigint") return String(value);
  if (value instanceof Date) return formatDate(ZonedDate.from(value), " ");
  if (value instanceof Escaped) return value.text;
  if (value instanceof Timedelta || value instanceof Fragment || value instanceof Identifier || value instanceof URL) {
    return value.toString();
  }
  if (Array.isArray(value) || value instanceof Set) return `[${listOf(value).map(represent).join(", ")}]`;
  if (!isMapping(value)) throw templateError(`cannot print ${kindOf(value)}.`);
  const fields = entriesOf(value).map(([key, field]) => `${represent(key)}: ${represent(field)}`);
  return `{${fields.join(", ")}}`;
}

const STRING_ESCAPES: Record<string, string> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Python's `repr()`. */
function represent(value: unknown): string {
  if (typeof value !== "string" && !(value instanceof Date)) return print(value);
  const text = print(value).replaceAll(/[\\\n\r\t]/g, (char) => STRING_ESCAPES[char] ?? char);
  return text.includes("'") && !text.includes('"') ? `"${text}"` : `'${text.replaceAll("'", "\\'")}'`;
}
