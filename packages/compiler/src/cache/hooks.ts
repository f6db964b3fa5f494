/** Finds the values that run code of the project without a call: by a getter, a proxy, an iterator or a conversion. */
import { ts } from "ts-morph";
import type { ModuleGraph, Target } from "./graph.js";
import type { Module } from "./module.js";

const CONVERSION = /^(?:toString|valueOf|toJSON|\[Symbol\..*)$/;

function isHook(node: ts.Node): boolean {
  if (ts.isGetAccessor(node) || (ts.isIdentifier(node) && node.text === "Proxy")) return true;
  if (ts.isFunctionLike(node) && (node as ts.FunctionDeclaration).asteriskToken) return true;
  if (!ts.isClassElement(node) && !ts.isObjectLiteralElement(node)) return false;
  const name = node.name?.getText() ?? "";
  // An object with `get` may be a property's descriptor.
  return CONVERSION.test(name) || (name === "get" && !ts.isClassLike(node.parent));
}

/** Whether this name's value is read, and not only declared, or put where it is kept as it is. */
function isRead(node: ts.Node): boolean {
  const { parent } = node;
  if ((parent as ts.NamedDeclaration).name === node && !ts.isShorthandPropertyAssignment(parent)) return false;
  const isPart =
    ts.isPropertyAssignment(parent) ||
    ts.isShorthandPropertyAssignment(parent) ||
    ts.isObjectLiteralExpression(parent) ||
    ts.isArrayLiteralExpression(parent) ||
    ts.isAsExpression(parent) ||
    ts.isSatisfiesExpression(parent);
  if (isPart) return isRead(parent);
  if (ts.isVariableDeclaration(parent)) return !ts.isIdentifier(parent.name);
  const isOption = ts.isCallExpression(parent) && ts.isDecorator(parent.parent);
  return !(
    isOption ||
    ts.isPropertyDeclaration(parent) ||
    ts.isExpressionWithTypeArguments(parent) ||
    ts.isTypeNode(parent)
  );
}

interface Contents {
  hasHook: boolean;
  names: Set<string>;
}

export class Hooks {
  private readonly contents = new Map<ts.Node, Contents>();
  private readonly answers = new Map<ts.Node, boolean>();

  constructor(private readonly graph: ModuleGraph) {}

  /** Whether evaluating this identifier or `this`, in the way that its parent does, may run a hook. */
  mayRun(module: Module, node: ts.Node): boolean {
    const isThis = node.kind === ts.SyntaxKind.ThisKeyword;
    if (!(isThis || ts.isIdentifier(node)) || !isRead(node)) return false;
    if (!this.answers.has(node)) {
      const own = ts.findAncestor(node, ({ parent }) => ts.isSourceFile(parent)) as ts.Statement;
      const targets = isThis ? [{ module, name: "", statements: [own] }] : this.graph.local(module, node.getText());
      this.answers.set(node, this.leadsToHook(targets));
    }
    return this.answers.get(node)!;
  }

  private leadsToHook(targets: Target[]): boolean {
    const seen = new Set<ts.Node | Module>();
    for (const target of targets) {
      const { module } = target;
      if (!module || (!target.statements && seen.size === seen.add(module).size)) continue;
      if (!target.statements) targets.push(...this.graph.importsOf(module).map((each) => each.target));
      // A later statement may give the value a getter, as by `Object.defineProperty`.
      const changes = (statement: ts.Statement): boolean =>
        !target.statements ||
        (ts.isExpressionStatement(statement) && this.contentsOf(statement).names.has(target.name));
      for (const statement of [...(target.statements ?? []), ...module.statements.filter(changes)]) {
        if (seen.size === seen.add(statement).size) continue;
        const { hasHook, names } = this.contentsOf(statement);
        if (hasHook) return true;
        for (const name of names) targets.push(...this.graph.local(module, name));
      }
    }
    return false;
  }

  private contentsOf(statement: ts.Statement): Contents {
    if (this.contents.has(statement)) return this.contents.get(statement)!;
    const contents = { hasHook: false, names: new Set<string>() };
    const visit = (node: ts.Node): void => {
      contents.hasHook ||= isHook(node);
      if (ts.isIdentifier(node)) contents.names.add(node.text);
      node.forEachChild(visit);
    };
    visit(statement);
    return this.contents.set(statement, contents).get(statement)!;
  }
}
