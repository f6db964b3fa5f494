/** What `| NAME` does. Each gets the value before it as its first argument. */
import type { FILTER_NAMES } from "@taskflow/sdk/jinja/names";
import { suggest } from "@taskflow/sdk/suggest";
import { Escaped, escapeUrl, htmlValue } from "../escape.js";
import { Fragment, Identifier, toJson } from "../fragment.js";
import { encodeMasked } from "../masking.js";
import { DATE_FORMS, ZonedDate } from "./dates.js";
import { templateError } from "./error.js";
import { memberOf, replace, strip } from "./members.js";
import { percentFormat, TESTS } from "./operators.js";
import {
  callable,
  compare,
  defined,
  entriesOf,
  isMapping,
  isTruthy,
  kindOf,
  listOf,
  Missing,
  numberOf,
  print,
  type Callable,
} from "./values.js";

/** The filter or test with this name. */
export function named<T>(what: string, table: Record<string, T>, name: string): T {
  if (Object.hasOwn(table, name)) return table[name] as T;
  throw templateError(`unknown ${what} "${name}". ${suggest(name, Object.keys(table))}`);
}

function attributeOf(item: unknown, path: unknown): unknown {
  if (path === undefined) return item;
  const keys = print(path).split(".");
  return keys.reduce((owner, key) => memberOf(owner, /^\d+$/.test(key) ? Number(key) : key, "an item"), item);
}

function sortKey(item: unknown, caseSensitive: unknown, attribute: unknown): unknown {
  const key = attributeOf(item, attribute);
  return typeof key === "string" && !caseSensitive ? key.toLowerCase() : key;
}

function sort(list: unknown, reverse: unknown, caseSensitive: unknown, attribute: unknown): unknown[] {
  const key = (item: unknown): unknown => sortKey(item, caseSensitive, attribute);
  return listOf(list).toSorted((a, b) => compare(key(a), key(b)) * (reverse ? -1 : 1));
}

function unique(list: unknown, caseSensitive: unknown, attribute: unknown): unknown[] {
  const seen = new Set<string>();
  return listOf(list).filter((item) => seen.size < seen.add(toJson(sortKey(item, caseSensitive, attribute))).size);
}

const pick = (items: unknown[], index: number): unknown =>
  items.length > 0 ? items.at(index) : new Missing("the list is empty.");

function selection(keep: boolean, list: unknown, attribute: unknown, test?: string, argument?: unknown): unknown[] {
  const passes = test === undefined ? isTruthy : named("test", TESTS, test);
  return listOf(list).filter((item) => passes(attributeOf(item, attribute), argument) === keep);
}

function map(list: unknown, [name, ...args]: unknown[], keywords: Record<string, unknown>): unknown[] {
  const each = (item: unknown): unknown => {
    if (name !== undefined) return applyFilter(print(name), [item, ...args], new Map(Object.entries(keywords)));
    const found = attributeOf(item, keywords.attribute);
    return found instanceof Missing ? (keywords.default ?? found) : found;
  };
  return listOf(list).map(each);
}

/** Jinja gives 0 for what is no number. Here that is an error, unless the template names a default. */
function toNumber(value: unknown, fallback: unknown, convert: (number: number) => number): unknown {
  if (typeof defined(value) === "bigint") return value;
  const text = typeof value === "boolean" ? String(Number(value)) : print(value).trim();
  if (/^-?\d{16,}$/.test(text) && convert === Math.trunc) return BigInt(text);
  if (/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text)) return convert(Number(text));
  if (fallback !== undefined) return fallback;
  throw templateError(`${kindOf(value)} does not read as a number. Give a default, as in \`| int(0)\`.`);
}

function round(value: unknown, precision = 0, method = "common"): number {
  const [number, scale] = [numberOf(value), 10 ** precision];
  if (method === "ceil" || method === "floor") return Math[method](number * scale) / scale;
  // Python rounds an exact half to the even neighbour.
  const isHalf = Math.abs((number * 2 ** (precision + 1)) % 2) === 1;
  if (isHalf && precision >= 0) return (2 * Math.round((number * scale) / 2)) / scale;
  return precision < 0 ? Math.round(number * scale) / scale : Number(number.toFixed(precision));
}

function truncate(value: unknown, length = 255, killWords: unknown = false, end = "...", leeway = 5): string {
  const characters = Array.from(print(value));
  if (characters.length <= length + leeway) return print(value);
  const kept = characters.slice(0, length - end.length).join("");
  return (killWords || !kept.includes(" ") ? kept : kept.slice(0, kept.lastIndexOf(" "))) + end;
}

function urlencode(value: unknown): Escaped {
  const inPath = (text: string): string => escapeUrl(text).replaceAll("%2F", "/");
  const inQuery = (part: unknown): string =>
    encodeMasked(print(part), (text) => escapeUrl(text).replaceAll("%20", "+"));
  if (!isMapping(value)) return new Escaped("url", encodeMasked(print(value), inPath));
  return new Escaped(
    "url",
    entriesOf(value)
      .map((pair) => pair.map(inQuery).join("="))
      .join("&"),
  );
}

