import { ts } from "ts-morph";
import { literalKey } from "../evaluator/syntax.js";

/** The least deeply nested property with this name in the object literals inside `node`. */
export function findProperty(node: ts.Node, name: string): ts.ObjectLiteralElementLike | undefined {
  const queue = [node];
  for (const each of queue) {
    const found =
      ts.isObjectLiteralExpression(each) &&
      each.properties.find((property) => property.name && literalKey(property.name) === name);
    if (found) return found;
    each.forEachChild((child) => void queue.push(child));
  }
  return undefined;
}
