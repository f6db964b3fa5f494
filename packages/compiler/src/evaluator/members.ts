/** Reading and writing properties: the two doors through which interpreted code could reach or change the compiler. */
import { types } from "node:util";
import type { ts } from "ts-morph";
import { chainOf, findProperty } from "./properties.js";
import { isBuiltinObject, unlistedBuiltin } from "./builtins.js";
import { callValue } from "./calls.js";
import { escape, skipHooks } from "./effects/skip.js";
import { inspect } from "./inspect.js";
import { fillsMemo, initializesLazily } from "./memos.js";
import { asThrown, natively, type Machine } from "./machine.js";
import { isSloppy, packageOf } from "./packages/code.js";
import { dependsOnRoot, holdsRoot, mayFindOther } from "./project/root-reads.js";
import { isReference, misuse } from "./references.js";
import { isAccess, unwrap } from "./syntax.js";
import { fault, isObject, refuse, Stop, Unknown, unknownAt } from "./unknown.js";

/** A value as a property key. */
export function toKey(value: unknown, machine: Machine, node: ts.Node): PropertyKey | Unknown {
  if (typeof value === "string" || typeof value === "number" || typeof value === "symbol") return value;
  if (value instanceof Unknown) return value;
  inspect(value, "text", machine, node, "This property's name");
  // Unlike `String`, this takes an object that turns into a symbol.
  return natively(node, () => Reflect.ownKeys({ [value as string]: 0 })[0]!);
}

/** `target[key]`, where `receiver` is `this` for a getter. */
export function getMember(
  target: unknown,
  key: PropertyKey | Unknown,
  machine: Machine,
  node: ts.Node,
  receiver: unknown = target,
): unknown {
  if (target instanceof Unknown && target.known?.has(key as PropertyKey))
    return machine.heap.see(target.part(key as PropertyKey), node);
  if (target instanceof Unknown) return memberOfUnknown(target.part(key as PropertyKey) as Unknown, machine, node);
  if (target === undefined || target === null) {
    throw fault(
      TypeError,
      node,
      `reads ${key instanceof Unknown ? "a property" : `"${String(key)}"`} of ${String(target)}`,
    );
  }
  if (key instanceof Unknown) return skipHooks(target, "getters", node, machine.doubt(key.with([target])), machine);
  const readsRoot =
    typeof target === "string"
      ? (key === "length" || !(key in String.prototype)) && holdsRoot(target)
      : !isReference(target) && mayFindOther(key, () => Object.keys(target));
  if (readsRoot) return machine.doubt(dependsOnRoot(node).with([target]));
  const { heap } = machine;
  const isPrivate = isPrivateName(key);
  const holder = isPrivate ? privatesOf(target, key, machine, node) : (Object(target) as object);
  if (isHidden(target, key, machine)) return machine.doubt(unknownAt("unsupported", node, "is out of a build's reach"));
  const added = isPrivate ? undefined : heap.additions.find(holder, key);
  if (added) return machine.doubt(added);
  if (isPrivate && isSetterOnly(Object.getOwnPropertyDescriptor(holder, key)!))
    throw fault(TypeError, node, "reads a private accessor that has no getter");
  let value: unknown;
  try {
    machine.isReading = true;
    value = Reflect.get(holder, key, receiver);
  } catch (error) {
    return machine.recover(asThrown(error, node)).with([target]);
  } finally {
    machine.isReading = false;
  }
  if (!isObject(value) || isReference(value)) return value;
  if (Object.hasOwn(value, "_zod")) heap.library.set(value, "zod");
  else if (typeof value === "object" && heap.library.get(holder) === "zod") heap.lend(value);
  if (typeof value === "function" && !heap.code.has(value) && !isBuiltinObject(value)) {
    const owner = chainOf(holder).find((each) => Object.hasOwn(each, key));
    if (isBuiltinObject(owner) || (isIntrinsic(value) && !heap.bound.has(value)))
      return heap.see(unlistedBuiltin(value), node);
    if (heap.library.get(holder) === "zod") heap.library.set(value, "zod");
  }
  return heap.see(value, node);
}

function isSetterOnly(property: PropertyDescriptor): boolean {
  return "get" in property && !property.get;
}

function memberOfUnknown(target: Unknown, machine: Machine, node: ts.Node): Unknown {
  // The cause grows from `process` to `process.env.REGION`, which says more.
  const isDirect = isAccess(node) && unwrap(node.expression) === target.cause.node && !target.steps;
  const member = isDirect ? new Unknown({ ...target.cause, node }, target.holds) : target;
  if (isDirect && machine.firstDoubt?.cause.node === target.cause.node) machine.firstDoubt = member;
  return machine.doubt(member);
}

const PRIVATE_NAMES = new WeakSet<object>();

/** The symbol that a class declares for a `#private` name. */
export function createPrivateName(text: string): symbol {
  const name = Symbol(text);
  PRIVATE_NAMES.add(name as never);
  return name;
}

export function isPrivateName(key: PropertyKey): key is symbol {
  return typeof key === "symbol" && PRIVATE_NAMES.has(key as never);
}

function privatesOf(target: unknown, key: symbol, machine: Machine, node: ts.Node): object {
  const privates = isObject(target) ? machine.heap.privates.get(target) : undefined;
  if (privates && key in privates) return privates;
  const fix = "Wiring's `this` has no #private members. Make the member public, or a constant of the module.";
  throw fault(TypeError, node, `uses ${key.description} of an object that does not have it`, fix);
}

