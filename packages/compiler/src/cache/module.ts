/** A module of the bundle, split into what it declares, imports and exports. */
import { ts } from "ts-morph";

/** The export `name` of the module that `from` names. The name `*` stands for all of them. */
export interface Imported {
  from: string;
  name: string;
}

export class Module {
  /** The statements that declare each top-level name. A name can have several, as an enum and a namespace do. */
  readonly declarations: Map<string, ts.Statement[]> = new Map();
  readonly imports: Map<string, Imported> = new Map();
  /** Each export, as a local name or as another module's export. */
  readonly exports: Map<string, string | Imported> = new Map();
  /** What `export *` names. */
  readonly stars: string[] = [];
  /** What it imports for the effects alone. */
  readonly bareImports: string[] = [];
  /** The statements that hold code. */
  readonly statements: ts.Statement[] = [];

  /** @param text Absent for a module that is data, such as JSON. */
  constructor(
    /** Its name in the bundle's graph. */
    readonly name: string,
    text: string | undefined,
  ) {
    if (text === undefined) return;
    const options = { languageVersion: ts.ScriptTarget.Latest, jsDocParsingMode: ts.JSDocParsingMode.ParseNone };
    for (const statement of ts.createSourceFile(name, text, options, true).statements) this.add(statement);
  }

  private add(statement: ts.Statement): void {
    if (ts.isImportDeclaration(statement)) return this.addImport(statement);
    if (ts.isExportDeclaration(statement)) return this.addExports(statement);
    const isType = ts.isInterfaceDeclaration(statement) || ts.isTypeAliasDeclaration(statement);
    if (isType || hasModifier(statement, ts.SyntaxKind.DeclareKeyword)) return;
    const isDefault =
      hasModifier(statement, ts.SyntaxKind.DefaultKeyword) ||
      (ts.isExportAssignment(statement) && !statement.isExportEquals);
    if (isDefault && ts.isExportAssignment(statement) && ts.isIdentifier(statement.expression))
      return void this.exports.set("default", statement.expression.text);
    this.statements.push(statement);
    const names = [...declaredNames(statement), ...(isDefault ? ["default"] : [])];
    for (const name of names) {
      this.declarations.set(name, [...(this.declarations.get(name) ?? []), statement]);
      if (isDefault ? name === "default" : hasModifier(statement, ts.SyntaxKind.ExportKeyword))
        this.exports.set(name, name);
    }
  }

  private addImport({ importClause, moduleSpecifier }: ts.ImportDeclaration): void {
    const from = (moduleSpecifier as ts.StringLiteral).text;
    const { name, namedBindings: bindings } = importClause ?? {};
    if (name) this.imports.set(name.text, { from, name: "default" });
    if (bindings && ts.isNamespaceImport(bindings)) this.imports.set(bindings.name.text, { from, name: "*" });
    else if (!name && !bindings?.elements.length) this.bareImports.push(from);
    else
      for (const each of bindings?.elements ?? []) this.imports.set(each.name.text, { from, name: originalName(each) });
  }

  private addExports({ exportClause, moduleSpecifier, isTypeOnly }: ts.ExportDeclaration): void {
    const from = (moduleSpecifier as ts.StringLiteral | undefined)?.text;
    if (isTypeOnly) return;
    if (!exportClause) this.stars.push(from!);
    else if (ts.isNamespaceExport(exportClause)) this.exports.set(exportClause.name.text, { from: from!, name: "*" });
    else {
      for (const each of exportClause.elements.filter((element) => !element.isTypeOnly))
        this.exports.set(each.name.text, from === undefined ? originalName(each) : { from, name: originalName(each) });
    }
  }
}

const originalName = (each: ts.ImportSpecifier | ts.ExportSpecifier): string => (each.propertyName ?? each.name).text;

export function hasModifier(node: ts.Node, kind: ts.SyntaxKind): boolean {
  return ts.canHaveModifiers(node) && (ts.getModifiers(node)?.some((modifier) => modifier.kind === kind) ?? false);
}

export function declaredNames(node: ts.Node): string[] {
  if (ts.isVariableStatement(node)) return node.declarationList.declarations.flatMap(declaredNames);
  if (ts.isObjectBindingPattern(node) || ts.isArrayBindingPattern(node))
    return [...node.elements].flatMap(declaredNames);
  if (ts.isIdentifier(node)) return [node.text];
  const { name } = node as ts.NamedDeclaration;
  return name ? declaredNames(name) : [];
}
