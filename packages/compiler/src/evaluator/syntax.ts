/** Questions about syntax alone. Answers are kept with the nodes, so they survive from one build to the next. */
import { ts } from "ts-morph";

export const Kind = ts.SyntaxKind;

export type FunctionNode = ts.FunctionLikeDeclaration;

/** A name that a block declares. */
export interface Declared {
  name: string;
  constant: boolean;
  /** Present for a function declaration, which has its value from the start of the block. */
  hoisted?: ts.FunctionDeclaration;
}

/** Remembers a function's answer for each node. */
export function perNode<N extends object, T>(compute: (node: N) => T): (node: N) => T {
  const answers = new WeakMap<N, T>();
  return (node) => {
    let answer = answers.get(node);
    if (answer === undefined) answers.set(node, (answer = compute(node)));
    return answer;
  };
}

export function hasModifier(node: ts.Node, kind: ts.SyntaxKind): boolean {
  return (node as ts.HasModifiers).modifiers?.some((modifier) => modifier.kind === kind) ?? false;
}

export function decoratorsOf(node: ts.Node): ts.Decorator[] {
  return (node as ts.HasDecorators & ts.HasModifiers).modifiers?.filter(ts.isDecorator) ?? [];
}

/** Whether a statement or member exists only for the type checker. */
export function isErased(node: ts.Node): boolean {
  if (node.kind === Kind.InterfaceDeclaration || node.kind === Kind.TypeAliasDeclaration) return true;
  if (ts.isFunctionLike(node)) return !(node as FunctionNode).body;
  if (ts.isPropertyDeclaration(node) && hasModifier(node, Kind.AbstractKeyword)) return true;
  return hasModifier(node, Kind.DeclareKeyword);
}

const TRANSPARENT = new Set([
  Kind.ParenthesizedExpression,
  Kind.AsExpression,
  Kind.SatisfiesExpression,
  Kind.NonNullExpression,
  Kind.TypeAssertionExpression,
  Kind.ExpressionWithTypeArguments,
]);

/** The expression inside any parentheses and type assertions. */
export function unwrap(node: ts.Expression): ts.Expression {
  while (TRANSPARENT.has(node.kind)) node = (node as ts.ParenthesizedExpression).expression;
  return node;
}

export function isAccess(node: ts.Node): node is ts.AccessExpression {
  return node.kind === Kind.PropertyAccessExpression || node.kind === Kind.ElementAccessExpression;
}

export function isAssignment(operator: ts.SyntaxKind): boolean {
  return operator >= Kind.FirstAssignment && operator <= Kind.LastAssignment;
}

/** Every name that a binding pattern binds. */
export function boundNames(name: ts.BindingName): string[] {
  if (ts.isIdentifier(name)) return [name.text];
  return name.elements.flatMap((element) => (ts.isBindingElement(element) ? boundNames(element.name) : []));
}

export function isVar(list: ts.VariableDeclarationList): boolean {
  return (list.flags & ts.NodeFlags.BlockScoped) === 0;
}

/** The names that a statement, or the head of a loop, declares. An anonymous default export is named `default`. */
export function declaredBy(node: ts.Node): Declared[] {
  if (isErased(node)) return [];
  if (ts.isVariableStatement(node)) return declaredBy(node.declarationList);
  if (ts.isVariableDeclarationList(node)) {
    const constant = !isVar(node) && (node.flags & ts.NodeFlags.Let) === 0;
    return node.declarations.flatMap(({ name }) => boundNames(name)).map((name) => ({ name, constant }));
  }
  if (ts.isExportAssignment(node)) return [{ name: "default", constant: true }];
  if (ts.isFunctionDeclaration(node)) return [{ name: node.name?.text ?? "default", constant: false, hoisted: node }];
  const named = ts.isClassDeclaration(node) || ts.isEnumDeclaration(node) || ts.isModuleDeclaration(node);
  if (named || (ts.isImportEqualsDeclaration(node) && !ts.isExternalModuleReference(node.moduleReference))) {
    return [{ name: node.name?.text ?? "default", constant: false }];
  }
  return [];
}

/** The statements directly in a block, a file or all the clauses of a `switch`. */
export function statementsOf(node: ts.Node): readonly ts.Statement[] {
  if (ts.isCaseBlock(node)) return node.clauses.flatMap((clause) => [...clause.statements]);
  return (node as Partial<ts.Block>).statements ?? [];
}

/** The block-scoped names of a block, or of a loop's head. */
export const lexicalNames = perNode((node: ts.Node): Declared[] => {
  const head = ts.isIterationStatement(node, false) ? (node as Partial<ts.ForStatement>).initializer : undefined;
  const parts: readonly ts.Node[] = head ? [head] : statementsOf(node);
  return parts.flatMap((part) => {
    const list = ts.isVariableStatement(part) ? part.declarationList : part;
    return ts.isVariableDeclarationList(list) && isVar(list) ? [] : declaredBy(part);
  });
});

/** The `var` names of a function's body or a file. */
export const varNames = perNode((body: ts.Node): string[] => {
  const names: string[] = [];
  const visit = (node: ts.Node): void => {
    if (ts.isVariableDeclarationList(node)) {
      if (isVar(node)) names.push(...declaredBy(node).map(({ name }) => name));
    } else if (!isErased(node) && !hasOwnFlow(node) && !ts.isExpression(node)) ts.forEachChild(node, visit);
  };
  ts.forEachChild(body, visit);
  return names;
});

function hasOwnFlow(node: ts.Node): boolean {
  return ts.isFunctionLike(node) || ts.isClassLike(node) || ts.isModuleDeclaration(node);
}

