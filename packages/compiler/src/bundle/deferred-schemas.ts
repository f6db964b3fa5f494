/**
 * Keeps zod out of the task processes of a DAG file that uses it only for its params. The schemas of such a file are made
 * when params are first parsed. Any other file is left alone. Every line stays where it was.
 */
import { ts } from "ts-morph";
import { Module } from "../cache/module.js";

const { SyntaxKind } = ts;
/** These change the settings of all schemas, or run a schema, and with it the functions that it was given. */
const ACTS = /^(?:config|setErrorMap|globalRegistry|register|apply|spa)$|parse|code|validate/i;

type Edit = [start: number, end: number, text: string];
type Option = ts.PropertyAssignment | ts.ShorthandPropertyAssignment;

/** The text of `file`, rewritten or as it was. */
export function deferSchemas(file: string, text: string): string {
  const module = new Module(file, text);
  const source = module.statements[0]?.getSourceFile();
  const zod = [...module.imports].filter(([, { from }]) => from === "zod");
  if (!source || zod.length === 0) return text;

  const deferred = new Set(zod.map(([local]) => local));
  const literals = new Set<string>();
  const constants: ts.VariableDeclaration[] = [];
  for (const constant of module.statements.flatMap(privateConstant)) {
    const [name, value] = [constant.name.getText(), constant.initializer!];
    if (isLiteral(value)) literals.add(name);
    else if (isSchema(value, deferred) && canWait(value, deferred, literals)) {
      deferred.add(name);
      constants.push(constant);
    }
  }
  const options = paramsOptions(module.imports, source).filter((option) =>
    canWait(valueOf(option), deferred, literals),
  );
  const imports = source.statements.filter(isZodImport);
  const moved = new Set<ts.Node>([...imports, ...constants, ...options]);
  if (options.length === 0 || mentions(source, deferred, moved)) return text;

  const edits = [
    ...imports.map((node): Edit => [node.getStart(), node.end, ";"]),
    ...constants.flatMap(({ name, initializer, parent: { parent: statement } }, at): Edit[] => [
      [statement.getStart(), initializer!.getStart(), `function $schema${at}() { ${name.getText()} = `],
      [statement.end, statement.end, "}"],
    ]),
    ...options.flatMap((option): Edit[] => [
      [option.getStart(), valueOf(option).getStart(), "params: $later(() => ("],
      [option.end, option.end, "))"],
    ]),
  ];
  const steps = [
    ...zod.map(([local, { name }]) => `${local} = $zod${name === "*" ? "" : `[${JSON.stringify(name)}]`};`),
    ...constants.map((_, at) => `$schema${at}();`),
  ];
  return `${edited(text, edits)}
;var $schemas, ${[...deferred].join()};
function $later(make, schema) {
  const load = () => ($schemas ??= import("zod").then(($zod) => { ${steps.join(" ")} }));
  return { safeParseAsync: (input) => load().then(() => (schema ??= make()).safeParseAsync(input)) };
}`;
}

function edited(text: string, edits: Edit[]): string {
  let [result, position] = ["", 0];
  for (const [start, end, replacement] of edits.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    result += text.slice(position, start) + replacement + text.slice(start, end).replaceAll(/[^\n]/g, "");
    position = end;
  }
  return result + text.slice(position);
}

function isZodImport(node: ts.Node): node is ts.ImportDeclaration {
  return ts.isImportDeclaration(node) && (node.moduleSpecifier as ts.StringLiteral).text === "zod";
}

/** The declaration of a `const` that has one name and is not exported. */
function privateConstant(node: ts.Statement): ts.VariableDeclaration[] {
  if (!ts.isVariableStatement(node) || node.modifiers || node.declarationList.flags !== ts.NodeFlags.Const) return [];
  const [first, second] = node.declarationList.declarations;
  return first?.initializer && ts.isIdentifier(first.name) && !second ? [first] : [];
}

