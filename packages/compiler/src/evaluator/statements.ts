import { ts } from "ts-morph";
import { evaluateClass } from "./classes.js";
import { skip } from "./effects/skip.js";
import { declareEnum, declareNamespace, evaluateEntity } from "./enums.js";
import { evaluate } from "./expressions.js";
import { createFunction } from "./functions.js";
import { executeLoop } from "./loops.js";
import { STEPS_PER_THROW } from "./machine.js";
import { isTruthy } from "./operators.js";
import { bind } from "./patterns.js";
import { dependsOnRoot, mayBeEqual } from "./project/root-reads.js";
import { UNINITIALIZED, type Scope } from "./scope.js";
import { boundNames, isErased, isVar, jumpsOut, Kind, lexicalNames, varNames } from "./syntax.js";
import { refuse, Stop, Thrown, Unknown } from "./unknown.js";
import { initialize } from "./variables.js";

/** How a statement ended, if not by reaching its end. */
export type Jump =
  | { type: "return"; value: unknown; node: ts.ReturnStatement }
  | { type: "break" | "continue"; label: string | undefined };

export type Completion = Jump | undefined;

/** Declares a block's names in `scope`, and with `vars` those of every `var` inside it. */
export function hoist(block: ts.Node, scope: Scope, vars = false): void {
  if (vars) for (const name of varNames(block)) if (!scope.bindings.has(name)) scope.declare(name, undefined);
  for (const { name, constant, hoisted } of lexicalNames(block)) {
    // An enum or a namespace may merge with a function of the same name.
    if (!hoisted && scope.bindings.has(name)) continue;
    scope.declare(name, hoisted ? createFunction(hoisted, scope) : UNINITIALIZED, constant);
  }
}

/** The scope inside a block, which is a new one only if the block declares something. */
export function enter(block: ts.Node, outer: Scope): Scope {
  if (lexicalNames(block).length === 0) return outer;
  const scope = outer.child();
  hoist(block, scope);
  return scope;
}

/**
 * Runs statements in order. One that stops is skipped. If it might have jumped, whether the rest runs is unknown:
 * the rest is skipped too, and the `Stop` goes on to the statement or the call that the jump would have ended.
 */
export function executeAll(statements: readonly ts.Statement[], scope: Scope): Completion {
  for (let index = 0; index < statements.length; index++) {
    const statement = statements[index]!;
    try {
      const completion = execute(statement, scope);
      if (completion) return completion;
    } catch (error) {
      const reason = scope.machine.recover(error);
      if (jumpsOut(statement)) throw new Stop(skip(statements.slice(index), scope, reason), statement, "This code");
      skip([statement], scope, reason);
    }
  }
  return undefined;
}

export function execute(node: ts.Statement, scope: Scope): Completion {
  scope.machine.spend(node);
  switch (node.kind) {
    case Kind.ExpressionStatement:
      return void evaluate((node as ts.ExpressionStatement).expression, scope);
    case Kind.VariableStatement:
      if (!isErased(node)) declareVariables((node as ts.VariableStatement).declarationList, scope);
      return undefined;
    case Kind.ReturnStatement: {
      const { expression } = node as ts.ReturnStatement;
      return { type: "return", value: expression && evaluate(expression, scope), node: node as ts.ReturnStatement };
    }
    case Kind.Block:
      return executeAll((node as ts.Block).statements, enter(node, scope));
    case Kind.IfStatement: {
      const { expression, thenStatement, elseStatement } = node as ts.IfStatement;
      const branch = isTruthy(evaluate(expression, scope), expression, scope.machine) ? thenStatement : elseStatement;
      return branch && execute(branch, scope);
    }
    case Kind.BreakStatement:
    case Kind.ContinueStatement:
      return {
        type: node.kind === Kind.BreakStatement ? "break" : "continue",
        label: (node as ts.BreakStatement).label?.text,
      };
    case Kind.LabeledStatement: {
      const { statement, label } = node as ts.LabeledStatement;
      const completion = execute(statement, scope);
      return completion?.type === "break" && completion.label === label.text ? undefined : completion;
    }
    case Kind.SwitchStatement:
      return executeSwitch(node as ts.SwitchStatement, scope);
    case Kind.TryStatement:
      return executeTry(node as ts.TryStatement, scope);
    case Kind.ThrowStatement:
      throw new Thrown(evaluate((node as ts.ThrowStatement).expression, scope), node);
    default:
      if (ts.isIterationStatement(node, false)) return executeLoop(node, scope);
      declare(node, scope);
      return undefined;
  }
}

