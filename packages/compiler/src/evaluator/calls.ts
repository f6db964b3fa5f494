/** Calls: of interpreted functions, of listed built-ins, of the SDK and zod, and of code that a build does not run. */
import { ts } from "ts-morph";
import { chainOf } from "./properties.js";
import { builtinOf, isBuiltinObject, unlistedBuiltin } from "./builtins.js";
import { skipUnknownCall } from "./effects/skip.js";
import { invoke } from "./functions.js";
import { inspect } from "./inspect.js";
import { asThrown, natively, type Machine } from "./machine.js";
import { getMember } from "./members.js";
import { callBuiltin } from "./natives.js";
import type { Code } from "./heap.js";
import { packageOf } from "./packages/code.js";
import { isTask } from "./decorated.js";
import { calledReference, isReference } from "./references.js";
import { accessKey, isAccess, perNode, unwrap } from "./syntax.js";
import { fault, isObject, refuse, Stop, Thrown, Unknown } from "./unknown.js";

const STEPS_PER_CALL = 10;

/** `fn.call(self, ...args)`. */
export function callValue(fn: unknown, self: unknown, args: unknown[], machine: Machine, node: ts.Node): unknown {
  if (fn instanceof Unknown) return callUnknown(fn, self, args, machine, node);
  if (isReference(fn)) throw calledReference(node);
  if (typeof fn !== "function") throw notAFunction(fn, self, machine, calleeOf(node));
  const { heap } = machine;
  const bound = heap.bound.get(fn);
  if (bound) return callValue(bound.target, bound.self, [...bound.args, ...args], machine, node);
  if (fn === Function.prototype.call) return callValue(self, args[0], args.slice(1), machine, node);
  if (fn === Function.prototype.apply) {
    if (!(self instanceof Unknown) && typeof self !== "function")
      throw notAFunction(self, undefined, machine, calleeOf(node));
    return callValue(self, args[0], listOf(args[1] ?? [], machine, node), machine, node);
  }
  if (fn === Function.prototype.bind) return bindFunction(self, args[0], args.slice(1), machine, node);
  const code = heap.code.get(fn);
  if (!code && isUnlisted(fn))
    return callUnknown(heap.see(unlistedBuiltin(fn), node) as Unknown, self, args, machine, node);
  return during(node, machine, () => {
    if (code && ts.isClassLike(code.node)) throw fault(TypeError, calleeOf(node), "is a class, so it needs `new`");
    if (code && !machine.tolerant && code.home && isTask(fn)) {
      const fix =
        "Call it on `this`, or on what use() gives. To extend a task, override it and call super inside the task.";
      throw refuse("unsupported", node, "would run the task's code at build time, and not add it to the graph", fix);
    }
    if (code && isEntering(code.node, node)) return callPackage(fn, code, self, args, machine);
    if (code) return invoke(code, self, args);
    const builtin = builtinOf(fn);
    return builtin
      ? callBuiltin({ fn, builtin, self, args, machine, node })
      : machine.host.callLibrary(fn, self, args, node);
  });
}

const isOfPackage = perNode((node: ts.Node): boolean => packageOf(node) !== undefined);

function isEntering(callee: ts.Node, call: ts.Node): boolean {
  return isOfPackage(callee) && !isOfPackage(call);
}

function callPackage(fn: Function, code: Code, self: unknown, args: unknown[], machine: Machine): unknown {
  const before = machine.packageCall;
  machine.packageCall = { hasReference: args.some(isReference), isMade: !machine.heap.packages.owners.has(fn) };
  try {
    return invoke(code, self, args);
  } finally {
    machine.packageCall = before;
  }
}

/** A function of JavaScript's or Node's that a build does not run. */
function isUnlisted(fn: Function): boolean {
  return !builtinOf(fn) && isBuiltinObject(fn);
}

function notAFunction(fn: unknown, self: unknown, machine: Machine, callee: ts.Node): Thrown | Stop {
  const isOfBuiltin =
    isBuiltinObject(self) ||
    (self !== undefined &&
      chainOf(Object(self) as object)
        .slice(1, -1)
        .some(isBuiltinObject));
  if (fn !== undefined || !isOfBuiltin) return fault(TypeError, callee, "is not a function");
  const predicate = `is not a function in Node.js ${process.versions.node}`;
  if (!machine.mayHavePolyfills) return fault(TypeError, callee, predicate);
  return refuse("unsupported", callee, `${predicate}, and a build runs no polyfill`, "Use a plain function instead.");
}

/** The arguments in the array, or the object posing as one, that `apply` takes. */
function listOf(value: unknown, machine: Machine, node: ts.Node): unknown[] {
  if (!isObject(machine.need(value, node, "This call"))) throw fault(TypeError, node, "is given no list of arguments");
  const length = getMember(value, "length", machine, node);
  inspect(length, "text", machine, node, "This call");
  const count = natively(node, () => Math.trunc(+(length as number)));
  machine.allow(node, count, "items");
  machine.spend(node, Math.max(count, 0) / 4 || 0);
  return Array.from({ length: count }, (_, index) => getMember(value, index, machine, node));
}

