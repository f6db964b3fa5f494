/** Calls: of interpreted functions, of listed built-ins, of the SDK and zod, and of code that a build does not run. */
import { ts } from "ts-morph";
import { builtinOf } from "./builtins.js";
import { skipUnknownCall } from "./effects/skip.js";
import { invoke } from "./functions.js";
import { toList } from "./iteration.js";
import { asThrown, type Machine } from "./machine.js";
import { callBuiltin } from "./natives.js";
import { isTask } from "./decorated.js";
import { calledReference, isReference } from "./references.js";
import { accessKey, isAccess, unwrap } from "./syntax.js";
import { refuse, Stop, Unknown } from "./unknown.js";

const STEPS_PER_CALL = 10;

/** `fn.call(self, ...args)`. */
export function callValue(fn: unknown, self: unknown, args: unknown[], machine: Machine, node: ts.Node): unknown {
  if (fn instanceof Unknown) return callUnknown(fn, self, args, machine, node);
  if (isReference(fn)) throw calledReference(node);
  if (typeof fn !== "function") throw refuse("error", calleeOf(node), "is not a function");
  const { heap } = machine;
  const bound = heap.bound.get(fn);
  if (bound) return callValue(bound.target, bound.self, [...bound.args, ...args], machine, node);
  if (fn === Function.prototype.call) return callValue(self, args[0], args.slice(1), machine, node);
  if (fn === Function.prototype.apply) {
    return callValue(self, args[0], toList(args[1] ?? [], machine, node, "This call"), machine, node);
  }
  if (fn === Function.prototype.bind) return bindFunction(self, args[0], args.slice(1), machine, node);
  return during(node, machine, () => {
    const code = heap.code.get(fn);
    if (code && ts.isClassLike(code.node)) throw refuse("error", calleeOf(node), "is a class, so it needs `new`");
    if (code && !machine.tolerant && code.home && isTask(fn)) {
      const fix =
        "Call it on `this`, or on what use() gives. To extend a task, override it and call super inside the task.";
      throw refuse("unsupported", node, "would run the task's code at build time, and not add it to the graph", fix);
    }
    if (code) return invoke(code, self, args);
    const builtin = builtinOf(fn);
    return builtin
      ? callBuiltin({ fn, builtin, self, args, machine, node })
      : machine.host.callLibrary(fn, self, args, node);
  });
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
  if (typeof Class !== "function" || isReference(Class)) throw refuse("error", calleeOf(node), "is not a class");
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
    throw asThrown(error, node);
  } finally {
    machine.calls.pop();
  }
}

function bindFunction(target: unknown, self: unknown, args: unknown[], machine: Machine, node: ts.Node): Function {
  const fn = (...more: unknown[]): unknown =>
    machine.need(callValue(fn, undefined, more, machine, node), node, "This function's result");
  Object.defineProperty(fn, "name", { value: `bound ${(target as Function).name}` });
  machine.heap.bound.set(fn, { target, self, args });
  return fn;
}

function callUnknown(fn: Unknown, self: unknown, args: unknown[], machine: Machine, node: ts.Node): Unknown {
  const callee = calleeOf(node);
  const { kind } = fn.cause;
  // These cannot add to the graph, so their result is an error only where it is needed.
  const isHarmless =
    (kind === "clock" || kind === "random" || kind === "locale") && !args.some((arg) => typeof arg === "function");
  if (!machine.tolerant && !(isHarmless && fn.cause.inert)) throw new Stop(fn, callee, "This call");
  if (ts.isIdentifier(callee) && callee.text === "eval")
    machine.fail(refuse("unsupported", node, "could change anything"));
  machine.doubts++;
  const cause = fn.cause.node === callee && !fn.steps ? { ...fn.cause, node } : fn.cause;
  const result = new Unknown(cause, [], fn.steps);
  if (cause.inert) return result.with([fn, self, ...args]);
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
