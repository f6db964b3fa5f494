/** Finds where source files call a function of "taskflow-ts/operators". */
import { ts } from "ts-morph";
import { findDeclaration } from "../evaluator/syntax.js";
import { readText } from "../project-files.js";

export interface OperatorCall {
  call: ts.CallExpression;
  /** As the operators export it, such as `python` or `template.file`. */
  name: string;
}

const OPERATORS = "taskflow-ts/operators";
const RE_EXPORT = /export\s*(\*|\{[^}]*\})\s*from\s*["']taskflow-ts\/operators["']/g;

/** The calls of these functions in these source files. */
export function findOperatorCalls(files: readonly string[], names: readonly string[]): OperatorCall[] {
  const mention = new RegExp(`\\b(?:${names.map((name) => name.split(".")[0]).join("|")})\\b`);
  const texts = files.filter((file) => /\.[cm]?[jt]sx?$/.test(file)).map((file) => [file, readText(file)] as const);
  const hasBarrel = texts.some(([, text]) =>
    [...text.matchAll(RE_EXPORT)].some(([, exported]) => exported === "*" || mention.test(exported!)),
  );
  return texts.flatMap(([file, text]) => {
    if (!mention.test(text) || !(hasBarrel || text.includes(OPERATORS))) return [];
    const source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true);
    return callsIn(source, new Map(source.statements.flatMap((each) => spellingsFrom(each, names, hasBarrel))));
  });
}

function callsIn(source: ts.SourceFile, spellings: ReadonlyMap<string, string>): OperatorCall[] {
  const calls: OperatorCall[] = [];
  const nodes: ts.Node[] = spellings.size > 0 ? [source] : [];
  for (const node of nodes) {
    node.forEachChild((child) => void nodes.push(child));
    if (!ts.isCallExpression(node)) continue;
    const name = spellings.get(dottedName(node.expression) ?? "");
    if (name !== undefined && !isHidden(node.expression)) calls.push({ call: node, name });
  }
  return calls;
}

/** How an import lets a file spell each of the names. */
function spellingsFrom(
  statement: ts.Statement,
  names: readonly string[],
  hasBarrel: boolean,
): [spelling: string, name: string][] {
  if (!ts.isImportDeclaration(statement) || !ts.isStringLiteral(statement.moduleSpecifier)) return [];
  const from = statement.moduleSpecifier.text;
  const bindings = statement.importClause?.namedBindings;
  if (!bindings || !(from === OPERATORS || (hasBarrel && /^(?:[.#~]|@\/)/.test(from)))) return [];
  if (ts.isNamespaceImport(bindings)) return names.map((name) => [`${bindings.name.text}.${name}`, name]);
  return bindings.elements.flatMap((element) => {
    const exported = (element.propertyName ?? element.name).text;
    const imported = names.filter((name) => name.split(".")[0] === exported);
    return imported.map((name): [string, string] => [element.name.text + name.slice(exported.length), name]);
  });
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
export function literalOf(node: ts.Expression): ts.StringLiteralLike | undefined {
  if (ts.isStringLiteralLike(node)) return node;
  const declaration = ts.isIdentifier(node) ? findDeclaration(node) : undefined;
  if (!declaration || !(ts.getCombinedNodeFlags(declaration) & ts.NodeFlags.Const)) return undefined;
  const { name, initializer } = declaration;
  return ts.isIdentifier(name) && initializer && ts.isStringLiteralLike(initializer) ? initializer : undefined;
}