/** Whether `new` takes it. */
export function isConstructor(value: unknown): value is Function {
  try {
    return isObject(Reflect.construct(new Proxy(value as Function, { construct: () => ({}) }), []));
  } catch {
    return false;
  }
}

/** `new Class(...args)`. */
export function construct(
  Class: unknown,
  args: unknown[],
  machine: Machine,
  node: ts.Node,
  newTarget?: Function,
): unknown {
  if (Class instanceof Unknown) return callUnknown(Class, undefined, args, machine, node);
  if (isReference(Class)) throw calledReference(node);
  if (!isConstructor(Class)) throw fault(TypeError, calleeOf(node), "is not a class");
  const bound = machine.heap.bound.get(Class);
  if (bound)
    return construct(
      bound.target,
      [...bound.args, ...args],
      machine,
      node,
      newTarget === Class ? undefined : newTarget,
    );
  if (isUnlisted(Class))
    return callUnknown(machine.heap.see(unlistedBuiltin(Class), node) as Unknown, undefined, args, machine, node);
  return during(node, machine, () => {
    const builtin = builtinOf(Class);
    if (builtin)
      return callBuiltin({ fn: Class, builtin, self: undefined, args, machine, node, newTarget: newTarget ?? Class });
    return Reflect.construct(Class, args, newTarget ?? Class);
  });
}

function during(node: ts.Node, machine: Machine, work: () => unknown): unknown {
  machine.spend(node, STEPS_PER_CALL);
  machine.calls.push(node);
  try {
    return machine.heap.see(work(), node);
  } catch (error) {
    const raised = asThrown(error, node);
    if (raised instanceof Thrown) raised.callers.push(node);
    throw raised;
  } finally {
    machine.calls.pop();
  }
}

function bindFunction(target: unknown, self: unknown, args: unknown[], machine: Machine, node: ts.Node): unknown {
  if (target instanceof Unknown) return machine.doubt(target.with([self, ...args]));
  if (typeof target !== "function") throw notAFunction(target, undefined, machine, calleeOf(node));
  // Native code may call the result. An interpreted function checks what it is given, and any other needs `callValue`.
  const checked = machine.heap.code.has(target)
    ? target
    : new Proxy(target, {
        apply: (_, __, all: unknown[]) =>
          machine.need(callValue(target, self, all, machine, node), node, "This function's result"),
      });
  const fn = natively(node, () => Function.prototype.bind.call(checked, self, ...args) as Function);
  machine.heap.bound.set(fn, { target, self, args });
  return fn;
}

function callUnknown(fn: Unknown, self: unknown, args: unknown[], machine: Machine, node: ts.Node): Unknown {
  const callee = calleeOf(node);
  const { kind } = fn.cause;
  // In `steps[Date.now() % 2]()`, the clock only chooses among the project's functions.
  const isInert =
    fn.cause.inert &&
    ![...machine.heap.reachable([fn])].some((held) => machine.heap.code.has(held) || machine.heap.bound.has(held));
  // These cannot add to the graph, so their result is an error only where it is needed.
  const isHarmless =
    (kind === "clock" || kind === "random" || kind === "locale") && !args.some((arg) => typeof arg === "function");
  if (!machine.tolerant && !(isHarmless && isInert)) throw new Stop(fn, callee, "This call");
  if (ts.isIdentifier(callee) && callee.text === "eval" && !packageOf(node))
    machine.fail(refuse("unsupported", node, "could change anything"));
  const cause = fn.cause.node === callee && !fn.steps ? { ...fn.cause, node } : fn.cause;
  const result = machine.doubt(new Unknown(cause, [], fn.steps));
  if (isInert) return result.with([fn, self, ...args]);
  return skipUnknownCall(
    { fn, self, name: isAccess(callee) ? accessKey(callee) : undefined, args, node },
    result,
    machine,
  );
}

/** What a call calls, or the node itself if it is no call. */
export function calleeOf(node: ts.Node): ts.Node {
  if (ts.isTaggedTemplateExpression(node)) return unwrap(node.tag);
  return ts.isCallExpression(node) || ts.isNewExpression(node) || ts.isDecorator(node) ? unwrap(node.expression) : node;
}

/** The expression that gave a call's argument, or the call if a spread hides it. */
export function argumentOf(node: ts.Node, index: number): ts.Node {
  const written = ts.isCallExpression(node) || ts.isNewExpression(node) ? (node.arguments ?? []) : [];
  return written.some(ts.isSpreadElement) ? node : (written[index] ?? node);
}
