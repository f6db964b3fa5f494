/** Runs a listed built-in natively, once all that it will read is known and its work fits the budget. */
import { types } from "node:util";
import { ts } from "ts-morph";
import { NEEDER, prepare, withIterable } from "./builtin-arguments.js";
import { isBuiltinObject, isConsoleMethod, type Builtin } from "./builtins.js";
import { argumentOf } from "./calls.js";
import { skipBuiltin } from "./effects/skip.js";
import { impurityOf } from "./impurity.js";
import { ITEMS_PER_STEP } from "./inspect.js";
import { isFatal, natively, type Machine } from "./machine.js";
import { changedFromOutside, mayWrite } from "./members.js";
import { isCarried, isReference, misuse } from "./references.js";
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

const { prototype: array } = Array;
/** These give an item, or nothing if it is not there. */
const LOOKUPS = new Set<unknown>([array.at, array.find, array.findLast, array.pop, array.shift, Map.prototype.get]);
const ITERATORS = new Set(["keys", "values", "entries"]);
const LOCKS = new Set<unknown>([Object.freeze, Object.seal, Object.preventExtensions]);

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
      const prepared = prepare(given === args ? call : { ...call, args: given });
      if (writes && !mayWrite(isKeyState ? args[0] : target, definedKey(call), args, machine, node)) {
        if (heap.isForeign(target)) return target;
        throw new Stop(changedFromOutside(node), node, NEEDER);
      }
      return apply(call, prepared);
    });
    account(call, target, result);
    return result instanceof Unknown && !result.cause.node ? machine.doubt(heap.see(result, node) as Unknown) : result;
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

function refusePrinting(value: unknown, machine: Machine, node: ts.Node): void {
  if (!machine.tolerant && [...machine.heap.reachable([value])].some(isReference)) throw misuse(node, "This string");
}
