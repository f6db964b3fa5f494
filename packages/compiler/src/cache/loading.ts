/** What a module's top level does when it loads, and which parts of a class can wait until they are named. */
import { ts } from "ts-morph";
import type { ModuleGraph } from "./graph.js";
import type { Hooks } from "./hooks.js";
import { declaredNames, hasModifier, type Module } from "./module.js";

const { SyntaxKind } = ts;
/** A call of these packages' exports only makes a value. */
const INERT_PACKAGE = /^(?:taskflow-ts|zod|(?:node:)?(?:path|url))(?:\/|$)/;
const INERT_GLOBAL =
  /^(?:(?:Weak)?(?:Map|Set)|Date|RegExp|URL|Number|String|Boolean|BigInt|Symbol|Math|Intl|parseInt|parseFloat)$/;
const INERT_STATIC = /^(?:Object\.(?:freeze|keys|values|entries|fromEntries)|JSON\.(?:parse|stringify))$/;
/** Methods of strings and arrays that change nothing, unless a function among their arguments does. */
const INERT_METHOD = /^(?:join|split|concat|slice|flat|flatMap|map|filter|trim|replace(?:All)?|to(?:Upper|Lower)Case)$/;

/** The name that a chain of calls and properties starts with. */
export function rootOf(node: ts.Node): ts.Node {
  const { expression } = node as ts.CallExpression;
  return expression && !ts.isFunctionLike(node) ? rootOf(expression) : node;
}

export function isAssignment(node: ts.Node): node is ts.BinaryExpression {
  const kind = ts.isBinaryExpression(node) ? node.operatorToken.kind : SyntaxKind.Unknown;
  return kind >= SyntaxKind.FirstAssignment && kind <= SyntaxKind.LastAssignment;
}

export function isIncrement(node: ts.Node): node is ts.PrefixUnaryExpression | ts.PostfixUnaryExpression {
  const { operator } = node as ts.PrefixUnaryExpression;
  return operator === SyntaxKind.PlusPlusToken || operator === SyntaxKind.MinusMinusToken;
}

export const decoratorsOf = (node: ts.Node): readonly ts.Decorator[] =>
  (ts.canHaveDecorators(node) && ts.getDecorators(node)) || [];

/** Answers questions about the syntax of one module. */
export class Loading {
  constructor(
    private readonly graph: ModuleGraph,
    private readonly hooks: Hooks,
    readonly module: Module,
  ) {}

  /** The package and the export that an expression starts with, if it starts with one. */
  outsideOf(node: ts.Node): { from: string; name: string } | undefined {
    const root = rootOf(node);
    const [target, other] = ts.isIdentifier(root) ? this.graph.local(this.module, root.text) : [];
    if (!target || target.module || other) return undefined;
    const { parent } = root;
    const { from, name } = target.outside;
    return { from, name: name === "*" && ts.isPropertyAccessExpression(parent) ? parent.name.text : name };
  }

  /** `dag`, `task` or `taskGroup`, if the decorator is one of Taskflow's. */
  kindOf(decorator: ts.Decorator): string | undefined {
    const outside = this.outsideOf(decorator);
    return outside?.from === "taskflow-ts" ? outside.name : undefined;
  }

  isDecorated(node: ts.Node, kind: string): boolean {
    return decoratorsOf(node).some((decorator) => this.kindOf(decorator) === kind);
  }

  /** Whether it is a DAG or has tasks. Only the members of such a class count one by one. */
  holdsTasks(node: ts.Node): node is ts.ClassLikeDeclaration {
    return (
      ts.isClassLike(node) &&
      (this.isDecorated(node, "dag") || node.members.some((each) => this.isDecorated(each, "task")))
    );
  }

  /** The name by which a member of a class that `holdsTasks` is reached, unless it counts even when nothing names it. */
  waitsFor(member: ts.ClassElement): string | undefined {
    const { name } = member;
    if (!name || ts.isComputedPropertyName(name) || ts.isConstructorDeclaration(member)) return undefined;
    const isForeign = decoratorsOf(member).some((decorator) => !this.kindOf(decorator));
    if (isForeign && !this.isDecorated(member, "task")) return undefined;
    return ts.isPropertyDeclaration(member) && member.initializer && this.acts(member.initializer)
      ? undefined
      : name.text;
  }

  /** Whether a top-level statement can do more than declare names. */
  hasEffects(statement: ts.Statement): boolean {
    const declares =
      ts.isVariableStatement(statement) ||
      ts.isFunctionDeclaration(statement) ||
      ts.isClassDeclaration(statement) ||
      ts.isEnumDeclaration(statement) ||
      (ts.isExportAssignment(statement) && !statement.isExportEquals);
    return !declares || this.acts(statement);
  }

