/** Runs a listed built-in natively, once all that it will read is known and its work fits the budget. */
import { ts } from "ts-morph";
import { requireQuickMatch } from "./backtracking.js";
import { isBuiltinObject, isConsoleMethod, type Builtin, type Use } from "./builtins.js";
import { argumentOf, calleeOf, callValue } from "./calls.js";
import { skipBuiltin } from "./effects/skip.js";
import { inspect, ITEMS_PER_STEP } from "./inspect.js";
import { toList } from "./iteration.js";
import { isFatal, type Machine } from "./machine.js";
import { changedFromOutside, mayWrite } from "./members.js";
import { isReference, misuse } from "./references.js";
import { isAccess } from "./syntax.js";
import { isObject, refuse, Stop, Unknown, unknownAt } from "./unknown.js";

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
/** These give an item, or nothing if it is not there. */
const LOOKUPS = new Set<unknown>([array.at, array.find, array.findLast, array.pop, array.shift, Map.prototype.get]);
/** These read any iterable given first, and those marked read a key and a value from each item. */
const ITERATING = new Map<unknown, boolean>([
  [Set, false],
  [WeakSet, false],
  [Map, true],
  [WeakMap, true],
  [Object.fromEntries, true],
  [Array.from, false],
]);
const DATE_WITH_ZONE = /^\d{4}(-\d\d){0,2}$|\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|GMT|UTC|(GMT|UTC)?[+-]\d\d:?\d\d)$/;

export function callBuiltin(call: BuiltinCall): unknown {
  const { fn, builtin, self, args, machine, node, newTarget } = call;
  if (isConsoleMethod(fn)) return args.forEach((arg, index) => refusePrinting(arg, machine, argumentOf(node, index)));
  if (fn === Boolean && isReference(args[0]) && ts.isCallExpression(node))
    throw misuse(argumentOf(node, 0), "This condition");
  if (fn === Object.freeze && isObject(args[0]) && machine.heap.isForeign(args[0])) {
    // Of a library's object, such as a schema, nothing is lost by leaving it as it is.
    if (isBuiltinObject(args[0])) mayWrite(args[0], undefined, [], machine, node);
    return args[0];
  }
  // Neither counts as a write, but both outlast this extraction.
  if (fn === Object.freeze && !Object.isFrozen(args[0])) machine.heap.touch(args[0] as object);
  if (args[0] instanceof RegExp && args[0].sticky) machine.heap.touch(args[0]);
  const impurity = impurityOf(call);
  if (impurity) return impurity;
  const target = builtin.writes === "first" ? args[0] : self;
  const writes = builtin.writes !== undefined || (self instanceof RegExp && (self.global || self.sticky));
  try {
    const prepared = prepare(call);
    if (writes && !mayWrite(target, undefined, args, machine, node)) {
      throw new Stop(changedFromOutside(node), node, NEEDER);
    }
    const result: unknown = newTarget ? Reflect.construct(fn, prepared, newTarget) : Reflect.apply(fn, self, prepared);
    if (Array.isArray(target)) machine.allow(node, target.length, "items");
    if (typeof result === "string" || (Array.isArray(result) && result !== self && builtin.yields !== "element")) {
      machine.allow(node, result.length, typeof result === "string" ? "characters" : "items");
      machine.spend(node, result.length / ITEMS_PER_STEP);
    }
    if (LOOKUPS.has(fn) && isReference(result)) machine.noteLookup(node);
    if (self instanceof WeakMap) machine.heap.lend(result);
    return result;
  } catch (error) {
    if (!(error instanceof Stop) || isFatal(error)) throw error;
    const isCallback = (arg: unknown, index: number): boolean =>
      typeof arg === "function" || (arg instanceof Unknown && "fpm".includes(builtin.args[index] ?? "v"));
    const hasEffects = writes || args.some(isCallback);
    if (!machine.tolerant && (hasEffects || error.unknown.cause.kind === "reference")) throw error;
    machine.doubts++;
    return skipBuiltin(builtin, self, args, node, new Unknown(error.unknown.cause, [], error.unknown.steps), machine);
  }
}

