/** Writes that only save work: what the code gives is the same whether or not they have happened. */
import { ts } from "ts-morph";
import { findDeclaration, hasModifier, isAccess, Kind, perNode, unwrap, valueNames } from "./syntax.js";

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

/** Whether the assignment is the one in `function get() { return (value ??= make()); }`, however that is spelled. */
export const initializesLazily = perNode((write: ts.Node): boolean => {
  const getter = ts.findAncestor(write, ts.isFunctionLike) as ts.FunctionLikeDeclaration | undefined;
  if (!ts.isBinaryExpression(write) || !ts.isIdentifier(write.left) || !getter?.body || getter.parameters.length > 0)
    return false;
  const name = write.left.text;
  const last = ts.isBlock(getter.body) ? getter.body.statements.at(-1) : getter.body;
  const result = last && ts.isReturnStatement(last) ? last.expression : last;
  const given = result && ts.isExpression(result) ? unwrap(result) : undefined;
  const isGiven = given === write || (given !== undefined && ts.isIdentifier(given) && given.text === name);
  const { kind } = write.operatorToken;
  const guard = ts.findAncestor(write, (each) => (each === getter ? "quit" : ts.isIfStatement(each))) as
    | ts.IfStatement
    | undefined;
  const isOnce =
    kind === Kind.QuestionQuestionEqualsToken ||
    kind === Kind.BarBarEqualsToken ||
    (kind === Kind.EqualsToken &&
      [`!${name}`, `${name}==null`, `${name}===null`, `${name}===undefined`, `${name}===void0`].includes(
        guard?.expression.getText().replaceAll(" ", "") ?? "",
      ));
  return isGiven && isOnce && !valueNames(getter).has("arguments") && !valueNames(getter).has("this");
});