  /** Whether evaluating this could change something. */
  acts(node: ts.Node): boolean {
    if (ts.isDecorator(node)) return !this.kindOf(node) || this.acts(node.expression);
    if (ts.isClassStaticBlockDeclaration(node)) return true;
    if (ts.isFunctionLike(node) || (ts.isPropertyDeclaration(node) && !hasModifier(node, SyntaxKind.StaticKeyword))) {
      const before = [...decoratorsOf(node), ...(node.name ? [node.name] : [])];
      return before.some((part) => this.acts(part));
    }
    if (isAssignment(node) || isIncrement(node) || ts.isDeleteExpression(node) || ts.isAwaitExpression(node))
      return true;
    if (ts.isTaggedTemplateExpression(node) || this.hooks.mayRun(this.module, node)) return true;
    if ((ts.isCallExpression(node) || ts.isNewExpression(node)) && !this.isInert(node)) return true;
    return node.forEachChild((child) => this.acts(child)) ?? false;
  }

  /** Whether the value that this makes could be changed, or could remember something, later on. */
  mayRemember(node: ts.Node): boolean {
    if (ts.isVariableDeclarationList(node) && !(node.flags & ts.NodeFlags.Const)) return true;
    if (ts.isFunctionLike(node) || ts.isDecorator(node)) return ts.isDecorator(node) && !this.kindOf(node);
    if (ts.isPropertyDeclaration(node))
      return (
        hasModifier(node, SyntaxKind.StaticKeyword) &&
        !(hasModifier(node, SyntaxKind.ReadonlyKeyword) && !node.forEachChild((child) => this.mayRemember(child)))
      );
    if (ts.isCallExpression(node) || ts.isNewExpression(node)) {
      if (INERT_PACKAGE.test(this.outsideOf(node)?.from ?? "")) return false;
      if (!this.isInert(node) || (ts.isNewExpression(node) && !node.arguments?.length)) return true;
    }
    if (ts.isPropertyAssignment(node) && /^(?:null|undefined)\b/.test(node.initializer.getText())) return true;
    const parts = ts.isObjectLiteralExpression(node)
      ? node.properties
      : ts.isArrayLiteralExpression(node) && node.elements;
    return (parts && parts.length === 0) || (node.forEachChild((child) => this.mayRemember(child)) ?? false);
  }

  /** Whether the functions around a class's member have a variable that `mayRemember`, or a parameter or constant that is changed. */
  closesOverState(member: ts.Node, isChanged: (name: string) => boolean): boolean {
    const holds = (node: ts.Node): boolean =>
      (ts.isVariableStatement(node) && this.mayRemember(node)) || declaredNames(node).some(isChanged);
    const hasState = (node: ts.Node): boolean =>
      ts.isBlock(node) ? node.statements.some(holds) : ts.isFunctionLike(node) && node.parameters.some(holds);
    return ts.findAncestor(member.parent, hasState) !== undefined;
  }

  /** Whether this is a string or an array for certain, made by literals, constants and `INERT_METHOD`s. */
  private isPlain(node: ts.Node, before = node.pos): boolean {
    if (ts.isStringLiteralLike(node) || ts.isTemplateExpression(node) || ts.isArrayLiteralExpression(node)) return true;
    if (ts.isAsExpression(node) || ts.isParenthesizedExpression(node)) return this.isPlain(node.expression, before);
    if (ts.isIdentifier(node)) {
      const [statement] = this.module.declarations.get(node.text) ?? [];
      const list = statement && ts.isVariableStatement(statement) ? statement.declarationList : undefined;
      const value = list?.declarations.find(({ name }) => name.getText() === node.text)?.initializer;
      return Boolean(value && list!.flags & ts.NodeFlags.Const && value.pos < before && this.isPlain(value));
    }
    if (!ts.isCallExpression(node) || !ts.isPropertyAccessExpression(node.expression)) return false;
    const isHarmless = (arg: ts.Node): boolean =>
      ts.isArrowFunction(arg) ? !this.acts(arg.body) : ts.isLiteralExpression(arg) || this.isPlain(arg);
    const { name, expression } = node.expression;
    return INERT_METHOD.test(name.text) && this.isPlain(expression, before) && node.arguments.every(isHarmless);
  }

  private isInert(call: ts.CallExpression | ts.NewExpression): boolean {
    if (this.isPlain(call)) return true;
    const root = rootOf(call);
    if (!ts.isIdentifier(root)) return false;
    if (this.graph.local(this.module, root.text).length === 0)
      return (
        INERT_GLOBAL.test(root.text) || (INERT_STATIC.test(call.expression.getText()) && call.arguments?.length === 1)
      );
    const { from = "", name } = this.outsideOf(call) ?? {};
    // These change a class, or the settings of all schemas.
    const changes =
      /^(?:config|setErrorMap|globalRegistry)$/.test(name ?? "") ||
      /\.(?:config|register|add)$/.test(call.expression.getText());
    return INERT_PACKAGE.test(from) && !changes && !(name === "dag" && ts.isCallExpression(call.expression));
  }
}