export function declareVariables(list: ts.VariableDeclarationList, scope: Scope): void {
  if (list.flags & ts.NodeFlags.Using) throw refuse("unsupported", list, "cannot run at build time");
  for (const { name, initializer } of list.declarations) {
    if (initializer || !isVar(list)) bind(name, initializer && evaluate(initializer, scope), scope, true);
  }
}

const NO_EFFECT = new Set([
  Kind.FunctionDeclaration,
  Kind.ImportDeclaration,
  Kind.ExportDeclaration,
  Kind.EmptyStatement,
  Kind.DebuggerStatement,
]);

function declare(node: ts.Statement, scope: Scope): void {
  if (NO_EFFECT.has(node.kind) || isErased(node)) return;
  if (ts.isClassDeclaration(node))
    initialize(node.name?.text ?? "default", evaluateClass(node, scope), scope, node.name ?? node);
  else if (ts.isExportAssignment(node)) initialize("default", evaluate(node.expression, scope), scope, node);
  else if (ts.isEnumDeclaration(node)) declareEnum(node, scope);
  else if (ts.isModuleDeclaration(node)) declareNamespace(node, scope);
  else if (!ts.isImportEqualsDeclaration(node)) throw refuse("unsupported", node, "cannot run at build time");
  else if (!ts.isExternalModuleReference(node.moduleReference)) {
    initialize(node.name.text, evaluateEntity(node.moduleReference, scope), scope, node.name);
  }
}

function executeSwitch({ expression, caseBlock }: ts.SwitchStatement, outer: Scope): Completion {
  const known = (node: ts.Expression, scope: Scope): unknown =>
    outer.machine.need(evaluate(node, scope), node, "This `switch`");
  const value = known(expression, outer);
  const scope = enter(caseBlock, outer);
  const { clauses } = caseBlock;
  const matches = (label: unknown): boolean => {
    if (mayBeEqual(label, value)) throw new Stop(dependsOnRoot(expression), expression, "This `switch`");
    return label === value;
  };
  let start = clauses.findIndex((clause) => ts.isCaseClause(clause) && matches(known(clause.expression, scope)));
  if (start < 0) start = clauses.findIndex(ts.isDefaultClause);
  if (start < 0) return undefined;
  const completion = executeAll(
    clauses.slice(start).flatMap((clause) => [...clause.statements]),
    scope,
  );
  return completion?.type === "break" && completion.label === undefined ? undefined : completion;
}

function executeTry(node: ts.TryStatement, scope: Scope): Completion {
  const { finallyBlock } = node;
  // What a `finally` does is the same either way, unless it jumps and so drops an exception.
  const catches = finallyBlock !== undefined && jumpsOut(finallyBlock);
  let outcome = attempt(node, scope, catches, () => executeCaught(node, scope));
  const final = finallyBlock && execute(finallyBlock, scope);
  if (final) outcome = final;
  if (outcome instanceof Thrown) throw outcome;
  return outcome;
}

function executeCaught(node: ts.TryStatement, outer: Scope): Completion {
  const { tryBlock, catchClause } = node;
  const { machine } = outer;
  const outcome = attempt(node, outer, catchClause !== undefined, () => execute(tryBlock, outer));
  if (!(outcome instanceof Thrown)) return outcome;
  machine.spend(tryBlock, STEPS_PER_THROW);
  if (!catchClause) throw outcome;
  const scope = outer.child();
  const name = catchClause.variableDeclaration?.name;
  if (name) {
    for (const each of boundNames(name)) scope.declare(each, UNINITIALIZED);
    bind(name, machine.heap.see(outcome.value, name), scope, true);
  }
  return execute(catchClause.block, scope);
}

/** Runs a part of a `try` statement. If the statement `catches`, it must be known whether the part throws. */
function attempt(
  node: ts.TryStatement,
  { machine }: Scope,
  catches: boolean,
  work: () => Completion,
): Completion | Thrown {
  const { length: failed } = machine.failures;
  let doubt: Unknown | undefined;
  let outcome: Completion | Thrown;
  try {
    outcome = machine.watch(work, (first) => (doubt = first));
  } catch (error) {
    if (!(error instanceof Thrown)) throw error;
    outcome = error;
  }
  if (catches && doubt && machine.failures.length === failed) throw new Stop(doubt.through(node), node, "This `try`");
  return outcome;
}

/** What a function's body gives its caller. */
export function resultOf(completion: Completion): unknown {
  if (completion?.type !== "return") return undefined;
  return completion.value instanceof Unknown ? completion.value.through(completion.node) : completion.value;
}
