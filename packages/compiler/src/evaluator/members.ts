/** Reading and writing properties: the two doors through which interpreted code could reach or change the compiler. */
import { types } from "node:util";
import type { ts } from "ts-morph";
import { builtinOf, isBuiltinObject, unlistedBuiltin } from "./builtins.js";
import { escape } from "./effects/skip.js";
import { inspect } from "./inspect.js";
import { asThrown, natively, type Machine } from "./machine.js";
import { isReference, misuse } from "./references.js";
import { isAccess, unwrap } from "./syntax.js";
import { isObject, refuse, Stop, Unknown, unknownAt } from "./unknown.js";

/** A value as a property key. */
export function toKey(value: unknown, machine: Machine, node: ts.Node): PropertyKey | Unknown {
  if (typeof value === "string" || typeof value === "number" || typeof value === "symbol") return value;
  if (value instanceof Unknown) return value;
  inspect(value, "text", machine, node, "This property's name");
  return natively(node, () => String(value));
}

/** `target[key]`, where `receiver` is `this` for a getter. */
export function getMember(
  target: unknown,
  key: PropertyKey | Unknown,
  machine: Machine,
  node: ts.Node,
  receiver: unknown = target,
): unknown {
  if (target instanceof Unknown) return memberOfUnknown(target, machine, node);
  if (key instanceof Unknown) {
    machine.doubts++;
    return key.with([target]);
  }
  if (target === undefined || target === null) {
    throw refuse("error", node, `reads "${String(key)}" of ${String(target)}`);
  }
  const { heap } = machine;
  const holder = isPrivateName(key) ? privatesOf(target, key, machine, node) : (Object(target) as object);
  if (isHidden(target, key, machine)) return unknownAt("unsupported", node, "is out of a build's reach");
  let value: unknown;
  try {
    machine.reading = key;
    value = Reflect.get(holder, key, receiver);
  } catch (error) {
    return machine.recover(asThrown(error, node)).with([target]);
  } finally {
    machine.reading = undefined;
  }
  if (!isObject(value) || isReference(value)) return value;
  if (Object.hasOwn(value, "_zod")) heap.library.set(value, "zod");
  else if (typeof value === "object" && heap.library.get(holder) === "zod") heap.lend(value);
  if (typeof value === "function" && !heap.code.has(value) && !builtinOf(value)) {
    if (isBuiltinObject(target) || isIntrinsic(value)) return heap.see(unlistedBuiltin(value), node);
    if (heap.library.get(holder) === "zod") heap.library.set(value, "zod");
  }
  return heap.see(value, node);
}

function memberOfUnknown(target: Unknown, machine: Machine, node: ts.Node): Unknown {
  machine.doubts++;
  // The cause grows from `process` to `process.env.REGION`, which says more.
  const isDirect = isAccess(node) && unwrap(node.expression) === target.cause.node && !target.steps;
  return isDirect ? new Unknown({ ...target.cause, node }, target.holds) : target;
}

/** A class declares a symbol for each `#private` name. */
export function isPrivateName(key: PropertyKey): key is symbol {
  return typeof key === "symbol" && key.description?.startsWith("#") === true && Symbol.keyFor(key) === undefined;
}

function privatesOf(target: unknown, key: symbol, machine: Machine, node: ts.Node): object {
  const privates = isObject(target) ? machine.heap.privates.get(target) : undefined;
  if (privates && key in privates) return privates;
  const fix = "Wiring's `this` has no #private members. Make the member public, or a constant of the module.";
  throw refuse("error", node, `reads ${key.description} of an object that does not have it`, fix);
}

/** Properties that show the machine, the compiler or a library's insides. */
function isHidden(target: unknown, key: PropertyKey, machine: Machine): boolean {
  if (!isObject(target) || typeof key === "number" || isReference(target)) return false;
  if (key === "__proto__") return !Object.hasOwn(target, key);
  if (key === "stack") return target instanceof Error;
  if (typeof target === "function" && (key === "caller" || key === "arguments")) return !Object.hasOwn(target, key);
  if (target === RegExp || target === Symbol) return key === "species" || (target === RegExp && key !== "prototype");
  return machine.heap.library.get(target) === "zod" && /^(_|~|constructor$|prototype$)/.test(String(key));
}

