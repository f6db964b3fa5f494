/** Questions about the package that a piece of code belongs to. */
import { ts } from "ts-morph";
import { perNode } from "../syntax.js";

/** A package whose built JavaScript the evaluator interprets. */
export interface Package {
  name: string;
  /** Whether its modules do nothing but export, so that only those which are used need to run. */
  isLazy: boolean;
  /** Whether Node loads it. Any other is bundled, and so runs in strict mode. */
  isInstalled: boolean;
}

const OWNERS = new WeakMap<ts.SourceFile, Package>();

export function markPackageFile(source: ts.SourceFile, owner: Package): void {
  OWNERS.set(source, owner);
}

export function packageOf(node: ts.Node): Package | undefined {
  return OWNERS.get(node.getSourceFile());
}

/** Whether the code runs in sloppy mode, as CommonJS does without `"use strict"`. */
export const isSloppy = perNode((node: ts.Node): boolean => {
  if (!packageOf(node)?.isInstalled || ts.isExternalModule(node.getSourceFile())) return false;
  return !ts.findAncestor(node, (each) => {
    const body = ts.isFunctionLike(each)
      ? (each as ts.FunctionLikeDeclaration).body
      : ts.isSourceFile(each)
        ? each
        : undefined;
    return ts.isClassLike(each) || (body !== undefined && "statements" in body && saysStrict(body.statements));
  });
});

function saysStrict(statements: readonly ts.Statement[]): boolean {
  for (const statement of statements) {
    if (!ts.isExpressionStatement(statement) || !ts.isStringLiteral(statement.expression)) return false;
    if (statement.expression.text === "use strict") return true;
  }
  return false;
}