/** Whether it is a value that nothing can change: a primitive, or a list of them `as const`. */
function isLiteral(node: ts.Node): boolean {
  if (!ts.isAsExpression(node) || !ts.isConstTypeReference(node.type))
    return ts.isStringLiteralLike(node) || ts.isNumericLiteral(node);
  const { expression } = node;
  return ts.isArrayLiteralExpression(expression) ? expression.elements.every(isLiteral) : isLiteral(expression);
}

/** Whether it is a chain of calls and properties that starts with one of `names`. */
function isSchema(node: ts.Node, names: ReadonlySet<string>): boolean {
  if (ts.isIdentifier(node)) return names.has(node.text);
  return (ts.isCallExpression(node) || ts.isPropertyAccessExpression(node)) && isSchema(node.expression, names);
}

/** Whether an expression has no effect, and gives the same whenever it is evaluated. A function in it runs later anyway. */
function canWait(node: ts.Node, deferred: ReadonlySet<string>, literals: ReadonlySet<string>): boolean {
  const can = (part: ts.Node): boolean => canWait(part, deferred, literals);
  if (ts.isIdentifier(node)) return deferred.has(node.text) || literals.has(node.text);
  if (ts.isCallExpression(node)) return isSchema(node, deferred) && [node.expression, ...node.arguments].every(can);
  if (ts.isPropertyAccessExpression(node)) return !ACTS.test(node.name.text) && can(node.expression);
  if (ts.isObjectLiteralExpression(node)) return node.properties.every(can);
  if (ts.isArrayLiteralExpression(node)) return node.elements.every(can);
  if (ts.isPropertyAssignment(node)) return !ts.isComputedPropertyName(node.name) && can(node.initializer);
  if (ts.isShorthandPropertyAssignment(node)) return can(node.name);
  if (ts.isPrefixUnaryExpression(node)) return ts.isNumericLiteral(node.operand);
  if (ts.isSpreadAssignment(node) || ts.isAsExpression(node)) return can(node.expression);
  const isKeyword = [SyntaxKind.TrueKeyword, SyntaxKind.FalseKeyword, SyntaxKind.NullKeyword].includes(node.kind);
  return isKeyword || ts.isLiteralExpression(node) || ts.isArrowFunction(node) || ts.isFunctionExpression(node);
}

const valueOf = (option: Option): ts.Expression => ("initializer" in option ? option.initializer : option.name);

/** Each `params` that is written in the options of a `@dag`. */
function paramsOptions(imports: Module["imports"], node: ts.Node, found: Option[] = []): Option[] {
  const call = ts.isDecorator(node) && ts.isCallExpression(node.expression) ? node.expression : undefined;
  const [callee, options] = [call && imports.get(call.expression.getText()), call?.arguments[0]];
  if (callee?.from === "taskflow-ts" && callee.name === "dag" && options && ts.isObjectLiteralExpression(options)) {
    const option = options.properties.find(({ name }) => name?.getText() === "params");
    if (option && (ts.isPropertyAssignment(option) || ts.isShorthandPropertyAssignment(option))) found.push(option);
  }
  node.forEachChild((child) => void paramsOptions(imports, child, found));
  return found;
}

/** Whether code outside of `skipped` may mean one of `names`. Scopes are not analysed, so a local name counts too. */
function mentions(node: ts.Node, names: ReadonlySet<string>, skipped: ReadonlySet<ts.Node>): boolean {
  const isType = node.kind >= SyntaxKind.FirstTypeNode && node.kind <= SyntaxKind.LastTypeNode;
  if (skipped.has(node) || isType || ts.isTypeAliasDeclaration(node) || ts.isInterfaceDeclaration(node)) return false;
  if (!ts.isIdentifier(node)) return node.forEachChild((child) => mentions(child, names, skipped)) ?? false;
  const { parent } = node;
  const isKey = (ts.isPropertyAccessExpression(parent) || ts.isPropertyAssignment(parent)) && parent.name === node;
  return !isKey && names.has(node.text);
}
