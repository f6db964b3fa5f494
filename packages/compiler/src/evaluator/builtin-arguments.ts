/** Checks that all which a built-in will read of its receiver and arguments is known, and that its work fits the budget. */
import { types } from "node:util";
import { ts } from "ts-morph";
import { requireQuickMatch } from "./backtracking.js";
import type { Use } from "./builtins.js";
import { argumentOf, calleeOf, callValue } from "./calls.js";
import { inspect, ITEMS_PER_STEP } from "./inspect.js";
import { withItems } from "./iteration.js";
import { natively, type Machine } from "./machine.js";
import { getMember } from "./members.js";
import type { BuiltinCall } from "./natives.js";
import { findProperty } from "./properties.js";
import { isReference } from "./references.js";
import { checkReflection } from "./reflection.js";
import { isAccess } from "./syntax.js";
import { isObject, Unknown } from "./unknown.js";

export const NEEDER = "This call";
const { prototype: array } = Array;
const { prototype: string } = String;
/** These take a time that does not depend on the receiver's size. */
const QUICK = new Set<unknown>([array.push, array.pop, array.at, string.at, string.charAt, string.charCodeAt]);
const PADDING = new Set<unknown>([string.repeat, string.padStart, string.padEnd]);
/** These pass each item of an iterable to a callback. */
const CALLING = new Set<unknown>([Array.from, Reflect.get(Object, "groupBy"), Reflect.get(Map, "groupBy")]);
/** These read any iterable given first, and those marked read a key and a value from each item. */
const ITERATING = new Map<unknown, boolean>([
  [Set, false],
  [WeakSet, false],
  [Map, true],
  [WeakMap, true],
  [Object.fromEntries, true],
  ...[...CALLING].map((fn) => [fn, false] as const),
]);
/** These take a date as its number. */
const NUMERIC = new Set<unknown>([Number, isNaN, isFinite, Math.min, Math.max, Math.abs, Date.prototype.setTime]);

/** What a built-in that can take a generator reads from it. */
export function itemsReadBy(fn: unknown): "items" | "pairs" | undefined {
  if (fn === Set || fn === Array.from) return "items";
  return fn === Map || fn === Object.fromEntries ? "pairs" : undefined;
}

/** Checks the receiver and the arguments, and gives the arguments to pass. */
export function prepare(call: BuiltinCall): unknown[] {
  const { fn, builtin, self, machine, node } = call;
  const callee = calleeOf(node);
  // Without a comparator, sorting compares the items as text.
  const sortsText = (fn === array.sort || fn === array.toSorted) && call.args[0] === undefined;
  let size = check(self, sortsText ? "t" : builtin.self, machine, isAccess(callee) ? callee.expression : node);
  if (!Array.isArray(self) && Reflect.get(array, fn.name) === fn) size += lengthOf(self, machine, node);
  const args = [...call.args];
  checkReflection(call);
  let total = QUICK.has(fn) ? 0 : size;
  const prepared = args.map((arg, index) => {
    const use = builtin.args[index] ?? builtin.args.at(-1)!;
    if (typeof arg === "function" && "fpmc".includes(use) && !isReference(arg))
      return wrap(arg, use, fn === array.filter, machine, argumentOf(node, index));
    if (!(arg instanceof Date && NUMERIC.has(fn))) total += check(arg, use, machine, argumentOf(node, index));
    return arg;
  });

  // The budget needs this number too, and an object's own code must compute it only once.
  if (PADDING.has(fn) && !isObject(self) && self !== undefined && self !== null && isObject(args[0]))
    prepared[0] = natively(node, () => +(args[0] as number));

  const [pattern, text] = types.isRegExp(self) ? [self, args[0]] : [args[0], self];
  if (types.isRegExp(pattern) && typeof text === "string") requireQuickMatch(pattern, text, machine, node);
  const isTyped = "BYTES_PER_ELEMENT" in fn;
  if (fn === Array.from || (isTyped && isObject(args[0])))
    machine.allow(node, lengthOf(args[0], machine, node), "items");
  else if (isTyped) machine.allow(node, typeof args[0] === "symbol" ? 0 : Number(args[0]), "items");
  // A longer array throws.
  else if (fn === Array && args.length === 1 && typeof args[0] === "number" && args[0] < 2 ** 32)
    machine.allow(node, args[0], "items");
  else
    machine.allow(
      node,
      machine.check(node, () => textSize(fn, self, prepared, size)),
      "characters",
    );
  machine.spend(node, total / ITEMS_PER_STEP);
  return prepared;
}

