import { ts } from "ts-morph";
import { evaluate } from "./expressions.js";
import { iterate } from "./iteration.js";
import { isOptional, isReference } from "./references.js";
import { bind } from "./patterns.js";
import type { Scope } from "./scope.js";
import { declareVariables, enter, execute, type Completion, type Jump } from "./statements.js";
import { refuse, Stop } from "./unknown.js";
import { isFatal } from "./machine.js";

/** Runs a loop of any kind. */
export function executeLoop(node: ts.IterationStatement, outer: Scope): Completion {
  const { machine } = outer;
  const { length: failed } = machine.failures;
  let rounds = 0;
  try {
    for (const scope of roundsOf(node, outer)) {
      rounds++;
      const jump = execute(node.statement, scope);
      if (jump && !continues(jump, node)) return jump.type === "break" && !jump.label ? undefined : jump;
      // Every later round would only repeat the mistake.
      if (machine.failures.length > failed + 100) return undefined;
    }
  } catch (error) {
    // The budget runs out at whatever expression is next; the loop around it is the better place to show.
    if (!(error instanceof Stop) || !isFatal(error) || ts.isIterationStatement(error.node, false) || rounds < 1000)
      throw error;
    throw refuse("budget", node, error.unknown.cause.predicate);
  }
  return undefined;
}

function continues(jump: Jump, loop: ts.Node): boolean {
  if (jump.type !== "continue") return false;
  for (let at = loop.parent; jump.label && ts.isLabeledStatement(at); at = at.parent) {
    if (at.label.text === jump.label) return true;
  }
  return !jump.label;
}

/** The scope of each round. Each has its own variables, as closures made in the body can tell. */
function roundsOf(node: ts.IterationStatement, outer: Scope): Iterable<Scope> {
  if (ts.isForOfStatement(node) || ts.isForInStatement(node)) return itemRounds(node, outer);
  return ts.isForStatement(node) ? countedRounds(node, outer) : conditionalRounds(node as ts.WhileStatement, outer);
}

function* itemRounds(node: ts.ForInOrOfStatement, outer: Scope): Generator<Scope> {
  if (ts.isForOfStatement(node) && node.awaitModifier)
    throw refuse("unsupported", node, "waits, which a build does not");
  const { initializer, expression } = node;
  const source = outer.machine.need(evaluate(expression, outer), expression, "This loop");
  const items = ts.isForOfStatement(node) ? iterate(source, outer.machine, expression, "This loop") : keysOf(source);
  for (const item of items) {
    const scope = enter(node, outer);
    if (ts.isVariableDeclarationList(initializer)) bind(initializer.declarations[0]!.name, item, scope, true);
    else bind(initializer, item, scope, false);
    yield scope;
  }
}

function* keysOf(source: unknown): Generator<string> {
  for (const key in source as object) yield key;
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
