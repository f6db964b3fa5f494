/** What a file imports and exports, read from its syntax. */
import { ts } from "ts-morph";
import { importsAsNode } from "./packages/files.js";
import { declaredBy, hasModifier, Kind, perNode, valueNames } from "./syntax.js";

/** One name of another module. `*` is the whole module, and `=` what `require` gives. */
export interface Imported {
  from: ts.StringLiteralLike;
  name: string;
}

export interface Links {
  /** The modules that load before this one, in order. */
  requests: ts.StringLiteralLike[];
  /** By local name. */
  imports: Map<string, Imported>;
  /** By exported name: a local name, or a name of another module. `=` is `export =`. */
  exports: Map<string, string | Imported>;
  stars: ts.StringLiteralLike[];
}

/** As when TypeScript is bundled, an import that serves only as a type does not load its module. */
export const linksOf = perNode((source: ts.SourceFile): Links => readLinks(source, false));

/** For JavaScript, and under `verbatimModuleSyntax`, where only `import type` loads nothing. */
export const verbatimLinksOf = perNode((source: ts.SourceFile): Links => readLinks(source, true));

/** Whether a file exports through `module` and `exports`. The bundler lets such a file use `import` too. */
export function isCommonJs(source: ts.SourceFile): boolean {
  if (!ts.isExternalModule(source)) return true;
  const isExport = (node: ts.Node): boolean =>
    ts.isExportDeclaration(node) || ts.isExportAssignment(node) || hasModifier(node, Kind.ExportKeyword);
  if (source.statements.some(isExport)) return false;
  return ["module", "exports"].some((name) => valueNames(source).has(name)) && !importsAsNode(source.fileName);
}

function readLinks(source: ts.SourceFile, isVerbatim: boolean): Links {
  const links: Links = { requests: [], imports: new Map(), exports: new Map(), stars: [] };
  const addImports = (from: ts.Expression, names: [string, string][] | undefined): void => {
    if (!ts.isStringLiteralLike(from)) return;
    const needed = names?.filter(([local]) => valueNames(source).has(local));
    if (needed?.length !== 0 || isVerbatim) links.requests.push(from);
    for (const [local, name] of needed ?? []) links.imports.set(local, { from, name });
  };
  for (const statement of source.statements) {
    if (ts.isImportEqualsDeclaration(statement) && statement.isTypeOnly) continue;
    if (ts.isImportDeclaration(statement) && statement.importClause?.phaseModifier === Kind.TypeKeyword) continue;
    if (ts.isImportDeclaration(statement))
      addImports(statement.moduleSpecifier, statement.importClause && importedNames(statement.importClause));
    else if (ts.isExportDeclaration(statement)) addExports(statement, links);
    else if (ts.isExportAssignment(statement)) links.exports.set(statement.isExportEquals ? "=" : "default", "default");
    else if (ts.isImportEqualsDeclaration(statement) && ts.isExternalModuleReference(statement.moduleReference)) {
      addImports(statement.moduleReference.expression, [[statement.name.text, "="]]);
    } else if (hasModifier(statement, Kind.ExportKeyword)) {
      for (const { name } of declaredBy(statement))
        links.exports.set(hasModifier(statement, Kind.DefaultKeyword) ? "default" : name, name);
    }
  }
  return links;
}

/** Pairs of a local name and the name in the other module. */
function importedNames({ name, namedBindings }: ts.ImportClause): [string, string][] {
  const names: [string, string][] = name ? [[name.text, "default"]] : [];
  if (namedBindings && ts.isNamespaceImport(namedBindings)) return [...names, [namedBindings.name.text, "*"]];
  for (const element of namedBindings?.elements ?? []) {
    if (!element.isTypeOnly) names.push([element.name.text, (element.propertyName ?? element.name).text]);
  }
  return names;
}

function addExports({ isTypeOnly, moduleSpecifier, exportClause }: ts.ExportDeclaration, links: Links): void {
  if (isTypeOnly) return;
  const from = moduleSpecifier && ts.isStringLiteralLike(moduleSpecifier) ? moduleSpecifier : undefined;
  if (from) links.requests.push(from);
  if (exportClause && ts.isNamedExports(exportClause)) {
    for (const { name, propertyName = name, isTypeOnly: isType } of exportClause.elements) {
      if (!isType) links.exports.set(name.text, from ? { from, name: propertyName.text } : propertyName.text);
    }
  } else if (from && exportClause) links.exports.set(exportClause.name.text, { from, name: "*" });
  else if (from) links.stars.push(from);
}
