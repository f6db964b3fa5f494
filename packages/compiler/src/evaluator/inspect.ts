/** Native code would take an `Unknown` or a reference for an ordinary object, so values are inspected before it sees them. */
import type { ts } from "ts-morph";
import { findProperty } from "./properties.js";
import { isBuiltinObject } from "./builtins.js";
import { overBudget, type Machine } from "./machine.js";
import { isReference, misuse } from "./references.js";
import { isObject, Stop, Unknown, unknownAt } from "./unknown.js";

/** Built-ins handle about this many items in the time of one interpreted step. */
export const ITEMS_PER_STEP = 32;
const DEEPEST = 500;

/**
 * - `data` goes to the SDK: references and functions may sit anywhere in it.
 * - `copy` is copied or serialised: no references.
 * - `text` is turned into text or a number: no references, and nothing whose text depends on the machine.
 * - `lists` is flattened: only arrays are entered.
 */
export type Reading = "data" | "copy" | "text" | "lists";

/** Throws a `Stop` unless all of the value can be read in this way. Gives about how many characters it holds. */
export function inspect(value: unknown, reading: Reading, machine: Machine, node: ts.Node, needer: string): number {
  if (!isObject(value)) return typeof value === "string" ? value.length : 1;
  const open = new Set<object>();
  // Only the open objects are remembered, so one that is shared counts each time, as it does for the native code.
  const visit = (item: unknown): number => {
    if (!isObject(item)) return typeof item === "string" ? item.length + 1 : 1;
    const seen = machine.heap.see(item, node);
    if (seen instanceof Unknown) throw new Stop(seen, node, needer);
    if (isReference(item)) {
      if (reading === "copy" || reading === "text") throw misuse(node, needer);
      return 1;
    }
    if (reading === "text") refuseUnstableText(item, machine, node, needer);
    const entered = reading === "lists" || reading === "text" ? Array.isArray(item) || item instanceof Error : true;
    if (!entered || typeof item === "function" || open.has(item)) return 1;
    if (open.size > DEEPEST) throw overBudget(node, `nests more than ${DEEPEST} levels deep`);
    open.add(item);
    const contents = machine.heap.contents(item);
    machine.spend(node, 5 + contents.length / 4);
    let size = 1;
    for (const [, each] of contents) size += visit(each);
    open.delete(item);
    return size;
  };
  return visit(value);
}

/** The methods by which JavaScript turns an object into text or a number. */
const CONVERSIONS = [Symbol.toPrimitive, "toString", "valueOf"];

function refuseUnstableText(value: object, machine: Machine, node: ts.Node, needer: string): void {
  const inheritsKnown = isBuiltinObject(Object.getPrototypeOf(value)) && machine.heap.ledger.additions.size === 0;
  for (const key of inheritsKnown ? CONVERSIONS.filter((each) => Object.hasOwn(value, each)) : CONVERSIONS)
    machine.need(machine.heap.additions.find(value, key) ?? findProperty(value, key)?.value, node, needer);
  if (value instanceof Date) {
    const fix = "Call .toISOString() or .getTime() on the date.";
    throw new Stop(
      unknownAt("locale", node, "is a date, whose text depends on the machine's time zone", fix),
      node,
      needer,
    );
  }
  if (typeof value === "function") {
    throw new Stop(
      unknownAt("unsupported", node, "is a function, whose text changes when it is bundled"),
      node,
      needer,
    );
  }
}
