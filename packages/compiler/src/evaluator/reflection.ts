/** The built-ins that read or define properties and prototypes as such, and so pass by `getMember` and `setMember`. */
import { types } from "node:util";
import { isBuiltinObject } from "./builtins.js";
import type { BuiltinCall } from "./natives.js";
import { isObject, refuse } from "./unknown.js";

const DESCRIBING = new Set<unknown>([Object.getOwnPropertyDescriptor, Object.getOwnPropertyDescriptors]);
const LISTING = new Set<unknown>([
  Object.keys,
  Object.values,
  Object.entries,
  Object.getOwnPropertyNames,
  Object.hasOwn,
]);

/** Throws a `Stop` if the call would show the compiler's insides, or rest on something unknown. */
export function checkReflection(call: BuiltinCall): void {
  const { fn, self, args, machine, node } = call;
  const { heap } = machine;
  const [target] = args;
  if (fn === JSON.stringify) return checkToJson(call);
  if (fn === Object.prototype.hasOwnProperty && isObject(self) && typeof target === "string")
    machine.need(heap.additions.find(self, target), node, "This call");
  if (!isObject(target)) return;
  if (LISTING.has(fn)) machine.need(heap.additions.findOwn(target), node, "This call");
  const isHidden = DESCRIBING.has(fn)
    ? heap.isForeign(target) || heap.namespaces.has(target) || types.isNativeError(target)
    : fn === Object.getPrototypeOf && heap.isForeign(target) && !isBuiltinObject(target);
  if (isHidden) throw refuse("unsupported", node, "is out of a build's reach");
  if (fn === Object.defineProperty) checkDescriptor(args[2], call);
  else if ((fn === Object.defineProperties || fn === Object.create) && isObject(args[1]))
    for (const [, descriptor] of heap.contents(args[1])) checkDescriptor(descriptor, call);
}

function checkDescriptor(descriptor: unknown, { fn, args, machine, node }: BuiltinCall): void {
  const { heap } = machine;
  if (!isObject(machine.need(heap.see(descriptor, node), node, "This call"))) return;
  for (const [key, part] of heap.contents(descriptor as object)) {
    if (key !== "value") machine.need(part, node, "This call");
    // The evaluator reads the items of an array, and lets native code call an accessor, with no further check.
    const isAccessor = (key === "get" || key === "set") && typeof part === "function";
    if (isAccessor && (!heap.code.has(part) || (fn !== Object.create && Array.isArray(args[0]))))
      throw refuse("unsupported", node, "defines an accessor that a build cannot follow");
  }
}

/** `JSON.stringify` calls a `toJSON` that code has added to a built-in, such as `BigInt.prototype`. */
function checkToJson({ args: [value], machine, node }: BuiltinCall): void {
  const { heap } = machine;
  const isAdded = [...heap.ledger.additions.values()].some((added) => added.has("toJSON"));
  const inside = isAdded
    ? [...heap.reachable([value])].flatMap((each) => heap.contents(each).map(([, item]) => item))
    : [];
  for (const item of [value, ...inside])
    machine.need(heap.additions.find(Object(item) as object, "toJSON"), node, "This call");
}
