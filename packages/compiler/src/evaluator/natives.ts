/** Runs a listed built-in natively, once all that it will read is known and its work fits the budget. */
import { types } from "node:util";
import { ts } from "ts-morph";
import { findProperty } from "./properties.js";
import { requireQuickMatch } from "./backtracking.js";
import { isBuiltinObject, isConsoleMethod, type Builtin, type Use } from "./builtins.js";
import { argumentOf, calleeOf, callValue } from "./calls.js";
import { skipBuiltin } from "./effects/skip.js";
import { impurityOf } from "./impurity.js";
import { checkReflection } from "./reflection.js";
import { inspect, ITEMS_PER_STEP } from "./inspect.js";
import { withItems } from "./iteration.js";
import { isFatal, natively, type Machine } from "./machine.js";
import { changedFromOutside, getMember, mayWrite } from "./members.js";
import { isCarried, isReference, misuse } from "./references.js";
import { isAccess } from "./syntax.js";
import { isObject, Stop, Unknown } from "./unknown.js";

export interface BuiltinCall {
  fn: Function;
  builtin: Builtin;
  self: unknown;
  args: unknown[];
  machine: Machine;
  node: ts.Node;
  /** Present for `new`. */
  newTarget?: Function;
}

const NEEDER = "This call";
const { prototype: array } = Array;
const { prototype: string } = String;
/** These take a time that does not depend on the receiver's size. */
const QUICK = new Set<unknown>([array.push, array.pop, array.at, string.at, string.charAt, string.charCodeAt]);
const PADDING = new Set<unknown>([string.repeat, string.padStart, string.padEnd]);
/** These give an item, or nothing if it is not there. */
const LOOKUPS = new Set<unknown>([array.at, array.find, array.findLast, array.pop, array.shift, Map.prototype.get]);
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
const LOCKS = new Set<unknown>([Object.freeze, Object.seal, Object.preventExtensions]);

/** What a built-in that can take a generator reads from it. */
export function itemsReadBy(fn: unknown): "items" | "pairs" | undefined {
  if (fn === Set || fn === Array.from) return "items";
  return fn === Map || fn === Object.fromEntries ? "pairs" : undefined;
}

export function callBuiltin(call: BuiltinCall): unknown {
  const { fn, builtin, self, args, machine, node } = call;
  const { heap } = machine;
  if (isConsoleMethod(fn)) return args.forEach((arg, index) => refusePrinting(arg, machine, argumentOf(node, index)));
  // No value depends on it, as `stack` cannot be read.
  if (fn === Error.captureStackTrace) return undefined;
  if (fn === Object.prototype.toString && isReference(self) && isCarried(node, machine)) return "[object Object]";
  if (fn === Boolean && isReference(args[0]) && ts.isCallExpression(node))
    throw misuse(argumentOf(node, 0), "This condition");
  if (LOCKS.has(fn) && isObject(args[0]) && heap.isForeign(args[0])) {
    // Of a library's object, such as a schema, nothing is lost by leaving it as it is.
    if (isBuiltinObject(args[0])) mayWrite(args[0], undefined, [], machine, node);
    return args[0];
  }
  // Neither counts as a write, but both outlast this extraction.
  if (LOCKS.has(fn) && !Object.isFrozen(args[0]) && !(args[0] instanceof Unknown)) heap.touch(args[0] as object);
  if (types.isRegExp(args[0]) && flagOf(args[0], "sticky")) heap.touch(args[0]);
  const target = builtin.writes === "first" ? args[0] : self;
  // What a package keeps in a weak collection, such as a compiled private field, is state of the key.
  const isKeyState =
    (types.isWeakMap(self) || types.isWeakSet(self)) && heap.packages.owners.has(self) && isObject(args[0]);
  const isStateful =
    (fn === RegExp.prototype.test || fn === RegExp.prototype.exec) &&
    types.isRegExp(self) &&
    (flagOf(self, "global") || flagOf(self, "sticky"));
  const writes = (builtin.writes !== undefined || isStateful) && isObject(target);
  try {
    const impurity = impurityOf(call);
    if (impurity) return machine.doubt(impurity);
    const result = withIterable(call, (given) => {
      const prepared = prepare({ ...call, args: given });
      if (writes && !mayWrite(isKeyState ? args[0] : target, definedKey(call), args, machine, node)) {
        if (heap.isForeign(target)) return target;
        throw new Stop(changedFromOutside(node), node, NEEDER);
      }
      return apply(call, prepared);
    });
    account(call, target, result);
    return result;
  } catch (error) {
    if (!(error instanceof Stop) || isFatal(error)) throw error;
    const isCallback = (arg: unknown, index: number): boolean =>
      typeof arg === "function" || (arg instanceof Unknown && "fpm".includes(builtin.args[index] ?? "v"));
    const hasEffects = writes || args.some(isCallback);
    if (!machine.tolerant && (hasEffects || error.unknown.cause.kind === "reference")) throw error;
    machine.doubt(error.unknown);
    return skipBuiltin(builtin, self, args, node, new Unknown(error.unknown.cause, [], error.unknown.steps), machine);
  }
}

