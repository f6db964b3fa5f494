import { isPlainObject } from "./graph/plain-object.js";

/**
 * A copy of a decoded value in which `replace` has changed each leaf: all that is no array, plain object, map or set.
 * `rename` changes the names of objects' fields. Repeated and circular references stay so.
 */
export function replaceLeaves(
  root: unknown,
  replace: (leaf: unknown) => unknown,
  rename: (name: string) => string = (name) => name,
): unknown {
  const copies = new Map<object, unknown>();
  const start = <T>(value: object, copy: T): T => (copies.set(value, copy), copy);
  function visit(value: unknown): unknown {
    if (typeof value !== "object" || value === null) return replace(value);
    const known = copies.get(value);
    if (known) return known;
    if (value instanceof Date) return replace(value);
    if (Array.isArray(value)) {
      const copy = start<unknown[]>(value, []);
      // `forEach` would step through every hole of a sparse array.
      for (const index of Object.keys(value)) copy[Number(index)] = visit(value[Number(index)]);
      copy.length = value.length;
    } else if (value instanceof Map) {
      const copy = start(value, new Map());
      for (const [key, item] of value) copy.set(visit(key), visit(item));
    } else if (value instanceof Set) {
      const copy = start(value, new Set());
      for (const item of value) copy.add(visit(item));
    } else if (isPlainObject(value)) {
      const copy = start(value, Object.create(Object.getPrototypeOf(value) as object | null) as typeof value);
      for (const name of Object.keys(value)) {
        // Assigning to "__proto__", which JSON may hold, would change the copy's prototype.
        if (name !== "__proto__") copy[rename(name)] = visit(value[name]);
        else Object.defineProperty(copy, name, { value: visit(value[name]), enumerable: true });
      }
    } else start(value, replace(value));
    return copies.get(value);
  }
  return visit(root);
}

/** The leaves of a decoded value, as `replaceLeaves` finds them. */
export function leavesOf(value: unknown): unknown[] {
  const leaves: unknown[] = [];
  replaceLeaves(value, (leaf) => leaves.push(leaf));
  return leaves;
}
