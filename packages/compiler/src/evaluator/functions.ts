/** An interpreted function is a native function, so that built-ins, the SDK and zod can call it. */
import { ts } from "ts-morph";
import { protectBuiltins } from "./builtins.js";
import { skipCall } from "./effects/skip.js";
import { evaluate } from "./expressions.js";
import { consumerOf } from "./generators.js";
import type { Code } from "./heap.js";
import { inspect } from "./inspect.js";
import { BUDGET, overBudget } from "./machine.js";
import { isPrivateName } from "./members.js";
import { isSloppy } from "./packages/code.js";
import { packageGlobalObject } from "./packages/globals.js";
import { bind, withDefault } from "./patterns.js";
import { UNINITIALIZED, type Scope } from "./scope.js";
import { executeAll, hoist, resultOf } from "./statements.js";
import {
  boundNames,
  hasModifier,
  valueNames,
  varNames,
  inferredName,
  Kind,
  parametersOf,
  perNode,
  unwrap,
  type FunctionNode,
} from "./syntax.js";
import { fault, isObject, refuse, Stop, Unknown, unknownAt } from "./unknown.js";

const signatureOf = perNode((node: FunctionNode) => {
  const parameters = parametersOf(node);
  const optional = parameters.findIndex((each) => each.initializer ?? each.dotDotDotToken);
  return {
    name: inferredName(node),
    length: optional < 0 ? parameters.length : optional,
    names: parameters.flatMap(({ name }) => boundNames(name)),
    /** Whether a parameter has a default or a pattern, whose code must not see the body's variables. */
    hasOwnScope: parameters.some((each) => each.initializer !== undefined || !ts.isIdentifier(each.name)),
    usesArguments: node.kind !== Kind.ArrowFunction && valueNames(node).has("arguments"),
    isDeferred: node.asteriskToken !== undefined || hasModifier(node, Kind.AsyncKeyword),
  };
});

/** The prototypes of plain functions, generators, async functions and async generators. */
const PROTOTYPES = [() => {}, function* () {}, async () => {}, async function* () {}].map(
  (fn) => Object.getPrototypeOf(fn) as object,
);
protectBuiltins(PROTOTYPES);

/** A function's `length`. */
export function lengthOf(node: FunctionNode): number {
  return signatureOf(node).length;
}

export function createFunction(node: FunctionNode, outer: Scope, home?: object): Function {
  const isNamedExpression = ts.isFunctionExpression(node) && node.name;
  const code: Code = { node, scope: isNamedExpression ? outer.child() : outer, home };
  const { name, length, isDeferred } = signatureOf(node);
  // Only a plain function can be constructed. The key gives the function its name.
  const fn = (
    !isDeferred && (ts.isFunctionDeclaration(node) || ts.isFunctionExpression(node))
      ? {
          [name]: function (this: unknown, ...args: unknown[]): unknown {
            return callFromNative(code, this, args, new.target);
          },
        }
      : {
          [name](this: unknown, ...args: unknown[]): unknown {
            return callFromNative(code, this, args, undefined);
          },
        }
  )[name]!;
  if (isNamedExpression) code.scope.declare(node.name.text, fn, true);
  if (isDeferred)
    Object.setPrototypeOf(
      fn,
      PROTOTYPES[(node.asteriskToken ? 1 : 0) + (hasModifier(node, Kind.AsyncKeyword) ? 2 : 0)]!,
    );
  if (node.asteriskToken) Object.defineProperty(fn, "prototype", { value: deferred(node).unknown, writable: true });
  if (length > 0) Object.defineProperty(fn, "length", { value: length });
  outer.machine.heap.code.set(fn, code);
  return fn;
}

/** Adds a method or an accessor to `holder`. */
export function defineMethod(
  holder: object,
  key: PropertyKey,
  node: ts.MethodDeclaration | ts.AccessorDeclaration,
  scope: Scope,
  home: object,
  enumerable: boolean,
): void {
  const fn = createFunction(node, scope, home) as () => unknown;
  nameAfter(fn, key, ts.isMethodDeclaration(node) ? "" : ts.isGetAccessor(node) ? "get " : "set ");
  const part = ts.isMethodDeclaration(node)
    ? { value: fn, writable: true }
    : ts.isGetAccessor(node)
      ? { get: fn }
      : { set: fn };
  if (!Reflect.defineProperty(holder, key, { ...part, enumerable, configurable: true }))
    throw fault(TypeError, node.name, "names a property that is read-only");
}

/** Gives a function the name that it gets from the property that it is defined as. */
export function nameAfter(fn: object, key: PropertyKey, prefix = ""): void {
  const described = (symbol: symbol): string => (symbol.description === undefined ? "" : `[${symbol.description}]`);
  const name = prefix + (isPrivateName(key) ? key.description : typeof key === "symbol" ? described(key) : String(key));
  // A class may have a static method called `name`.
  const { value } = Object.getOwnPropertyDescriptor(fn, "name")!;
  if (value !== name && typeof value === "string") Object.defineProperty(fn, "name", { value: name });
}

/** The value of the property `key`. An anonymous function takes the key as its name. */
export function evaluateNamed(node: ts.Expression, key: PropertyKey | Unknown, scope: Scope): unknown {
  const inner = unwrap(node);
  const isAnonymous = (ts.isFunctionLike(inner) || ts.isClassExpression(inner)) && !inner.name;
  if (!isAnonymous || key instanceof Unknown) return evaluate(node, scope);
  if (ts.isClassExpression(inner)) {
    // Its static fields see the name, so `evaluateClass` gives it.
    const named = scope.child();
    named.declare("%key", key, true);
    return evaluate(node, named);
  }
  const fn = evaluate(node, scope) as Function;
  nameAfter(fn, key);
  return fn;
}

