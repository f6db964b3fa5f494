/** What `value.name`, `value[key]` and `value[a:b]` give. Only data and the methods listed here can be reached. */
import { suggest } from "@taskflow/sdk/suggest";
import { escapeHtml } from "../../escape.js";
import { Moment } from "../dates/moment.js";
import { membersOfMoment } from "../dates/members.js";
import { refuse } from "../error.js";
import { Callable, method, own, type Members } from "./callable.js";
import { isEqual, sorted } from "./compare.js";
import { Dict, dictOf, DictView, pairsOf, Range, Tuple } from "./containers.js";
import { braceFormat } from "./format.js";
import { markedLike, Markup } from "./markup.js";
import { STRING_MEMBERS } from "./strings.js";
import {
  countOf,
  expected,
  indexed,
  Instance,
  isTruthy,
  itemsOf,
  kindOf,
  Missing,
  plain,
  print,
  represent,
  type Value,
} from "./values.js";

function indexIn(list: Value, item: Value): number {
  const index = itemsOf(list).findIndex((each) => isEqual(each, item));
  return index === -1 ? refuse("the list does not hold that item.") : index;
}

/** A method that changes its owner, and gives `None`. */
function change<Self>(signature: string, run: (self: Self, ...args: Value[]) => unknown): (self: Self) => Value {
  return method(signature, (self: Self, ...args) => {
    run(self, ...args);
    return null;
  });
}

const SEQUENCE_MEMBERS: Members<Value> = {
  index: method("value", (list, item) => BigInt(indexIn(list, item))),
  count: method("value", (list, item) => BigInt(itemsOf(list).filter((each) => isEqual(each, item)).length)),
};

const LIST_MEMBERS: Members<Value[]> = {
  ...SEQUENCE_MEMBERS,
  append: change("item", (list, item) => list.push(item)),
  extend: change("items", (list, items) => [...itemsOf(items)].forEach((item) => list.push(item))),
  insert: change("index item", (list, index, item) => list.splice(countOf(index), 0, item)),
  remove: change("item", (list, item) => list.splice(indexIn(list, item), 1)),
  clear: change("", (list) => list.splice(0)),
  reverse: change("", (list) => list.reverse()),
  sort: change("reverse?", (list, reverse = false) =>
    Object.assign(
      list,
      sorted(list, (item) => item, isTruthy(reverse)),
    ),
  ),
  copy: method("", (list) => [...list]),
  pop: method("index?", (list, index = -1n) =>
    list.at(countOf(index)) === undefined
      ? refuse("the list has no such item to pop.")
      : (list.splice(countOf(index), 1)[0] as Value),
  ),
};

/** Adds what `dict(source, **keywords)` would hold. */
export function update(dict: Dict, source: Value = [], keywords: Value = []): Dict {
  for (const from of [source, keywords]) {
    if (from instanceof Dict) dict.hasLostOrder ||= from.hasLostOrder;
    for (const [key, value] of from instanceof Dict ? from.entries(true) : pairsOf(from)) dict.set(key, value);
  }
  return dict;
}

function fieldOr(dict: Dict, key: Value, fallback: Value = null): Value {
  const value = dict.get(key);
  return value === undefined ? fallback : value;
}

const DICT_MEMBERS: Members<Dict> = {
  get: method("key default?", fieldOr),
  keys: method("", (dict) => new DictView(dict, "keys")),
  values: method("", (dict) => new DictView(dict, "values")),
  items: method("", (dict) => new DictView(dict, "items")),
  copy: method("", (dict) => update(new Dict(), dict)),
  clear: change("", (dict) => dict.entries(true).forEach(([key]) => dict.delete(key))),
  update: change("* **", (dict, sources, keywords) => update(dict, itemsOf(sources)[0], keywords)),
  setdefault: method("key default?", (dict, key, fallback) => {
    dict.set(key, fieldOr(dict, key, fallback));
    return fieldOr(dict, key);
  }),
  pop: method("key default?", (dict, key, fallback?: Value) => {
    if (dict.get(key) === undefined && fallback === undefined) refuse("the dictionary has no such key to pop.");
    const value = fieldOr(dict, key, fallback);
    dict.delete(key);
    return value;
  }),
};

const TEXT_MEMBERS: Members<string> = {
  ...STRING_MEMBERS,
  format_map: method("mapping", (text, dict) => braceFormat(text, [], dictOf(dict), memberOf)),
  format: method("* **", (text, args, keywords) => braceFormat(text, args as Value[], keywords as Dict, memberOf)),
};