/** Throws a `Stop` unless the value is known as far as this use reads it. Gives its size, for the budget. */
function check(value: unknown, use: Use, machine: Machine, node: ts.Node): number {
  if (use === "v") return 0;
  if (!isObject(value)) return typeof value === "string" ? value.length : 0;
  if (use === "t" || use === "c") return inspect(value, "text", machine, node, "This string");
  if (use === "j") return inspect(value, "copy", machine, node, NEEDER);
  if (use === "n") return inspect(value, "lists", machine, node, NEEDER) * ITEMS_PER_STEP;
  if (use === "k" && isReference(value)) return 0;
  machine.need(machine.heap.see(value, node), node, NEEDER);
  if (use === "e" && Array.isArray(value))
    for (const item of value) if (item instanceof Unknown) machine.need(item, node, NEEDER);
  return Array.isArray(value) ? value.length : 0;
}

/** How many items an array, or an object posing as one, has. */
function lengthOf(value: unknown, machine: Machine, node: ts.Node): number {
  if (Array.isArray(value) || typeof value === "string") return value.length;
  if (!isObject(value) || !("length" in value)) return 0;
  return machine.check(node, () => {
    const length = getMember(value, "length", machine, node);
    inspect(length, "text", machine, node, NEEDER);
    return (typeof length !== "symbol" && Number(length)) || 0;
  });
}

/**
 * Runs `use` with the call's arguments. An iterable that the built-in reads is replaced by one that checks each item
 * as it is read, so that its code runs once and in the order that JavaScript gives.
 */
export function withIterable(
  { fn, args, machine, node: call, newTarget }: BuiltinCall,
  use: (args: unknown[]) => unknown,
): unknown {
  // A class throws at once without `new`.
  const pairs = "prototype" in fn && !newTarget ? undefined : ITERATING.get(fn);
  const [source, ...rest] = args;
  const node = argumentOf(call, 0);
  if (pairs === undefined || !isObject(machine.need(source, node, NEEDER))) return use(args);
  const { value, get } = findProperty(source as object, Symbol.iterator) ?? {};
  // The built-in throws before it reads anything if it is given a callback that is not one.
  const hasBadCallback =
    rest.length > 0 && typeof rest[0] !== "function" && (fn !== Array.from || rest[0] !== undefined) && CALLING.has(fn);
  if (hasBadCallback || (!get && (value === undefined || value === null))) return use(args);
  const known = (item: unknown): unknown => (check(item, "k", machine, node), item);
  const pairOf = (item: unknown): unknown => {
    if (!isObject(machine.need(item, node, NEEDER))) return item;
    const key = known(getMember(item, 0, machine, node));
    const pair = [key, getMember(item, 1, machine, node)];
    if (fn === Object.fromEntries) check(key, "t", machine, node);
    else if (fn === WeakMap) machine.heap.lend(pair[1]);
    return pair;
  };
  return withItems(source, machine, node, NEEDER, (items) => {
    let count = 0;
    const next = (): IteratorResult<unknown> => {
      const item = items.next();
      if (items.isDone) return { done: true, value: undefined };
      machine.allow(node, ++count, "items");
      return { done: false, value: pairs ? pairOf(item) : CALLING.has(fn) ? item : known(item) };
    };
    return use([{ [Symbol.iterator]: () => ({ next }) }, ...rest]);
  });
}

/** At most how long a text the call makes, where that can be far more than it was given. */
function textSize(fn: Function, self: unknown, args: unknown[], size: number): number {
  if (PADDING.has(fn)) {
    const count = typeof args[0] === "symbol" ? 0 : Number(args[0]);
    // An infinite count throws at once.
    return fn !== string.repeat ? count : count === Infinity ? 0 : size * count;
  }
  if (fn === array.join && Array.isArray(self))
    return size + self.length * (typeof args[0] === "string" ? args[0].length : 1);
  return 0;
}

/** A callback as the built-in calls it. Its result is checked for what the built-in does with it. */
function wrap(fn: Function, use: Use, isFilter: boolean, machine: Machine, node: ts.Node): Function {
  return function (this: unknown, ...args: unknown[]): unknown {
    machine.spend(node);
    const result = callValue(
      fn,
      this,
      args.map((arg) => machine.heap.see(arg, node)),
      machine,
      node,
    );
    const shown = ts.isArrowFunction(node) && !ts.isBlock(node.body) ? node.body : node;
    // `.filter(Boolean)` and `.filter((each) => each)` ask whether an item is there, not what its value will be.
    if (use === "p" && !(isFilter && result === args[0])) machine.need(result, shown, "This condition");
    else if (use === "c") inspect(result, "copy", machine, shown, NEEDER);
    else if (use !== "f") check(result, "k", machine, shown);
    return result;
  };
}