function fromJson(value: unknown): unknown {
  const text = print(value);
  try {
    return JSON.parse(text);
  } catch {
    throw templateError("the text given to fromjson is not valid JSON.");
  }
}

function dateFilter(form: keyof typeof DATE_FORMS): Callable {
  return callable("value", (value: unknown) => {
    if (defined(value) instanceof Date) return DATE_FORMS[form](ZonedDate.from(value as Date));
    throw templateError(`the ${form} filter takes a date, not ${kindOf(value)}.`);
  });
}

const onText = (change: (text: string) => unknown): Callable => callable("value", (value) => change(print(value)));
const capitalize = (text: string): string => text.toLowerCase().replace(/^./u, (first) => first.toUpperCase());
const identifier = (name: unknown): Identifier => new Identifier([print(defined(name) ?? "")]);
const length = callable("value", (value) => listOf(value).length);
const escape = callable("value", (value) => new Escaped("html", htmlValue(print(value), value)));
const fallback = callable("value default_value boolean", (value: unknown, other: unknown = "", whenFalse: unknown) =>
  value instanceof Missing || (whenFalse && !isTruthy(value)) ? other : value,
);

const FILTERS: Record<(typeof FILTER_NAMES)[number], Callable> = {
  default: fallback,
  d: fallback,
  ident: callable("value", (value: unknown) => (Array.isArray(value) ? value.map(identifier) : identifier(value))),
  raw: onText((text) => new Fragment(text)),
  safe: onText((text) => new Escaped("html", text)),
  escape,
  e: escape,
  urlencode: callable("value", urlencode),
  tojson: callable("value indent", (value: unknown, indent?: number) => toJson(defined(value), indent)),
  fromjson: callable("value", fromJson),

  int: callable("value default", (value, other) => toNumber(value, other, Math.trunc)),
  float: callable("value default", (value, other) => toNumber(value, other, Number)),
  round: callable("value precision method", round),
  abs: callable("value", (value) => Math.abs(numberOf(value))),

  string: onText((text) => text),
  upper: onText((text) => text.toUpperCase()),
  lower: onText((text) => text.toLowerCase()),
  capitalize: onText(capitalize),
  title: onText((text) => text.replaceAll(/[^-\s({[<]+/g, capitalize)),
  trim: callable("value chars", (value, chars?: string) => strip(print(value), chars)),
  replace: callable("value old new count", (value, old, next, count?: number) =>
    replace(print(value), old, next, count),
  ),
  truncate: callable("value length killwords end leeway", truncate),
  indent: callable("value width first", (value, width = 4, first: unknown) =>
    print(value).replaceAll(first ? /^(?=.)/gm : /(?<=\n)(?=.)/g, " ".repeat(numberOf(width))),
  ),
  format: callable("value *", (value, args: unknown[]) => percentFormat(print(value), args)),

  length,
  count: length,
  first: callable("value", (value) => pick(listOf(value), 0)),
  last: callable("value", (value) => pick(listOf(value), -1)),
  list: callable("value", listOf),
  items: callable("value", entriesOf),
  join: callable("value d attribute", (value, separator = "", attribute) =>
    listOf(value)
      .map((item) => print(attributeOf(item, attribute)))
      .join(print(separator)),
  ),
  sort: callable("value reverse case_sensitive attribute", sort),
  dictsort: callable("value", (value) => sort(entriesOf(value), false, false, 0)),
  unique: callable("value case_sensitive attribute", unique),
  reverse: callable("value", (value: unknown) =>
    typeof value === "string" ? listOf(value).toReversed().join("") : listOf(value).toReversed(),
  ),
  sum: callable("value attribute start", (value, attribute, start = 0) =>
    listOf(value).reduce((total: number, item) => total + numberOf(attributeOf(item, attribute)), numberOf(start)),
  ),
  min: callable("value case_sensitive attribute", (value, cased, by) => pick(sort(value, false, cased, by), 0)),
  max: callable("value case_sensitive attribute", (value, cased, by) => pick(sort(value, true, cased, by), 0)),
  map: callable("value * **", map),
  select: callable("value test argument", (value, test, argument) => selection(true, value, undefined, test, argument)),
  reject: callable("value test argument", (value, test, argument) =>
    selection(false, value, undefined, test, argument),
  ),
  selectattr: callable("value attribute test argument", selection.bind(undefined, true)),
  rejectattr: callable("value attribute test argument", selection.bind(undefined, false)),

  ds: dateFilter("ds"),
  ds_nodash: dateFilter("ds_nodash"),
  ts: dateFilter("ts"),
  ts_nodash: dateFilter("ts_nodash"),
};

/** Applies a filter to `args[0]`. */
export function applyFilter(name: string, args: readonly unknown[], keywords: ReadonlyMap<string, unknown>): unknown {
  return named("filter", FILTERS, name).call(name, args, keywords);
}