/** Properties that show the machine, the compiler or a library's insides. */
function isHidden(target: unknown, key: PropertyKey, machine: Machine): boolean {
  if (!isObject(target) || typeof key === "number" || isReference(target)) return false;
  if (key === "__proto__") return !Object.hasOwn(target, key);
  if (key === "stack") return target instanceof Error;
  if (key === "callee") return types.isArgumentsObject(target);
  if (ArrayBuffer.isView(target)) return /^(buffer|byteOffset|offset|parent)$/.test(String(key));
  if (target === RegExp || target === Symbol)
    return key === "species" || (target === RegExp && /^(\$|input|last|left|right)/.test(String(key)));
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
  if (!isObject(target) && target !== undefined && target !== null && isSloppy(node)) return;
  if (target instanceof Unknown || key instanceof Unknown || isReference(target) || !isObject(target))
    return void mayWrite(target, key, [value], machine, node);
  const { heap } = machine;
  const holder = isPrivateName(key) ? privatesOf(target, key, machine, node) : target;
  const property = findProperty(holder, key);
  const reject = (): void => {
    if (!isSloppy(node)) throw fault(TypeError, node, "assigns to a property that is read-only");
  };
  if (property && !property.writable && !property.set) return reject();
  // A setter's own code says what changes.
  if (property?.set && heap.code.has(property.set)) return void callValue(property.set, target, [value], machine, node);
  if (!mayWrite(target, key, [value], machine, node)) return;
  if (property?.set || ArrayBuffer.isView(holder) || (Array.isArray(holder) && key === "length"))
    inspect(value, "text", machine, node, "This assignment");
  if (Array.isArray(holder) && typeof key !== "symbol") {
    const length = key === "length" ? machine.check(node, () => natively(node, () => Number(value))) : Number(key);
    if (Number.isNaN(length)) heap.hold(holder, [value]);
    else if (length < 2 ** 32) machine.allow(node, length, "items");
  }
  if (heap.isLost(property?.value) && Object.hasOwn(holder, key)) return escape([value], property.value, machine);
  if (!natively(node, () => Reflect.set(holder, key, value))) reject();
}

/** `delete target[key]`. */
export function deleteMember(target: unknown, key: PropertyKey | Unknown, machine: Machine, node: ts.Node): boolean {
  const holder: unknown = target === undefined || target === null ? target : Object(target);
  if (!mayWrite(holder, key instanceof Unknown ? key : undefined, [], machine, node)) return true;
  // Code that the build does not run may put it back.
  if (machine.heap.isLost(Object.getOwnPropertyDescriptor(holder, key as PropertyKey)?.value)) return true;
  const isDeleted = Reflect.deleteProperty(holder as object, key as PropertyKey);
  if (!isDeleted && !isSloppy(node)) throw fault(TypeError, node, "deletes a property that is read-only");
  return isDeleted;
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
  if (!isObject(target)) throw fault(TypeError, node, `changes a property of ${String(target)}`);
  if (isBuiltinObject(target) || heap.library.has(target) || key === "__proto__") {
    const stop = changedBuiltin(node);
    if (machine.tolerant && isAddition(target, key)) {
      heap.additions.add(target, key as string, stop.unknown);
      escape(stored, stop.unknown, machine);
    } else if (packageOf(node)) throw stop;
    else machine.fail(stop);
    return false;
  }
  if (target instanceof Unknown && target.known?.has(key as string) && !isObject(target.part(key as string)))
    machine.fail(
      refuse(
        "unsupported",
        node,
        "changes a value that the build records",
        'Use a constant, as in `const stage = process.env.STAGE ?? "dev"`.',
      ),
    );
  const unknown = target instanceof Unknown ? target : key instanceof Unknown ? key : undefined;
  if (!unknown && !heap.isSettled(target)) {
    heap.touch(target);
    return true;
  }
  if (
    !unknown &&
    mayWriteSettled(
      isPrivateName(key as PropertyKey) ? (heap.privates.get(target) ?? target) : target,
      target,
      machine,
      node,
    )
  )
    return true;
  if (!machine.tolerant) throw unknown ? new Stop(unknown, node, "This assignment") : sharedWrite(node);
  const reason = machine.doubt(unknown?.with([]) ?? changedFromOutside(node));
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

/** Whether `node` may change `holder`, which is a settled object or variable, or the private members of `target`. */
export function mayWriteSettled(
  holder: object,
  target: object,
  { heap, packageCall }: Machine,
  node: ts.Node,
): boolean {
  const isMemo = fillsMemo(node) || initializesLazily(node);
  if (heap.packages.owners.has(target)) return heap.packages.allowsWrite(target, holder);
  const isCache = isMemo || (packageCall?.isMade === true && packageOf(node) !== undefined);
  return isCache && heap.packages.running.length === 0 && heap.journal.save(holder);
}

/** Whether it is a new member, such as `BigInt.prototype.toJSON`, which only matters to code that looks for it. */
function isAddition(target: object, key: PropertyKey | Unknown | undefined): boolean {
  // These are settings of V8, which no value depends on.
  if (target === Error && (key === "stackTraceLimit" || key === "prepareStackTrace")) return true;
  return typeof key === "string" && Number.isNaN(Number(key)) && !(key in target) && target !== Object.prototype;
}

export function changedBuiltin(node: ts.Node): Stop {
  return refuse("unsupported", node, "changes a prototype or a built-in", "Use a plain function instead.");
}

/** The `Stop` for wiring that changes a module's state. */
export function sharedWrite(node: ts.Node): Stop {
  return refuse("write", node, "changes the state of a module, which all DAGs share");
}

/** Why a module's state is unknown when `node` changes it after the module has run. */
export function changedFromOutside(node: ts.Node): Unknown {
  const fix =
    packageOf(node) && "Set the package up in one module, and import that module wherever the package is imported.";
  return unknownAt("changed", node, "changes it after its module has run", fix);
}
