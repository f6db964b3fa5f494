/**
 * The crude answer for code that is too large to analyse: whatever it names, it may change, and so may every function
 * that it can reach. This takes linear time, since nothing is looked at twice in one evaluation.
 */
import { ts } from "ts-morph";
import { elementsOf, type Target } from "../patterns.js";
import type { Scope } from "../scope.js";
import { declaredBy, isAssignment, isUpdate, isVar, perNode, unwrap, valueNames } from "../syntax.js";
import { isObject, Unknown } from "../unknown.js";
import type { Analysis } from "./analysis.js";
import { dagDecoratorsOf } from "./walk.js";

/** What was to be analysed: pieces of code, and values. */
export interface Roots {
  code?: { node: ts.Node; scope: Scope }[];
  values?: unknown[];
}

/** Fills an empty analysis with the crude answer. */
export function abandon(analysis: Analysis, { code = [], values = [] }: Roots): void {
  const { heap, abandoned } = analysis.machine;
  const queue = [...values];
  const give = ({ node, scope }: { node: ts.Node; scope: Scope }): void => {
    const { assigned, classes } = outline(node);
    for (const each of classes)
      for (const decorator of dagDecoratorsOf(analysis, each, scope)) analysis.dags.add(decorator);
    for (const name of new Set([...valueNames(node), ...assigned])) {
      const binding = scope.lookup(name);
      if (!binding) continue;
      if (assigned.has(name)) analysis.assign(binding, node);
      analysis.watched.add(binding);
      queue.push(binding.value);
    }
  };
  code.forEach(give);
  for (const value of queue) {
    if (!isObject(value) || heap.isForeign(value) || heap.packages.owners.has(value)) continue;
    analysis.held.add([value]);
    if (abandoned.has(value)) continue;
    abandoned.add(value);
    for (const [, member] of heap.contents(value)) queue.push(member);
    if (value instanceof Unknown) continue;
    analysis.writes.push({ target: value, key: undefined, node: undefined, isGuess: true });
    const own = heap.code.get(value);
    if (own) give(own);
    if (own || typeof value !== "function") queue.push(Object.getPrototypeOf(value));
  }
}

/** The names that code declares at its top or assigns anywhere, and its classes. */
const outline = perNode((code: ts.Node) => {
  const assigned = new Set(ts.isFunctionLike(code) ? [] : declaredBy(code).map(({ name }) => name));
  const classes: ts.ClassLikeDeclaration[] = [];
  const assign = (target: Target | undefined): void => {
    const inner = target && unwrap(target as ts.Expression);
    if (inner && ts.isIdentifier(inner)) assigned.add(inner.text);
    else if (inner) for (const element of elementsOf(inner) ?? []) assign(element.target);
  };
  const visit = (node: ts.Node): void => {
    if (ts.isBinaryExpression(node) && isAssignment(node.operatorToken.kind)) assign(node.left);
    else if (isUpdate(node)) assign(node.operand);
    else if (ts.isVariableDeclaration(node) && ts.isVariableDeclarationList(node.parent) && isVar(node.parent))
      assign(node.name);
    else if ((ts.isForOfStatement(node) || ts.isForInStatement(node)) && ts.isExpression(node.initializer))
      assign(node.initializer);
    else if (ts.isCallExpression(node) && node.expression.kind === ts.SyntaxKind.SuperKeyword) assigned.add("this");
    else if (ts.isClassLike(node)) classes.push(node);
    ts.forEachChild(node, visit);
  };
  visit(code);
  return { assigned, classes };
});
