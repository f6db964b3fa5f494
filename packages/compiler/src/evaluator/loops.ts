import { ts } from "ts-morph";
import { evaluate } from "./expressions.js";
import { forEachItem } from "./generators.js";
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
  let completion: Completion;
  const runRound = (scope: Scope): boolean => {
    rounds++;
    const jump = execute(node.statement, scope);
    if (!jump || continues(jump, node)) {
      // Every later round would only repeat the mistake.
      return machine.failures.length <= failed + 100;
    }
    completion = jump.type === "break" && !jump.label ? undefined : jump;
    return false;
  };
  try {
    forEachRound(node, outer, runRound);
    return completion;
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

/** Gives `run` the scope of each round, while it asks for more. Each has its own variables, as closures can tell. */
function forEachRound(node: ts.IterationStatement, outer: Scope, run: (scope: Scope) => boolean): void {
  if (ts.isForOfStatement(node)) {
    if (node.awaitModifier) throw refuse("unsupported", node, "waits, which a build does not");
    // The expression sees the loop's own variables, which have no value yet.
    return forEachItem(node.expression, enter(node, outer), "This loop", (item) => run(roundOf(node, item, outer)));
  }
  const scopes = ts.isForInStatement(node)
    ? keyRounds(node, outer)
    : ts.isForStatement(node)
      ? countedRounds(node, outer)
      : conditionalRounds(node as ts.WhileStatement, outer);
  for (const scope of scopes) if (!run(scope)) return;
}

function* keyRounds(node: ts.ForInStatement, outer: Scope): Generator<Scope> {
  const { machine } = outer;
  const require = (value: unknown): unknown => machine.need(value, node.expression, "This loop");
  const source = require(evaluate(node.expression, enter(node, outer)));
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
