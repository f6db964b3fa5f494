/** Lists as a length and a way to get one item, so that a product or a zip is never built in order to be mapped over. */
import { TaskflowError } from "@taskflow/sdk/errors";

export interface List<T> {
  readonly length: number;
  at(index: number): T;
}

/** Tuples, up to the shortest list or, with `fill`, the longest. */
export function zipLists<T>(lists: readonly List<T>[], fill?: { value: T }): List<T[]> {
  const lengths = lists.map((list) => list.length);
  return {
    length: lists.length === 0 ? 0 : fill ? Math.max(...lengths) : Math.min(...lengths),
    at: (index) => lists.map((list) => (fill && index >= list.length ? fill.value : list.at(index))),
  };
}

/** The items of each list in turn. */
export function concatLists<T>(lists: readonly List<T>[]): List<T> {
  let length = 0;
  const ends = lists.map((list) => (length += list.length));
  return {
    length,
    at(index) {
      const which = ends.findIndex((end) => index < end);
      return lists[which]!.at(index - (ends[which - 1] ?? 0));
    },
  };
}

/** The fields of one object per combination, the last key varying fastest. */
export function productOfLists<T>(lists: readonly (readonly [string, List<T>])[]): List<[string, T][]> {
  return {
    length: lists.reduce((length, [, list]) => length * list.length, 1),
    at(index) {
      const fields: [string, T][] = [];
      for (let position = lists.length - 1; position >= 0; position--) {
        const [key, list] = lists[position]!;
        fields.push([key, list.at(index % list.length)]);
        index = Math.floor(index / list.length);
      }
      return fields.reverse();
    },
  };
}

/** The value, if it is an array. `user` starts the error's sentence. */
export function expectArray(value: unknown, user: string): unknown[] {
  if (Array.isArray(value)) return value;
  const fix = isRecord(value) || value instanceof Map ? "Use entries() for its pairs" : "Give it an array";
  throw new TaskflowError("failed", `${user} needs a list, but got ${describeValue(value)}. ${fix}.`);
}

/** The pairs of an object or a `Map`. */
export function entriesOf(value: unknown): [unknown, unknown][] {
  if (value instanceof Map) return [...value];
  if (isRecord(value) || Array.isArray(value)) return Object.entries(value);
  throw new TaskflowError("failed", `entries() needs an object or a Map, but got ${describeValue(value)}.`);
}

/** `{ ...fixed, ...item }`, for an item that is an object. */
export function mergeItem(fixed: unknown, item: unknown): Record<string, unknown> {
  if (isRecord(item)) return { ...(fixed as object), ...item };
  throw new TaskflowError(
    "failed",
    `After partial(), each item must be an object, but this is ${describeValue(item)}.`,
  );
}

/** `of?.[key]`. */
export function fieldOf(of: unknown, key: string): unknown {
  return (of as Record<string, unknown> | null | undefined)?.[key];
}

/** A few words for a value of the wrong kind. */
function describeValue(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (typeof value === "string")
    return `the string ${JSON.stringify(value.slice(0, 60))}${value.length > 60 ? "..." : ""}`;
  if (typeof value !== "object") return `the ${typeof value} ${value as number}`;
  if (Array.isArray(value)) return "an array";
  return isRecord(value) ? "an object" : `a ${tagOf(value)}`;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return tagOf(value) === "Object";
}

function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}
