/** Python's `==`, `<` and `in`. */
import { refuse } from "../error.js";
import { Dict, DictView, itemsInAnyOrder, Tuple } from "./containers.js";
import { Instance, isNumeric, kindOf, Missing, plain, textOf, type Value } from "./values.js";

/** The items of two lists or of two tuples. */
function sequences(a: Value, b: Value): [readonly Value[], readonly Value[]] | undefined {
  if (Array.isArray(a) && Array.isArray(b)) return [a, b];
  return a instanceof Tuple && b instanceof Tuple ? [a.values, b.values] : undefined;
}

function comparable(value: Value): Value {
  if (!(value instanceof Missing) || !value.actsAs) return plain(value);
  return value.actsAs === "none" ? null : value;
}

export function isEqual(left: Value, right: Value): boolean {
  const [a, b] = [comparable(left), comparable(right)];
  if (isNumeric(a) && isNumeric(b)) return compare(a, b) === 0;
  if (a === b || typeof a !== "object" || typeof b !== "object") return a === b;
  const lists = sequences(a, b);
  if (lists) return lists[0].length === lists[1].length && firstDifference(...lists) === -1;
  if (a instanceof Dict && b instanceof Dict) {
    const isInB = ([key, value]: [Value, Value]): boolean => b.get(key) !== undefined && isEqual(value, b.get(key)!);
    return a.size === b.size && a.entries(true).every(isInB);
  }
  if (a instanceof DictView && b instanceof DictView && a.part !== "values" && b.part !== "values") {
    return a.dict.size === b.dict.size && a.items(true).every((item) => contains(b, item));
  }
  if (!(a instanceof Instance && b instanceof Instance) || a.kind !== b.kind) return false;
  return a instanceof Missing || (a.identity() !== undefined && a.identity() === b.identity());
}

function firstDifference(a: readonly Value[], b: readonly Value[]): number {
  return a.findIndex((item, index) => index < b.length && !isEqual(item, b[index] as Value));
}

/** Python orders text by code point, and JavaScript by UTF-16 unit. */
function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

/** Negative if `left` sorts first, and `NaN` if either is `nan`. */
export function compare(left: Value, right: Value): number {
  const [a, b] = [plain(left), plain(right)];
  if (isNumeric(a) && isNumeric(b)) return a < b ? -1 : a > b ? 1 : a >= b ? 0 : NaN;
  if (typeof a === "string" && typeof b === "string") return compareText(a, b);
  const lists = sequences(a, b);
  if (lists) {
    const at = firstDifference(...lists);
    return at === -1 ? lists[0].length - lists[1].length : compare(lists[0][at] as Value, lists[1][at] as Value);
  }
  return (a instanceof Instance ? a.compare(b) : undefined) ?? refuse(`cannot order ${kindOf(a)} and ${kindOf(b)}.`);
}

export function contains(given: Value, item: Value): boolean {
  const whole = given instanceof Missing ? given : plain(given);
  if (typeof whole === "string") return whole.includes(textOf(item));
  if (whole instanceof Dict) return whole.get(comparable(item)) !== undefined;
  return itemsInAnyOrder(whole).some((each) => isEqual(each, item));
}

export const COMPARISONS = {
  "==": isEqual,
  "!=": (a, b) => !isEqual(a, b),
  "<": (a, b) => compare(a, b) < 0,
  "<=": (a, b) => compare(a, b) <= 0,
  ">": (a, b) => compare(a, b) > 0,
  ">=": (a, b) => compare(a, b) >= 0,
  in: (a, b) => contains(b, a),
  "not in": (a, b) => !contains(b, a),
} satisfies Record<string, (a: Value, b: Value) => boolean>;

/** A stable sort by a key. */
export function sorted<T>(items: readonly T[], key: (item: T) => Value, isReversed = false): T[] {
  const order = (a: Value, b: Value): number => {
    const result = compare(a, b);
    return Number.isNaN(result) ? refuse("cannot sort nan.") : isReversed ? -result : result;
  };
  return items
    .map((item) => ({ item, by: key(item) }))
    .sort((a, b) => order(a.by, b.by))
    .map(({ item }) => item);
}
