/** Takes back what one DAG's wiring writes into caches, so that each graph is the one that it would be alone. */
import { types } from "node:util";
import { ts } from "ts-morph";
import { findDeclaration, hasModifier, isAccess, Kind, perNode, unwrap } from "./syntax.js";

export class Journal {
  #undo: Map<object, () => void> | undefined;

  /** Runs `work`, and then restores all that it has saved. */
  during<T>(work: () => T): T {
    const undo = (this.#undo = new Map());
    try {
      return work();
    } finally {
      this.#undo = undefined;
      for (const restore of undo.values()) restore();
    }
  }

  /** Saves an object or a variable that is about to change. Gives whether it can be restored. */
  save(target: object): boolean {
    if (!this.#undo) return false;
    const restore = this.#undo.get(target) ?? snapshot(target);
    if (restore) this.#undo.set(target, restore);
    return restore !== undefined;
  }
}

function snapshot(target: object): (() => void) | undefined {
  if (Object.getPrototypeOf(target) === Map.prototype && types.isMap(target)) {
    const entries = [...target];
    return () => {
      target.clear();
      for (const [key, value] of entries) target.set(key, value);
    };
  }
  // Other built-in objects keep their state where no property shows it.
  if (!/^\[object (Object|Array|Function)\]$/.test(Object.prototype.toString.call(target))) return undefined;
  const properties = Object.getOwnPropertyDescriptors(target);
  return () => {
    for (const key of Reflect.ownKeys(target)) Reflect.deleteProperty(target, key);
    for (const key of Reflect.ownKeys(properties)) Reflect.defineProperty(target, key, properties[key as string]!);
  };
}

/**
 * Whether the write `cache.set(key, value)` or `cache[key] = value` fills a memo: a constant that only one plain
 * function mentions, and only to look keys up and to store them. No other code can tell that it was written.
 */
export const fillsMemo = perNode((write: ts.Node): boolean => {
  const member = ts.isCallExpression(write) ? write.expression : ts.isBinaryExpression(write) ? write.left : undefined;
  const cache = member && isAccess(member) ? unwrap(member.expression) : undefined;
  const declaration = cache && ts.isIdentifier(cache) ? findDeclaration(cache) : undefined;
  if (!declaration || !ts.isVariableDeclaration(declaration) || !isEmpty(declaration.initializer)) return false;
  const statement = declaration.parent.parent;
  const user = ts.findAncestor(write, ts.isFunctionLike);
  if (!user || ts.isClassElement(user) || hasModifier(statement, Kind.ExportKeyword)) return false;
  const uses: (string | undefined)[] = [];
  const visit = (node: ts.Node): void => {
    if (ts.isIdentifier(node) && node.text === (cache as ts.Identifier).text && node !== declaration.name)
      uses.push(node.pos >= user.pos && node.end <= user.end ? useOf(node) : undefined);
    ts.forEachChild(node, visit);
  };
  visit(statement.parent);
  return uses.some((use) => use === "get") && uses.every((use) => use === "get" || use === "set" || use === "has");
});

function isEmpty(initializer: ts.Expression | undefined): boolean {
  const value = initializer && unwrap(initializer);
  if (value && ts.isNewExpression(value)) return !value.arguments?.length;
  return value !== undefined && ts.isObjectLiteralExpression(value) && value.properties.length === 0;
}

function useOf({ parent }: ts.Identifier): string | undefined {
  if (ts.isPropertyAccessExpression(parent)) return parent.name.text;
  if (ts.isElementAccessExpression(parent)) return "get";
  return ts.isBinaryExpression(parent) && parent.operatorToken.kind === Kind.InKeyword ? "has" : undefined;
}
