/**
 * Writes what most tasks return, JSON with dates and `undefined`, in devalue's format several times faster than devalue
 * does: a flat array of values, in which an array or an object holds the positions of its members.
 */
import { hasNamedFields } from "./codec-builtins.js";
import { formatTimestamp, precisionOf } from "./timestamp.js";

const UNDEFINED = -1;
/** Deeper values are left to devalue, which refuses what it could not read back. */
const DEEPEST = 64;
const NOT_PLAIN = Symbol("not plain");

/** Gives `undefined` for a value that holds anything else. */
export function encodePlain(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  const flat = new Flattener();
  try {
    flat.add(value, 0);
  } catch (thrown) {
    if (thrown === NOT_PLAIN) return undefined;
    throw thrown;
  }
  return JSON.stringify(flat.values);
}

class Flattener {
  readonly values: unknown[] = [];
  /** An object that is met twice stays one object, and repeated text is stored once. */
  private positions: Map<unknown, number> | undefined;

  add(value: unknown, depth: number): number {
    if (value === undefined) return UNDEFINED;
    if (value === null || typeof value === "boolean" || (Number.isFinite(value) && !Object.is(value, -0))) {
      return this.values.push(value) - 1;
    }
    const known = (this.positions ??= new Map()).get(value) as number | undefined;
    if (known !== undefined) return known;
    const position = this.values.push(value) - 1;
    this.positions.set(value, position);
    if (typeof value === "string") return position;
    if (typeof value !== "object" || depth === DEEPEST) throw NOT_PLAIN;
    this.values[position] = this.members(value, depth + 1);
    return position;
  }

  private members(value: object, depth: number): unknown {
    const prototype: unknown = Object.getPrototypeOf(value);
    if (prototype === Array.prototype) {
      const [items, positions] = [value as unknown[], [] as number[]];
      for (let index = 0; index < items.length; index++) {
        if (!(index in items)) throw NOT_PLAIN;
        positions.push(this.add(items[index], depth));
      }
      if (hasNamedFields(items)) throw NOT_PLAIN;
      return positions;
    }
    if (prototype === Date.prototype && !Number.isNaN(Number(value)) && Object.keys(value).length === 0)
      return precisionOf(value)
        ? ["Timestamp", this.add(formatTimestamp(value as Date), depth)]
        : ["Date", (value as Date).toISOString()];
    if (prototype !== Object.prototype || Object.getOwnPropertySymbols(value).length > 0) throw NOT_PLAIN;
    const fields: Record<string, unknown> = { ...value };
    for (const key of Object.keys(fields)) {
      if (key === "__proto__") throw NOT_PLAIN;
      fields[key] = this.add(fields[key], depth);
    }
    return fields;
  }
}