/** Native code cannot tell an `Unknown` from an object, so the result must be known. */
function callFromNative(code: Code, self: unknown, args: unknown[], newTarget: unknown): unknown {
  const { machine } = code.scope;
  const isRead = machine.isReading && args.length === 0;
  machine.isReading = false;
  const result = invoke(code, self, args, newTarget);
  if (isRead) return result;
  try {
    inspect(result, "data", machine, (code.node as FunctionNode).name ?? code.node, "This function's result");
    return result;
  } catch (error) {
    // Wiring goes on, so that the SDK still reports the problems of the graph so far.
    if (machine.tolerant) throw error;
    machine.recover(error);
    return undefined;
  }
}

/** Calls an interpreted function. If its body stops, the result is unknown. */
export function invoke(code: Code, self: unknown, args: unknown[], newTarget?: unknown): unknown {
  const node = code.node as FunctionNode;
  const { machine } = code.scope;
  const { isDeferred } = signatureOf(node);
  const consumer = isDeferred ? consumerOf(code) : undefined;
  if (consumer) {
    const scope = enterCall(code, self, newTarget);
    scope.declare("%yield", consumer);
    consumer.isServed = true;
    const result = run(code, scope, args);
    // Its body has stopped, unless it only returned something unknown.
    if (result instanceof Unknown) consumer.gap ??= result;
    return undefined;
  }
  if (isDeferred && (machine.tolerant || node.asteriskToken)) {
    return skipCall(code, self, args, machine.recover(deferred(node)));
  }
  const { length: failed } = machine.failures;
  const result = run(code, enterCall(code, self, newTarget), args);
  // Asynchronous wiring is run all the same, since an `await` of a reference is the likelier mistake to show.
  if (!isDeferred) return result;
  return machine.failures.length > failed ? unknownAt("reported", node, "failed") : machine.recover(deferred(node));
}

function deferred(node: FunctionNode): Stop {
  const predicate = node.asteriskToken
    ? "is a generator that has a `try`, or whose items are not all taken in one place"
    : "is async, and a build does not wait";
  const fix = node.asteriskToken
    ? "Spread its call, as in [...items()], or return an array instead."
    : "Remove `async`: wiring only describes the graph. Work that waits belongs in a task.";
  return refuse("unsupported", node.name ?? node, predicate, fix);
}

/** The scope of a call, with `this` but no parameters yet. */
export function enterCall({ node, scope: outer, home }: Code, self: unknown, newTarget: unknown): Scope {
  const scope = outer.child();
  if (node.kind === Kind.ArrowFunction) return scope;
  scope.declare("this", isObject(self) || !isSloppy(node) ? self : Object(self ?? packageGlobalObject()));
  scope.declare("%new", newTarget);
  if (home) scope.declare("%home", home);
  return scope;
}

/** Binds the parameters and runs the body. `prologue` runs between the two. */
export function run(code: Code, scope: Scope, args: unknown[], prologue?: () => void): unknown {
  const node = code.node as FunctionNode;
  const { machine } = scope;
  const body = node.body!;
  if (machine.depth >= BUDGET.depth) {
    throw overBudget(machine.calls.at(-1) ?? node, `recurses more than ${BUDGET.depth} calls deep`);
  }
  if (machine.checking) {
    throw refuse(
      "unsupported",
      machine.checking,
      "is given an object whose own code computes a length or a number",
      "Pass the number itself.",
    );
  }
  let hasStarted = false;
  machine.depth++;
  try {
    bindParameters(node, scope, args);
    prologue?.();
    if (!ts.isBlock(body)) return evaluate(body, scope);
    hasStarted = true;
    return resultOf(executeAll(body.statements, enterBody(node, body, scope)));
  } catch (error) {
    const reason = machine.recover(error);
    return hasStarted ? reason : skipCall(code, scope.lookup("this")?.value, args, reason);
  } finally {
    machine.depth--;
  }
}

function enterBody(node: FunctionNode, body: ts.Block, parameters: Scope): Scope {
  const scope = signatureOf(node).hasOwnScope ? parameters.child() : parameters;
  // A `var` with a parameter's name starts with that parameter's value.
  if (scope !== parameters)
    for (const name of varNames(body)) scope.declare(name, parameters.bindings.get(name)?.value);
  hoist(body, scope, true);
  return scope;
}

function bindParameters(node: FunctionNode, scope: Scope, args: unknown[]): void {
  const { heap } = scope.machine;
  if (signatureOf(node).usesArguments) scope.declare("arguments", Reflect.apply(argumentsOf, undefined, args));
  for (const name of signatureOf(node).names) scope.declare(name, UNINITIALIZED);
  parametersOf(node).forEach(({ name, initializer, dotDotDotToken }, index) => {
    const value = dotDotDotToken ? args.slice(index) : heap.see(args[index], name);
    bind(name, withDefault(value, initializer, scope), scope, true);
  });
  if (signatureOf(node).usesArguments && isSloppy(node)) joinArguments(node, scope, args.length);
}

/** In sloppy mode, a plain parameter and its place in `arguments` are one variable. */
function joinArguments(node: FunctionNode, { bindings }: Scope, count: number): void {
  const { names, hasOwnScope } = signatureOf(node);
  if (hasOwnScope || node.parameters.at(-1)?.dotDotDotToken) return;
  const list = bindings.get("arguments")!.value as unknown[];
  for (const [index, name] of names.slice(0, count).entries())
    Object.defineProperty(bindings.get(name), "value", {
      get: () => list[index],
      set(value) {
        list[index] = value;
      },
    });
}

function argumentsOf(): IArguments {
  return arguments;
}
