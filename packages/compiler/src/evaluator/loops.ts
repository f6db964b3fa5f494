import { ts } from "ts-morph";
import { evaluate } from "./expressions.js";
import { withItems, type Items } from "./iteration.js";
import { isOptional, isReference } from "./references.js";
import { bind } from "./patterns.js";
import type { Scope } from "./scope.js";
import { declareVariables, enter, execute, type Completion, type Jump } from "./statements.js";
import { isObject, refuse, Stop } from "./unknown.js";
import { isFatal } from "./machine.js";

/** Runs a loop of any kind. */
export function executeLoop(node: ts.IterationStatement, outer: Scope): Completion {
  const { machine } = outer;
  const { length: failed } = machine.failures;
  let rounds = 0;
  const runRounds = (scopes: Iterable<Scope>): Completion => {
    for (const scope of scopes) {
      rounds++;
      const jump = execute(node.statement, scope);
      if (jump && !continues(jump, node)) return jump.type === "break" && !jump.label ? undefined : jump;
      // Every later round would only repeat the mistake.
      if (machine.failures.length > failed + 100) return undefined;
    }
    return undefined;
  };
  try {
    return withRounds(node, outer, runRounds);
  } catch (error) {
    // The budget runs out at whatever expression is next; the loop around it is the better place to show.
    if (!(error instanceof Stop) || !isFatal(error) || ts.isIterationStatement(error.node, false) || rounds < 1000)
      throw error;
    throw refuse("budget", node, error.unknown.cause.predicate);
  }
}

function continues(jump: Jump, loop: ts.Node): boolean {
  if (jump.type !== "continue") return false;
  for (let at = loop.parent; jump.label && ts.isLabeledStatement(at); at = at.parent) {
    if (at.label.text === jump.label) return true;
  }
  return !jump.label;
}

/** Gives `run` the scope of each round. Each has its own variables, as closures made in the body can tell. */
function withRounds(
  node: ts.IterationStatement,
  outer: Scope,
  run: (scopes: Iterable<Scope>) => Completion,
): Completion {
  if (ts.isForStatement(node)) return run(countedRounds(node, outer));
  if (!ts.isForOfStatement(node) && !ts.isForInStatement(node))
    return run(conditionalRounds(node as ts.WhileStatement, outer));
  if (ts.isForOfStatement(node) && node.awaitModifier)
    throw refuse("unsupported", node, "waits, which a build does not");
  const { machine } = outer;
  const { expression } = node;
  // The expression sees the loop's own variables, which have no value yet.
  const source = machine.need(evaluate(expression, enter(node, outer)), expression, "This loop");
  if (ts.isForInStatement(node)) return run(keyRounds(node, source, outer));
  return withItems(source, machine, expression, "This loop", (items) => run(itemRounds(node, items, outer)));
}

function* itemRounds(node: ts.ForOfStatement, items: Items, outer: Scope): Generator<Scope> {
  for (let item = items.next(); !items.isDone; item = items.next()) yield roundOf(node, item, outer);
}

function* keyRounds(node: ts.ForInStatement, source: unknown, outer: Scope): Generator<Scope> {
  const { machine } = outer;
  const require = (value: unknown): unknown => machine.need(value, node.expression, "This loop");
  if (source !== undefined && source !== null)
    require(machine.heap.additions.find(Object(source) as object, undefined));
  for (const key in source as object) {
    yield roundOf(node, key, outer);
    if (isObject(source)) require(machine.heap.see(source, node.expression));
  }
}

function roundOf(node: ts.ForInOrOfStatement, item: unknown, outer: Scope): Scope {
  const { initializer } = node;
  const scope = enter(node, outer);
  if (ts.isVariableDeclarationList(initializer)) bind(initializer.declarations[0]!.name, item, scope, true);
  else bind(initializer, item, scope, false);
  return scope;
}

function* countedRounds(node: ts.ForStatement, outer: Scope): Generator<Scope> {
  const { initializer, condition, incrementor } = node;
  let scope = enter(node, outer);
  if (initializer && ts.isVariableDeclarationList(initializer)) declareVariables(initializer, scope);
  else if (initializer) evaluate(initializer, scope);
  for (let first = true; ; first = false) {
    if (scope !== outer) {
      const { bindings } = scope;
      scope = outer.child();
      for (const [name, binding] of bindings) scope.bindings.set(name, { ...binding });
    }
    if (incrementor && !first) evaluate(incrementor, scope);
    if (condition && !holds(condition, scope)) return;
    yield scope;
  }
}

function* conditionalRounds(node: ts.WhileStatement | ts.DoStatement, scope: Scope): Generator<Scope> {
  if (ts.isDoStatement(node)) yield scope;
  while (holds(node.expression, scope)) yield scope;
}

function holds(condition: ts.Expression, scope: Scope): boolean {
  const value = evaluate(condition, scope);
  if (isReference(value) && isOptional(condition, scope.machine)) return true;
  return Boolean(scope.machine.need(value, condition, "This loop"));
}
