/**
 * Generators whose items are consumed on the spot, as in `for (const x of walk())` or `[...walk()]`.
 *
 * The interpreter cannot pause, so the generator runs as a plain call, and each `yield` runs the consumer. That gives
 * JavaScript's order of effects. A generator that is kept for later, or that has a `try`, is not run.
 */
import { ts } from "ts-morph";
import { builtinOf } from "./builtins.js";
import { callValue } from "./calls.js";
import { evaluate } from "./expressions.js";
import type { Code } from "./heap.js";
import { withItems } from "./iteration.js";
import type { Machine } from "./machine.js";
import { findProperty } from "./properties.js";
import type { Scope } from "./scope.js";
import { hasModifier, Kind, perNode, unwrap, type FunctionNode } from "./syntax.js";
import { isObject, refuse, Stop, Thrown, Unknown } from "./unknown.js";

/** Takes an item. Gives whether it wants more. */
type Visit = (item: unknown) => boolean;

/** Waits for the items of the generator that `call` may turn out to call. */
export class Consumer {
  /** Whether a generator has run for it. */
  isServed = false;
  /** Why some of the items are not known. */
  gap: Unknown | undefined;
  /** Ends the generator once `visit` has had enough. */
  readonly exit: Thrown;
  /** What `visit` threw. */
  error: unknown;

  constructor(
    readonly call: ts.Node,
    readonly visit: Visit,
  ) {
    this.exit = new Thrown(undefined, call);
  }
}

/** Evaluates an iterable, and passes its items to `visit`. */
export function forEachItem(node: ts.Expression, scope: Scope, needer: string, visit: Visit): void {
  const source = evaluateOrRun(node, scope, needer, visit);
  if (source === CONSUMED) return;
  // V8 and the standard differ in how `yield*` reads the results of such an iterator.
  if (
    ts.isYieldExpression(node.parent) &&
    isObject(source) &&
    !(source instanceof Unknown) &&
    !builtinOf(findProperty(source, Symbol.iterator)?.value)
  )
    throw refuse(
      "unsupported",
      node.parent,
      "delegates to an iterator of the project's own",
      "Loop over it, and yield each item.",
    );
  withItems(source, scope.machine, node, needer, (items) => {
    for (let item = items.next(); !items.isDone && visit(item);) item = items.next();
  });
}

/** The value of an expression, with the list of its items in place of a generator. They may have to be `pairs`. */
export function evaluateIterable(node: ts.Expression, scope: Scope, needer: string, pairs = false): unknown {
  const items: unknown[] = [];
  const value = evaluateOrRun(node, scope, needer, (item) => {
    // The built-in would read each pair, or throw, before the generator goes on.
    if (pairs && (!Array.isArray(scope.machine.need(item, node, needer)) || isObject((item as unknown[])[0])))
      throw refuse("unsupported", node, "yields what is not a pair with a plain key");
    scope.machine.allow(
      node,
      items.push(pairs ? [Reflect.get(item as object, 0), Reflect.get(item as object, 1)] : item),
      "items",
    );
    return true;
  });
  return value === CONSUMED ? items : value;
}

const CONSUMED = Symbol("consumed");

/** The value of an expression, unless it calls a generator or has one as its iterator. That is then run for `visit`. */
function evaluateOrRun(node: ts.Expression, scope: Scope, needer: string, visit: Visit): unknown {
  const { machine } = scope;
  const consumer = new Consumer(unwrap(node), visit);
  const value = consume(consumer, machine, needer, () => evaluate(node, scope));
  const method: unknown = isObject(value) && findProperty(value, Symbol.iterator)?.value;
  const code = machine.heap.code.get(method as object);
  if (!consumer.isServed && code && canConsume(code.node as FunctionNode))
    consume(consumer, machine, needer, () => callValue(method, value, [], machine, consumer.call));
  return consumer.isServed ? CONSUMED : value;
}

function consume(consumer: Consumer, machine: Machine, needer: string, work: () => unknown): unknown {
  const before = machine.consumer;
  machine.consumer = consumer;
  let result: unknown;
  try {
    result = work();
  } catch (error) {
    if (error !== consumer.exit) throw error;
  } finally {
    machine.consumer = before;
  }
  if (consumer.error) throw consumer.error;
  if (consumer.gap) throw new Stop(consumer.gap, consumer.call, needer);
  return result;
}

/** The consumer that waits for this call of a generator, if there is one. */
export function consumerOf({ node, scope: { machine } }: Code): Consumer | undefined {
  const { consumer } = machine;
  const isAwaited = consumer && !consumer.isServed && consumer.call === machine.calls.at(-1);
  return isAwaited && canConsume(node as FunctionNode) ? consumer : undefined;
}

/** A `try` would see the consumer's exit as an exception. */
function canConsume(node: FunctionNode): boolean {
  return node.asteriskToken !== undefined && !hasModifier(node, Kind.AsyncKeyword) && !hasTry(node.body!);
}

export function evaluateYield(node: ts.YieldExpression, scope: Scope): undefined {
  const consumer = scope.lookup("%yield")!.value as Consumer;
  const pass = (item: unknown): true => {
    try {
      if (!consumer.gap && consumer.visit(item)) return true;
    } catch (error) {
      consumer.error = error;
    }
    throw consumer.exit;
  };
  if (!node.asteriskToken) return void pass(node.expression && evaluate(node.expression, scope));
  if (!ts.isExpressionStatement(node.parent)) throw refuse("unsupported", node, "uses what another generator returns");
  forEachItem(node.expression!, scope, "This `yield*`", pass);
  return undefined;
}

/** Tells the generator's consumer if skipped code could have yielded. */
export function noteSkippedYields(nodes: readonly ts.Node[], scope: Scope, reason: Unknown): void {
  const consumer = scope.lookup("%yield")?.value;
  if (consumer instanceof Consumer && nodes.some(hasYield)) consumer.gap ??= reason;
}

/** Whether code has a node of this kind, outside the functions in it. */
function finder(kind: ts.SyntaxKind): (node: ts.Node) => boolean {
  const visit = (node: ts.Node): boolean | undefined =>
    node.kind === kind || (!ts.isFunctionLike(node) && ts.forEachChild(node, visit));
  return perNode((node: ts.Node) => visit(node) ?? false);
}

const hasTry = finder(Kind.TryStatement);
const hasYield = finder(Kind.YieldExpression);