const FLOAT_MEMBERS: Members<number> = { is_integer: method("", (value) => Number.isInteger(value)) };

function membersOf(value: Value): Members<never> {
  if (typeof value === "string") return TEXT_MEMBERS;
  if (typeof value === "number") return FLOAT_MEMBERS;
  if (Array.isArray(value)) return LIST_MEMBERS;
  if (value instanceof Dict) return DICT_MEMBERS;
  if (value instanceof Moment) return membersOfMoment(value);
  return value instanceof Tuple || value instanceof Range ? SEQUENCE_MEMBERS : {};
}

const SEARCHES = /^(startswith|endswith|r?find|r?index|count)$/;

/** Jinja's versions differ in which arguments of a `Markup`'s method they escape, so none may need it. */
function markupMethod(markup: Markup, { call }: Callable): Callable {
  const mark = (value: Value): Value => {
    if (value instanceof Tuple) return new Tuple(value.values.map(mark));
    return Array.isArray(value) ? value.map(mark) : typeof value === "string" ? markedLike(markup, value) : value;
  };
  return new Callable(async (name, positional, keywords) => {
    for (const arg of [...positional, ...keywords.values()]) {
      const text = Array.isArray(arg) ? arg.map(print).join("") : print(arg);
      if (escapeHtml(text) !== text) refuse(`${name} of escaped text cannot take quotes, <, > or &. Use a filter.`);
    }
    return mark(await call(name, positional, keywords));
  });
}

/** The attribute or method with this name, and not a dictionary's item. */
export function attributeOf(owner: Value, name: string): Value | undefined {
  const value = plain(owner);
  const member = own(membersOf(value), name)?.(value as never);
  if (owner instanceof Markup && member instanceof Callable && !SEARCHES.test(name)) return markupMethod(owner, member);
  return member === undefined && value instanceof Instance ? value.attribute(name) : member;
}

export function attributeNamesOf(value: Value): string[] {
  return [...(value instanceof Instance ? value.attributeNames() : []), ...Object.keys(membersOf(value))];
}

function isIndexable(value: Value): boolean {
  return typeof value === "string" || Array.isArray(value) || value instanceof Tuple || value instanceof Range;
}

function itemOf(owner: Value, key: Value): Value | undefined {
  const value = plain(owner);
  if (value instanceof Dict) return value.get(key);
  if (!isIndexable(value) || (typeof key !== "bigint" && typeof key !== "boolean")) return undefined;
  const item = indexed(value).at(Number(key));
  return typeof item === "string" ? markedLike(owner, item) : item;
}

/** `owner[key]` or `owner.key`. `label` names the owner in errors. For a call, a method goes before an item. */
export function memberOf(owner: Value, givenKey: Value, label = "an item", isCalled = false): Value {
  // Passing it on lets `a.b.c | default(1)` cover a missing `b` too.
  if (owner instanceof Missing) return new Missing(owner.reason);
  const key = plain(givenKey);
  const item = itemOf(owner, key);
  if (item !== undefined && !isCalled) return item;
  const attribute = typeof key === "string" ? attributeOf(owner, key) : undefined;
  if (attribute !== undefined) return attribute;
  if (item !== undefined) return item;
  return new Missing(() => {
    const value = plain(owner);
    const known = value instanceof Dict ? value.entries(true).map(([name]) => print(name)) : attributeNamesOf(value);
    const hint = known.length > 0 && typeof key === "string" ? suggest(key, known) : `It is ${kindOf(value)}.`;
    const name = typeof key === "string" ? `"${key}"` : `item ${represent(key)}`;
    return `${label} has no ${name}. ${hint} For one that may be missing, use \`| default(...)\`.`;
  });
}

/** `owner[start:stop:step]`. */
export function slice(owner: Value, bounds: readonly Value[]): Value {
  const value = plain(owner);
  if (!isIndexable(value)) return expected("a list or a string", value, "`| list` makes one.");
  const [start, stop, step = 1] = bounds.map((bound) => (bound === null ? undefined : countOf(bound)));
  if (step === 0) refuse("a slice's step cannot be 0.");
  if (value instanceof Range) return value.slice(start, stop, step);
  const mirrored = (index?: number): number | undefined => (index === undefined ? undefined : -index - 1);
  const span =
    step > 0
      ? itemsOf(indexed(value).slice(start, stop))
      : itemsOf(value).toReversed().slice(mirrored(start), mirrored(stop));
  const picked = span.filter((_item, index) => index % step === 0);
  if (typeof value === "string") return markedLike(owner, (picked as string[]).join(""));
  return value instanceof Tuple ? new Tuple(picked) : picked;
}
