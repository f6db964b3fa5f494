import { ts } from "ts-morph";

/** The `require` that an ES module makes for itself. The bundler and wiring both follow its calls. */
export interface OwnRequire {
  /** `createRequire(import.meta.url)`. */
  creation: ts.Expression;
  /** The variable's name, wherever it stands. The first is its declaration. */
  names: ts.Identifier[];
}

const CREATION = /^(?:\w+\.)?createRequire\(\s*(?:import\.meta\.(?:url|filename)|__filename)\s*\)$/;

/** Finds a top-level `const require = createRequire(import.meta.url)`, of any name, that is only called or has members read. */
export function ownRequireOf(source: ts.SourceFile): OwnRequire | undefined {
  const declaration = source.statements
    .flatMap((each) => (ts.isVariableStatement(each) && !each.modifiers ? each.declarationList.declarations : []))
    .find(({ initializer }) => initializer && ts.isCallExpression(initializer) && CREATION.test(initializer.getText()));
  if (!declaration || !ts.isIdentifier(declaration.name)) return undefined;
  const { name } = declaration;
  const uses: ts.Identifier[] = [];
  const visit = (node: ts.Node): void => {
    const isMember =
      ts.isPropertyAccessExpression(node.parent ?? node) && (node.parent as ts.PropertyAccessExpression).name === node;
    if (ts.isIdentifier(node) && node.text === name.text && node !== name && !isMember) uses.push(node);
    ts.forEachChild(node, visit);
  };
  visit(source);
  const isPlain = (use: ts.Identifier): boolean =>
    (ts.isCallExpression(use.parent) || ts.isPropertyAccessExpression(use.parent)) && use.parent.expression === use;
  // Code that empties `require.cache` wants a file loaded anew, which a bundle cannot do.
  if (uses.some(({ parent }) => ts.isPropertyAccessExpression(parent) && parent.name.text === "cache"))
    return undefined;
  return uses.every(isPlain) ? { creation: declaration.initializer!, names: [name, ...uses] } : undefined;
}
