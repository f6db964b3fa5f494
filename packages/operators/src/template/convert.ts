/** Converts between JavaScript's values and a template's. */
import { isOpaque } from "@taskflow/sdk/exact-json";
import { Fragment, Identifier, ownText, type Hints, type Hole } from "../fragment.js";
import { Moment } from "./dates/moment.js";
import { Timedelta } from "./dates/timedelta.js";
import { refuse } from "./error.js";
import { Callable } from "./python/callable.js";
import { Dict } from "./python/containers.js";
import { Instance, Marked, Missing, print, unnamed, type Value } from "./python/values.js";

const isIndex = (key: string): boolean => /^(0|[1-9]\d{0,9})$/.test(key) && Number(key) < 2 ** 32 - 1;

/** A string whose parts are still known to be the author's text or values. */
export function fromFragment(fragment: Fragment): Marked {
  let text: string | undefined;
  return new Marked(() => (text ??= fragment.toString()), fragment);
}

/** A function of the user's. Keyword arguments reach it as one last object. */
function fromFunction(run: (...args: unknown[]) => unknown, owner: unknown): Callable {
  return new Callable(async (_name, positional, keywords) => {
    const args = [...positional, ...(keywords.size > 0 ? [new Dict(keywords)] : [])];
    return fromJs(await run.apply(owner, args.map(toArgument)));
  });
}

/** A copy for a template, so that `{% do %}` changes nothing of the caller's. A whole number becomes an int. */
export function fromJs(root: unknown): Value {
  const copies = new Map<object, Value>();
  const copy = (value: unknown, owner?: unknown): Value => {
    if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
    if (typeof value === "function") return fromFunction(value as () => unknown, owner);
    if (typeof value === "symbol") return new Missing("a value is a symbol, which a template cannot read.");
    if (typeof value !== "object" || value === null) return (value ?? null) as Value;
    if (value instanceof Date) return Moment.fromDate(value);
    if (value instanceof Fragment) return fromFragment(value);
    if (value instanceof Identifier || value instanceof URL) return new Marked(value.toString(), value);
    if (value instanceof Promise) return new Missing("a value is a promise. Put `await` before it.");
    if (value instanceof Uint8Array) return new Marked(() => refuse("bytes have no text. Decode them first."), value);
    const known = copies.get(value);
    if (known !== undefined) return known;
    if (Array.isArray(value) || value instanceof Set || ArrayBuffer.isView(value)) {
      const list: Value[] = [];
      copies.set(value, list);
      for (const item of Array.from(value as Iterable<unknown>)) list.push(copy(item));
      return list;
    }
    const text = ownText(value);
    if (text !== undefined) return text;
    if (isOpaque(value) && !(value instanceof Map) && Object.keys(value).length === 0) {
      return new Missing(`a value is an instance of ${value.constructor.name}, which has no fields. Pass its text.`);
    }
    const dict = new Dict();
    copies.set(value, dict);
    const entries: [unknown, unknown][] = value instanceof Map ? [...value] : Object.entries(value);
    for (const [key, field] of entries) if (field !== undefined) dict.set(copy(key), copy(field, value));
    dict.hasLostOrder = !(value instanceof Map) && dict.size > 1 && isIndex(entries[0]?.[0] as string);
    return dict;
  };
  return copy(root);
}

/** The value for an operator to bind. What JavaScript has no type for is given as its text. */
function toJs(given: Value): unknown {
  const value = unnamed(given);
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (Array.isArray(value)) return value.map(toJs);
  if (!(value instanceof Instance)) return value;
  if (value instanceof Marked) return value.carried;
  if (value instanceof Moment) return value.toDate() ?? value.isoformat();
  if (value instanceof Dict)
    return Object.fromEntries(value.entries(true).map(([key, field]) => [print(key), toJs(field)]));
  if (value instanceof Missing) return print(value);
  return value.items()?.map(toJs) ?? print(value);
}

/** The value for a function of the user's: every date is a `Date`, and a length of time is milliseconds. */
function toArgument(value: Value): unknown {
  if (value instanceof Moment) return new Date(Number(value.instant / 1000n));
  if (value instanceof Timedelta) return Number(value.length) / 1000;
  if (value instanceof Marked) return value.carried instanceof Uint8Array ? value.carried : print(value);
  if (value instanceof Dict) {
    return Object.fromEntries(value.entries(true).map(([key, field]) => [print(key), toArgument(field)]));
  }
  const items = value instanceof Instance && !(value instanceof Missing) ? value.items() : value;
  return Array.isArray(items) ? items.map(toArgument) : toJs(value);
}

/** Appends what `{{ value }}` prints. */
export function addValue(out: Fragment, value: Value, hints: Hints): void {
  const carried = toJs(value);
  if (carried instanceof Fragment) out.add(carried);
  else out.parts.push({ value: carried, text: textNow(value), fromTemplate: true, hints });
}

/** The template may change a list after printing it, so the text is made now. An error waits until text is asked for. */
function textNow(value: Value): Hole["text"] {
  try {
    const text = print(value);
    return () => text;
  } catch (error) {
    return () => {
      throw error;
    };
  }
}