/** Whether a statement holds a `return`, or a `break` or `continue` that leaves it. */
export const jumpsOut = perNode((statement: ts.Node): boolean => {
  const lands = (jump: ts.BreakOrContinueStatement): boolean => {
    for (let at: ts.Node = jump; at !== statement;) {
      at = at.parent;
      if (jump.label) {
        if (ts.isLabeledStatement(at) && at.label.text === jump.label.text) return true;
      } else if (ts.isIterationStatement(at, false) || (ts.isSwitchStatement(at) && ts.isBreakStatement(jump))) {
        return true;
      }
    }
    return false;
  };
  const visit = (node: ts.Node): boolean | undefined => {
    if (ts.isReturnStatement(node)) return true;
    if (ts.isBreakOrContinueStatement(node)) return !lands(node);
    return hasOwnFlow(node) ? false : ts.forEachChild(node, visit);
  };
  return visit(statement) ?? false;
});

/** The parameters that take arguments: all but TypeScript's `this`. */
export const parametersOf = perNode((node: FunctionNode): ts.ParameterDeclaration[] =>
  node.parameters.filter(({ name }) => !ts.isIdentifier(name) || name.text !== "this"),
);

/** The `name` that JavaScript gives a function or class. */
export function inferredName(node: FunctionNode | ts.ClassLikeDeclaration): string {
  if (node.name) return literalKey(node.name) ?? "";
  let { parent } = node;
  if (ts.isFunctionDeclaration(node) || ts.isClassDeclaration(node)) return "default";
  while (TRANSPARENT.has(parent.kind)) parent = parent.parent;
  if (ts.isExportAssignment(parent)) return "default";
  if (ts.isBinaryExpression(parent)) {
    const names = /^(&&|\|\||\?\?)?=$/.test(ts.tokenToString(parent.operatorToken.kind)!);
    return names && ts.isIdentifier(parent.left) ? parent.left.text : "";
  }
  const { name } = parent as ts.NamedDeclaration;
  if (ts.isPropertyAssignment(parent) && literalKey(parent.name) === "__proto__") return "";
  return (name && !isAccess(parent) && literalKey(name)) || "";
}

/** The key that a property name spells out, if it is not computed. */
export function literalKey(name: ts.Node): string | undefined {
  const literal = ts.isMemberName(name) || ts.isStringLiteralLike(name) || ts.isNumericLiteral(name);
  return literal ? name.text : undefined;
}

/** The key of `a.b` or `a["b"]`, if it is spelled out. */
export function accessKey(node: ts.AccessExpression): string | undefined {
  if (ts.isPropertyAccessExpression(node)) return node.name.text;
  return ts.isIdentifier(node.argumentExpression) ? undefined : literalKey(node.argumentExpression);
}

/** The declaration of a variable or parameter that `identifier` names, if it is in the same file. */
export function findDeclaration(
  identifier: ts.Identifier,
): ts.VariableDeclaration | ts.ParameterDeclaration | undefined {
  for (let at: ts.Node | undefined = identifier.parent; at; at = at.parent as ts.Node | undefined) {
    const head = ts.isIterationStatement(at, false) ? (at as Partial<ts.ForStatement>).initializer : undefined;
    const lists = head
      ? [head]
      : statementsOf(at)
          .filter(ts.isVariableStatement)
          .map((each) => each.declarationList);
    const candidates = ts.isFunctionLike(at)
      ? [...at.parameters]
      : lists.filter(ts.isVariableDeclarationList).flatMap((list) => [...list.declarations]);
    const found = candidates.find(({ name }) => boundNames(name).includes(identifier.text));
    if (found) return found;
  }
  return undefined;
}

/** The deepest property on `path` that an object literal spells out, such as `defaults` and then `retries`. */
export function findOption(
  node: ts.Node,
  path: readonly string[],
): { name: ts.Node; initializer: ts.Node } | undefined {
  const literal = ts.isExpression(node) ? unwrap(node) : node;
  if (!ts.isObjectLiteralExpression(literal) || path.length === 0) return undefined;
  const property = literal.properties.findLast(({ name }) => name && literalKey(name) === path[0]);
  if (!property?.name) return undefined;
  const initializer = ts.isPropertyAssignment(property) ? property.initializer : property.name;
  return findOption(initializer, path.slice(1)) ?? { name: property.name, initializer };
}

/** The identifiers that code uses as values, with `this` standing for `super` too. */
export const valueNames = perNode((code: ts.Node): Set<string> => {
  const names = new Set<string>();
  const visit = (node: ts.Node): void => {
    const { kind } = node;
    if (kind === Kind.Identifier) names.add((node as ts.Identifier).text);
    else if (kind === Kind.ThisKeyword || kind === Kind.SuperKeyword) names.add("this");
    else if (kind === Kind.PropertyAccessExpression) visit((node as ts.PropertyAccessExpression).expression);
    else if (kind === Kind.ImportEqualsDeclaration) visit((node as ts.ImportEqualsDeclaration).moduleReference);
    else if (!NO_VALUES.has(kind) && (kind < Kind.FirstTypeNode || kind > Kind.LastTypeNode)) {
      if (kind !== Kind.HeritageClause || (node as ts.HeritageClause).token === Kind.ExtendsKeyword)
        ts.forEachChild(node, visit);
    }
  };
  visit(code);
  return names;
});

const NO_VALUES = new Set([Kind.ImportDeclaration, Kind.InterfaceDeclaration, Kind.TypeAliasDeclaration]);

/** `++` or `--`. */
export function isUpdate(node: ts.Node): node is ts.PrefixUnaryExpression {
  const isUnary = ts.isPrefixUnaryExpression(node) || ts.isPostfixUnaryExpression(node);
  return isUnary && (node.operator === Kind.PlusPlusToken || node.operator === Kind.MinusMinusToken);
}