function refusePrinting(value: unknown, machine: Machine, node: ts.Node): void {
  if (!machine.tolerant && [...machine.heap.reachable([value])].some(isReference)) throw misuse(node, "This string");
}

/** The result of a call that, with these arguments, reads the clock, the time zone or the locale. */
function impurityOf({ fn, args, node, newTarget }: BuiltinCall): Unknown | undefined {
  if (fn === Date && (!newTarget || args.length === 0)) return unknownAt("clock", node, "reads the clock");
  const isLocalText =
    typeof args[0] === "string" && !DATE_WITH_ZONE.test(args[0]) && !Number.isNaN(Date.parse(args[0]));
  if ((fn === Date && args.length > 1) || ((fn === Date || fn === Date.parse) && isLocalText)) {
    return unknownAt(
      "locale",
      node,
      "depends on the machine's time zone",
      'Name the zone: new Date("2030-01-31T06:00:00Z").',
    );
  }
  if (fn === string.localeCompare && args[1] === undefined) {
    return unknownAt("locale", node, "depends on the machine's locale", 'Name the locale: a.localeCompare(b, "en").');
  }
  if (fn === Object.create && args.length > 1) throw refuse("unsupported", node, "defines property descriptors");
  return undefined;
}

/** Checks the receiver and the arguments, and gives the arguments to pass. */
function prepare(call: BuiltinCall): unknown[] {
  const { fn, builtin, self, machine, node } = call;
  const callee = calleeOf(node);
  // Without a comparator, sorting compares the items as text.
  const sortsText = (fn === array.sort || fn === array.toSorted) && call.args[0] === undefined;
  const size = check(self, sortsText ? "t" : builtin.self, machine, isAccess(callee) ? callee.expression : node);
  const args = [...call.args];
  const pairs = ITERATING.get(fn);
  if (pairs !== undefined) args[0] = readIterable(args[0], pairs, machine, argumentOf(node, 0));
  let total = QUICK.has(fn) ? 0 : size;
  const prepared = args.map((arg, index) => {
    const use = builtin.args[index] ?? builtin.args.at(-1)!;
    if (typeof arg === "function" && "fpmc".includes(use) && !isReference(arg))
      return wrap(arg, use, fn === array.filter, machine, argumentOf(node, index));
    if (!(arg instanceof Date && fn === Number)) total += check(arg, use, machine, argumentOf(node, index));
    return arg;
  });

  const [pattern, text] = self instanceof RegExp ? [self, args[0]] : [args[0], self];
  if (pattern instanceof RegExp && typeof text === "string") requireQuickMatch(pattern, text, machine, node);
  if (fn === Array.from || (fn === Array && args.length === 1)) {
    machine.allow(
      node,
      fn === Array ? Number(typeof args[0] === "number" && args[0]) : lengthOf(args[0], machine, node),
      "items",
    );
  } else machine.allow(node, textSize(fn, self, args, size), "characters");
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
  return use === "k" && !Array.isArray(value) ? 0 : lengthOf(value, machine, node);
}

/** How many items an array, or an object posing as one, has. */
function lengthOf(value: unknown, machine: Machine, node: ts.Node): number {
  if (Array.isArray(value) || typeof value === "string") return value.length;
  if (!isObject(value) || !("length" in value)) return 0;
  const length = machine.heap.see(value.length, node);
  inspect(length, "text", machine, node, NEEDER);
  return Number(length) || 0;
}

function readIterable(value: unknown, pairs: boolean, machine: Machine, node: ts.Node): unknown {
  if (!isObject(machine.need(value, node, NEEDER)) || !(Symbol.iterator in (value as object))) return value;
  const items = toList(value, machine, node, NEEDER);
  if (!pairs) return items;
  for (const item of items) {
    check(item, "o", machine, node);
    if (isObject(item)) check(Reflect.get(item, 0), "k", machine, node);
  }
  return items;
}

/** At most how long a text the call makes, where that can be far more than it was given. */
function textSize(fn: Function, self: unknown, args: unknown[], size: number): number {
  if (fn === string.repeat) return size * Number(args[0]);
  if (fn === string.padStart || fn === string.padEnd) return Number(args[0]);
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
