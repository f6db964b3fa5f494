/** What `value.name` and `value[key]` give. Only a value's own data and the methods listed here can be reached. */
import { suggest } from "@taskflow/sdk/suggest";
import { formatDate, strftime, Timedelta, ZonedDate } from "./dates.js";
import { templateError } from "./error.js";
import {
  callable,
  comparable,
  defined,
  entriesOf,
  isMapping,
  kindOf,
  listOf,
  Lookup,
  Missing,
  numberOf,
  print,
} from "./values.js";

/** Removes `characters`, or white space, from the ends of a text. */
export function strip(text: string, characters?: string, { start = true, end = true } = {}): string {
  const goes = (char = ""): boolean => (characters === undefined ? /\s/.test(char) : characters.includes(char));
  let [from, to] = [0, text.length];
  if (start) while (from < to && goes(text[from])) from++;
  if (end) while (from < to && goes(text[to - 1])) to--;
  return text.slice(from, to);
}

export function replace(text: string, old: unknown, replacement: unknown, count = -1): string {
  let done = 0;
  return text.replaceAll(print(old), (found) => (count < 0 || done++ < count ? print(replacement) : found));
}

function split(text: string, separator: string | null = null, most = -1): string[] {
  const parts = separator === null ? (text.match(/\S+/g) ?? []) : text.split(separator);
  if (most < 0 || parts.length <= most + 1) return parts;
  const rest = separator === null ? text.replace(new RegExp(`^\\s*(\\S+\\s+){${most}}`), "") : undefined;
  return [...parts.slice(0, most), rest ?? parts.slice(most).join(separator ?? "")];
}

function stringMembers(text: string): Record<string, unknown> {
  return {
    upper: callable("", () => text.toUpperCase()),
    lower: callable("", () => text.toLowerCase()),
    strip: callable("chars", (chars?: string) => strip(text, chars)),
    lstrip: callable("chars", (chars?: string) => strip(text, chars, { end: false })),
    rstrip: callable("chars", (chars?: string) => strip(text, chars, { start: false })),
    split: callable("sep maxsplit", (sep?: string, most?: number) => split(text, sep, most)),
    replace: callable("old new count", (old, next, count?: number) => replace(text, old, next, count)),
    startswith: callable("prefix", (prefix) => [prefix].flat().some((each) => text.startsWith(print(each)))),
    endswith: callable("suffix", (suffix) => [suffix].flat().some((each) => text.endsWith(print(each)))),
    join: callable("items", (items) => listOf(items).map(print).join(text)),
    zfill: callable("width", (width) =>
      text.replace(/[^+-].*|$/s, (rest) => rest.padStart(numberOf(width) - text.length + rest.length, "0")),
    ),
  };
}

function dateMembers(date: ZonedDate): Record<string, unknown> {
  const { clock } = date;
  const scaled = (amounts: object, factor: number): Record<string, number> =>
    Object.fromEntries(Object.entries(amounts).map(([unit, amount]) => [unit, numberOf(amount) * factor]));
  const inZone = callable("tz", (zone) => new ZonedDate(date.getTime(), print(zone)));
  return {
    year: clock.getUTCFullYear(),
    month: clock.getUTCMonth() + 1,
    day: clock.getUTCDate(),
    hour: clock.getUTCHours(),
    minute: clock.getUTCMinutes(),
    second: clock.getUTCSeconds(),
    int_timestamp: Math.floor(date.getTime() / 1000),
    timestamp: callable("", () => date.getTime() / 1000),
    weekday: callable("", () => (clock.getUTCDay() + 6) % 7),
    isoweekday: callable("", () => clock.getUTCDay() || 7),
    date: callable("", () => date.midnight()),
    strftime: callable("format", (format) => strftime(date, print(format))),
    isoformat: callable("sep", (separator = "T") => formatDate(date, print(separator))),
    to_date_string: callable("", () => strftime(date, "%F")),
    to_datetime_string: callable("", () => strftime(date, "%F %T")),
    add: callable("**", (amounts: object) => date.add(scaled(amounts, 1))),
    subtract: callable("**", (amounts: object) => date.add(scaled(amounts, -1))),
    in_timezone: inZone,
    in_tz: inZone,
  };
}

function builtInMembers(value: unknown): Record<string, unknown> {
  if (typeof value === "string") return stringMembers(value);
  if (value instanceof Date) return dateMembers(ZonedDate.from(value));
  if (value instanceof Timedelta) {
    return { days: value.days, total_seconds: callable("", () => value.milliseconds / 1000) };
  }
  if (!isMapping(value)) return {};
  return {
    get: callable("key default", (key, fallback: unknown = null) => {
      const field = ownField(value, key);
      return field === undefined ? fallback : field;
    }),
    items: callable("", () => entriesOf(value)),
    keys: callable("", () => listOf(value)),
    values: callable("", () => entriesOf(value).map(([, field]) => field)),
  };
}

function ownField(value: unknown, key: unknown): unknown {
  if (value instanceof Map) return value.get(key);
  if (isMapping(value)) return Object.getOwnPropertyDescriptor(value, print(key))?.value;
  if (typeof key !== "number" || !(Array.isArray(value) || typeof value === "string")) return undefined;
  const items = listOf(value);
  return key < items.length && key >= -items.length ? (items.at(key) ?? null) : undefined;
}

/** `owner[key]`. `label` names the owner in errors. For a call, a method goes before a field of the same name. */
export function memberOf(owner: unknown, key: unknown, label: string, isCalled = false): unknown {
  if (owner instanceof Lookup) {
    if (!isCalled || key !== "get") return owner.find(print(key));
    return callable("key default", async (name, fallback: unknown) => {
      const found = await owner.find(print(name));
      return found instanceof Missing && fallback !== undefined ? fallback : found;
    });
  }
  // Passing it on lets `a.b.c | default(1)` cover a missing `b` too.
  if (owner instanceof Missing) return new Missing(owner.reason);
  const value = comparable(owner);
  const field = ownField(value, defined(key));
  if (field !== undefined && !isCalled) return field;
  const members = builtInMembers(value);
  const name = print(key);
  if (Object.hasOwn(members, name) && (isCalled || !isMapping(value))) return members[name];
  if (field !== undefined) return field;
  const known = isMapping(value) ? listOf(value).map(print) : Object.keys(members);
  const hint =
    known.length > 0 ? suggest(name, known) : `It is ${kindOf(value)}${isMapping(value) ? " with no fields" : ""}.`;
  return new Missing(`${label} has no "${name}". ${hint} For one that may be missing, use \`| default(...)\`.`);
}

/** Python's `value[start:stop:step]`. */
export function slice(value: unknown, bounds: unknown[]): unknown {
  const items = listOf(value);
  const [start, stop, step = 1] = bounds.map((bound) => (bound === null ? undefined : numberOf(bound)));
  if (step === 0) throw templateError("a slice's step cannot be 0.");
  const mirrored = (index?: number): number | undefined => (index === undefined ? undefined : -index - 1);
  const span = step > 0 ? items.slice(start, stop) : items.toReversed().slice(mirrored(start), mirrored(stop));
  const picked = span.filter((_item, index) => index % step === 0);
  return typeof value === "string" ? picked.join("") : picked;
}