/** A flag as the expression was made with it, whatever a subclass says. */
function flagOf(pattern: RegExp, name: "global" | "sticky"): boolean {
  return Reflect.get(RegExp.prototype, name, pattern);
}

/** The one property that the call writes, where it names one. */
function definedKey({ fn, args }: BuiltinCall): PropertyKey | undefined {
  return fn === Object.defineProperty && typeof args[1] === "string" ? args[1] : undefined;
}

function apply({ fn, builtin, self, machine, node, newTarget }: BuiltinCall, args: unknown[]): unknown {
  if (newTarget) return natively(node, () => Reflect.construct(fn, args, newTarget));
  // A lost property stays unknown whatever is written over it.
  const [target] = args;
  const lost =
    builtin.writes === "first" && isObject(target) && !Array.isArray(target) ? machine.heap.lostIn(target) : [];
  try {
    return natively(node, () => Reflect.apply(fn, self, args));
  } finally {
    for (const [key, value] of lost) Reflect.defineProperty(target as object, key, { value });
  }
}

/** Tells the budget and the heap what a call has made. */
function account({ fn, builtin, self, args, machine, node }: BuiltinCall, target: unknown, result: unknown): void {
  const { heap } = machine;
  if (Array.isArray(target)) machine.allow(node, target.length, "items");
  if (typeof result === "string" || (Array.isArray(result) && result !== self && builtin.yields !== "element")) {
    machine.allow(node, result.length, typeof result === "string" ? "characters" : "items");
    machine.spend(node, result.length / ITEMS_PER_STEP);
  }
  if (LOOKUPS.has(fn) && isReference(result)) machine.noteLookup(node);
  if (self instanceof WeakMap) heap.lend(result);
  if (fn === WeakMap.prototype.set)
    heap.hold((heap.packages.owners.has(self as object) ? args[0] : self) as object, [args[1]]);
  if (ITERATORS.has(fn.name) && isObject(self) && isObject(result) && !Array.isArray(result)) {
    heap.hold(result, [self]);
    heap.follow(result, self);
  }
  if (builtin.yields === "nothing" && result instanceof URL) {
    heap.hold(result, [result.searchParams]);
    heap.follow(result, result.searchParams);
    heap.follow(result.searchParams, result);
  }
}

const ITERATORS = new Set(["keys", "values", "entries"]);

function refusePrinting(value: unknown, machine: Machine, node: ts.Node): void {
  if (!machine.tolerant && [...machine.heap.reachable([value])].some(isReference)) throw misuse(node, "This string");
}

/** Checks the receiver and the arguments, and gives the arguments to pass. */
function prepare(call: BuiltinCall): unknown[] {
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
function withIterable({ fn, args, machine, node: call }: BuiltinCall, use: (args: unknown[]) => unknown): unknown {
  const pairs = ITERATING.get(fn);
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
