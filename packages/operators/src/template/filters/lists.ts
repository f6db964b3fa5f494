/** The filters that take lists and dictionaries. */
import { refuse } from "../error.js";
import { callable, type Callable } from "../python/callable.js";
import { compare, isEqual, sorted } from "../python/compare.js";
import { Dict, dictOf, DictView, Generator, itemsInAnyOrder, Tuple } from "../python/containers.js";
import { markedLike } from "../python/markup.js";
import { memberOf } from "../python/members.js";
import { operate } from "../python/operators.js";
import { reversed } from "../python/strings.js";
import {
  checkedLength,
  countOf,
  identityOf,
  indexed,
  isTruthy,
  itemsOf,
  Marked,
  Missing,
  plain,
  print,
  type Value,
} from "../python/values.js";

/** The field that a path such as `address.0.city` names. */
export function fieldAt(item: Value, givenPath: Value = null, fallback: Value = null): Value {
  const path = plain(givenPath);
  if (path === null) return item;
  const keys =
    typeof path === "string" ? path.split(".").map((key) => (/^\d+$/.test(key) ? BigInt(key) : key)) : [path];
  return keys.reduce((owner: Value, key) => {
    const field = memberOf(owner, key);
    return field instanceof Missing && fallback !== null ? fallback : field;
  }, item);
}

function folded(key: Value, isCaseSensitive: Value = false): Value {
  return (typeof key === "string" || key instanceof Marked) && !isTruthy(isCaseSensitive)
    ? print(key).toLowerCase()
    : key;
}

function sort(list: Value, reverse: Value = false, isCaseSensitive?: Value, attribute: Value = null): Value[] {
  const paths = typeof attribute === "string" ? attribute.split(",") : [attribute];
  const key = (item: Value): Value => paths.map((path) => folded(fieldAt(item, path), isCaseSensitive));
  return sorted(attribute === null ? itemsInAnyOrder(list) : itemsOf(list), key, isTruthy(reverse));
}

function dictsort(dict: Value, isCaseSensitive?: Value, by: Value = "key", reverse: Value = false): Value[] {
  if (by !== "key" && by !== "value") refuse('dictsort sorts by "key" or by "value".');
  const key = (entry: [Value, Value]): Value => folded(entry[by === "key" ? 0 : 1], isCaseSensitive);
  return sorted(dictOf(dict).entries(by === "key"), key, isTruthy(reverse)).map((entry) => new Tuple(entry));
}

function unique(list: Value, isCaseSensitive?: Value, attribute?: Value): Generator {
  const seen = new Set<string>();
  const isNew = (item: Value): boolean =>
    seen.size < seen.add(identityOf(folded(fieldAt(item, attribute), isCaseSensitive))).size;
  return new Generator(itemsOf(list).filter(isNew));
}

const pick = (items: readonly Value[], index: number): Value =>
  items.length > 0 ? (items.at(index) as Value) : new Missing("the list is empty.");

function extreme(direction: number): Callable {
  return callable("value case_sensitive? attribute?", (list, isCaseSensitive, attribute) => {
    const key = (item: Value): Value => folded(fieldAt(item, attribute), isCaseSensitive);
    const items = itemsInAnyOrder(list);
    if (items.length === 0) return pick(items, 0);
    return items.reduce((best, item) => (compare(key(item), key(best)) * direction > 0 ? item : best));
  });
}

function groupby(list: Value, attribute: Value, fallback?: Value, isCaseSensitive?: Value): Value[] {
  const key = (item: Value): Value => folded(fieldAt(item, attribute, fallback), isCaseSensitive);
  const groups: [Value, ...Value[]][] = [];
  for (const item of sorted(itemsOf(list), key)) {
    const last = groups.at(-1);
    if (last && isEqual(key(last[0]), key(item))) last.push(item);
    else groups.push([item]);
  }
  return groups.map((group) => new Tuple([fieldAt(group[0], attribute, fallback), group], ["grouper", "list"]));
}

function partsOf(count: Value): number {
  return countOf(count) > 0 ? checkedLength(countOf(count)) : refuse("a list is split by a number above 0.");
}

function batch(list: Value, linecount: Value, fill: Value = null): Generator {
  const [items, size] = [itemsOf(list), partsOf(linecount)];
  const rows = Array.from({ length: Math.ceil(items.length / size) }, (_row, at) =>
    items.slice(at * size, (at + 1) * size),
  );
  const last = rows.at(-1);
  if (last && fill !== null) while (last.length < size) last.push(fill);
  return new Generator(rows);
}

function slices(list: Value, count: Value, fill: Value = null): Generator {
  const [items, length] = [itemsOf(list), partsOf(count)];
  const longer = items.length % length;
  const startOf = (at: number): number => at * Math.floor(items.length / length) + Math.min(at, longer);
  const column = (_column: unknown, at: number): Value[] => [
    ...items.slice(startOf(at), startOf(at + 1)),
    ...(fill !== null && at >= longer ? [fill] : []),
  ];
  return new Generator(Array.from({ length }, column));
}

const length = callable("value", (value) =>
  BigInt(
    value instanceof Dict ? value.size : (typeof value === "string" ? indexed(value) : itemsInAnyOrder(value)).length,
  ),
);

export const LIST_FILTERS = {
  length,
  count: length,
  first: callable("value", (value) => pick(itemsOf(value), 0)),
  last: callable("value", (value) => (value instanceof Marked ? memberOf(value, -1n) : pick(itemsOf(value), -1))),
  random: callable("value", (value) => {
    const items = itemsOf(value);
    return pick(items, Math.floor(Math.random() * items.length));
  }),
  list: callable("value", (value) => [...itemsOf(value)]),
  items: callable(
    "value",
    (value) => new Generator(value instanceof Missing ? [] : new DictView(dictOf(value), "items").items()),
  ),
  join: callable("value d? attribute?", (value, separator = "", attribute) =>
    itemsOf(value)
      .map((item) => print(fieldAt(item, attribute)))
      .join(print(separator)),
  ),
  reverse: callable("value", (value) => {
    if (typeof value === "string" || value instanceof Marked) return markedLike(value, reversed(print(value)));
    const items = itemsOf(value).toReversed();
    return value instanceof Generator ? items : new Generator(items);
  }),
  sum: callable("value attribute? start?", (value, attribute, start = 0n) =>
    itemsInAnyOrder(value).reduce((total, item) => operate("+", total, fieldAt(item, attribute)), start),
  ),
  sort: callable("value reverse? case_sensitive? attribute?", sort),
  dictsort: callable("value case_sensitive? by? reverse?", dictsort),
  unique: callable("value case_sensitive? attribute?", unique),
  min: extreme(-1),
  max: extreme(1),
  groupby: callable("value attribute default? case_sensitive?", groupby),
  batch: callable("value linecount fill_with?", batch),
  slice: callable("value slices fill_with?", slices),
};
