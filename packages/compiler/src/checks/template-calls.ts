import { ts } from "ts-morph";
import { findDeclaration, literalKey } from "../evaluator/syntax.js";
import { readText } from "../project-files.js";

/** A call of the operators' `template` or `template.file`. */
export interface TemplateCall {
  call: ts.CallExpression;
  isFile: boolean;
  /** The literal that gives the text or the path, unless it is computed. */
  literal: ts.StringLiteralLike | undefined;
  /** The extra names that it is given. */
  values: string[] | "unknown";
}

const OPERATORS = "taskflow-ts/operators";
const RE_EXPORT = /export\s*(?:\*|\{[^}]*\btemplate\b[^}]*\})\s*from\s*["']taskflow-ts\/operators["']/;

/** The template calls in these source files. */
export function findTemplateCalls(files: readonly string[]): TemplateCall[] {
  const texts = files.filter((file) => /\.[cm]?[jt]sx?$/.test(file)).map((file) => [file, readText(file)] as const);
  const hasBarrel = texts.some(([, text]) => RE_EXPORT.test(text));
  return texts.flatMap(([file, text]) => {
    if (!/\btemplate\b/.test(text) || !(hasBarrel || text.includes(OPERATORS))) return [];
    return callsIn(ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true), hasBarrel);
  });
}

function callsIn(source: ts.SourceFile, hasBarrel: boolean): TemplateCall[] {
  const spellings = new Set(source.statements.flatMap((statement) => spellingsFrom(statement, hasBarrel)));
  const calls: TemplateCall[] = [];
  const nodes: ts.Node[] = spellings.size > 0 ? [source] : [];
  for (const node of nodes) {
    node.forEachChild((child) => void nodes.push(child));
    if (!ts.isCallExpression(node)) continue;
    const callee = dottedName(node.expression) ?? "";
    const isFile = callee.endsWith(".file");
    if (!spellings.has(isFile ? callee.slice(0, -".file".length) : callee)) continue;
    if (isHidden(node.expression)) continue;
    const [first, second] = node.arguments;
    calls.push({ call: node, isFile, literal: first && literalOf(first), values: second ? keysOf(second) : [] });
  }
  return calls;
}

/** How an import lets a file spell `template`. */
function spellingsFrom(statement: ts.Statement, hasBarrel: boolean): string[] {
  if (!ts.isImportDeclaration(statement) || !ts.isStringLiteral(statement.moduleSpecifier)) return [];
  const from = statement.moduleSpecifier.text;
  const bindings = statement.importClause?.namedBindings;
  if (!bindings || !(from === OPERATORS || (hasBarrel && /^(?:[.#~]|@\/)/.test(from)))) return [];
  if (ts.isNamespaceImport(bindings)) return [`${bindings.name.text}.template`];
  return bindings.elements
    .filter((each) => (each.propertyName ?? each.name).text === "template")
    .map(({ name }) => name.text);
}

function dottedName(node: ts.Expression): string | undefined {
  if (ts.isIdentifier(node)) return node.text;
  return ts.isPropertyAccessExpression(node) ? `${dottedName(node.expression)}.${node.name.text}` : undefined;
}

/** Whether a local name hides the import that the callee starts with. */
function isHidden(callee: ts.Expression): boolean {
  if (ts.isPropertyAccessExpression(callee)) return isHidden(callee.expression);
  return ts.isIdentifier(callee) && findDeclaration(callee) !== undefined;
}

/** A string literal, or the one that a constant of the same file holds. */
function literalOf(node: ts.Expression): ts.StringLiteralLike | undefined {
  if (ts.isStringLiteralLike(node)) return node;
  const declaration = ts.isIdentifier(node) ? findDeclaration(node) : undefined;
  if (!declaration || !(ts.getCombinedNodeFlags(declaration) & ts.NodeFlags.Const)) return undefined;
  const { name, initializer } = declaration;
  return ts.isIdentifier(name) && initializer && ts.isStringLiteralLike(initializer) ? initializer : undefined;
}

function keysOf(node: ts.Expression): string[] | "unknown" {
  if (!ts.isObjectLiteralExpression(node)) return "unknown";
  const names = node.properties.map(({ name }) => name && literalKey(name));
  return names.every((name) => name !== undefined) ? names : "unknown";
}