/** A function of the JavaScript engine, as opposed to one of the SDK or zod. */
export function isIntrinsic(fn: Function): boolean {
  if (types.isProxy(fn) || fn.name.startsWith("bound ")) return false;
  return Function.prototype.toString.call(fn).endsWith("[native code] }");
}

/** `target[key] = value`. */
export function setMember(
  target: unknown,
  key: PropertyKey | Unknown,
  value: unknown,
  machine: Machine,
  node: ts.Node,
): void {
  if (!mayWrite(target, key, [value], machine, node)) return;
  const name = key as PropertyKey;
  const holder = isPrivateName(name) ? privatesOf(target, name, machine, node) : (target as object);
  if (Array.isArray(holder)) {
    if (name === "length") machine.need(value, node, "This array's length");
    machine.allow(node, Number(name === "length" ? value : typeof name === "symbol" ? 0 : name), "items");
  }
  const before: unknown = Object.getOwnPropertyDescriptor(holder, name)?.value;
  if (machine.heap.isLost(before)) return escape([value], before, machine);
  if (!natively(node, () => Reflect.set(holder, name, value, isPrivateName(name) ? holder : target))) {
    throw refuse("error", node, "assigns to a property that is read-only");
  }
}

/** `delete target[key]`. */
export function deleteMember(target: unknown, key: PropertyKey | Unknown, machine: Machine, node: ts.Node): boolean {
  if (!mayWrite(target, key instanceof Unknown ? key : undefined, [], machine, node)) return true;
  if (!Reflect.deleteProperty(target as object, key as PropertyKey)) {
    throw refuse("error", node, "deletes a property that is read-only");
  }
  return true;
}

/** Whether a write of `stored` into `target` is to be done. If not, what it would have changed is now unknown. */
export function mayWrite(
  target: unknown,
  key: PropertyKey | Unknown | undefined,
  stored: unknown[],
  machine: Machine,
  node: ts.Node,
): boolean {
  const { heap } = machine;
  if (isReference(target)) throw misuse(node, "This assignment");
  if (!isObject(target)) throw refuse("error", node, `changes a property of ${String(target)}`);
  if (isBuiltinObject(target) || heap.library.has(target) || key === "__proto__") {
    // A new method, such as `BigInt.prototype.toJSON`, changes nothing that the evaluator can run.
    const isAddition = typeof key === "string" && !(key in target) && target !== Object.prototype;
    const stop = refuse("unsupported", node, "changes a prototype or a built-in", "Use a plain function instead.");
    if (isAddition && machine.tolerant) escape(stored, stop.unknown, machine);
    else machine.fail(stop);
    return false;
  }
  const unknown = target instanceof Unknown ? target : key instanceof Unknown ? key : undefined;
  if (!unknown && !heap.isSettled(target)) {
    heap.touch(target);
    return true;
  }
  if (!machine.tolerant) throw unknown ? new Stop(unknown, node, "This assignment") : sharedWrite(node);
  machine.doubts++;
  const reason = unknown?.with([]) ?? changedFromOutside(node);
  if (target instanceof Unknown) {
    escape([target, ...stored], reason, machine);
    target.holds.push(...stored);
    // Nothing tells which modules have the same unknown value, and so can now reach these.
    if (stored.some((each) => isObject(each) && !(each instanceof Unknown))) heap.ledger.isSpoilt = true;
  } else {
    reason.holds.push(...stored);
    heap.distrust(target, reason, key instanceof Unknown ? undefined : key);
  }
  return false;
}

/** The `Stop` for wiring that changes a module's state. */
export function sharedWrite(node: ts.Node): Stop {
  return refuse("write", node, "changes the state of a module, which all DAGs share");
}

/** Why a module's state is unknown when `node` changes it after the module has run. */
export function changedFromOutside(node: ts.Node): Unknown {
  return unknownAt("changed", node, "changes it after its module has run");
}
