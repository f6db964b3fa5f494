/** Reads one piece of code: a top-level statement, or a member of a class that holds tasks. */
import { createHash } from "node:crypto";
import { ts } from "ts-morph";
import { decoratorsOf, isAssignment, isIncrement, type Loading, rootOf } from "./loading.js";

const { SyntaxKind } = ts;
const CHANGING_METHOD = /^(?:push|pop|shift|unshift|splice|sort|reverse|set|add|delete|clear|fill)$/;
const FILLS_ONCE = new Set([SyntaxKind.QuestionQuestionEqualsToken, SyntaxKind.BarBarEqualsToken]);
const PASSES_THIS = /^(?:call|apply|bind)$/;
/** Globals through which code can open files or load code without an import. */
const OPENING_NAME = /^(?:getBuiltinModule|dlopen|binding|loadEnvFile)$/;

/** How an identifier is used. */
export type Use = "extends" | "new" | "member" | "value";

export interface Member {
  name: string;
  node: ts.ClassElement;
  /** A task is reached only through `this`, and wiring never runs in a task. */
  kind: "task" | "wiring" | "other";
}

/** All that a piece says, without the members in `waiting`. Scopes are not analysed, so a local name may count as a top-level one. */
export class Piece {
  /** Covers its tokens, and so not its comments or its layout. */
  readonly digest: string;
  readonly identifiers: [node: ts.Identifier, use: Use, member?: string][] = [];
  /** The names after a dot, and those of them that follow `this` or `super`. */
  readonly properties: Set<string> = new Set();
  readonly ownProperties: Set<string> = new Set();
  /** The names whose values it assigns to or adds to. */
  readonly changed: Set<string> = new Set();
  /** What `import()` and `require()` name. */
  readonly loads: string[] = [];
  /** The members that count only once something names them. */
  readonly waiting: Member[] = [];
  /** Whether `this` goes where its use cannot be followed, or a class is changed by code that is not Taskflow's. */
  losesThis = false;
  /** Whether it could get hold of any class or instance, as by `new` on an expression. */
  usesAnyClass = false;
  /** Whether it can reach code by a name that is computed. */
  isDynamic = false;
  opensFiles = false;
  /** Whether it asks where its own file is. */
  usesRoot = false;
  /** Whether it writes to an object that may outlive the attempt, and that it does not name. */
  keepsInObject = false;
  private readonly source: ts.SourceFile;
  private readonly tokens: (string | number)[] = [];

  constructor(
    readonly loading: Loading,
    readonly node: ts.Node,
  ) {
    this.source = node.getSourceFile();
    // Two classes of one statement may have members with the same text.
    if (ts.isClassElement(node))
      this.tokens.push((node.parent as ts.ClassLikeDeclaration).name?.text ?? node.parent.pos);
    this.visit(node);
    this.digest = createHash("sha256")
      .update(JSON.stringify(this.tokens.splice(0)))
      .digest("base64url");
  }

  private visit(node: ts.Node): void {
    const { loading, tokens } = this;
    if (node.kind >= SyntaxKind.FirstTypeNode && node.kind <= SyntaxKind.LastTypeNode) return;
    if (node.kind === SyntaxKind.SemicolonToken && !ts.isForStatement(node.parent)) return;
    // The options of Taskflow's decorators do not decide a result.
    if (ts.isDecorator(node) && loading.kindOf(node) && !loading.acts(node)) return;
    if (node !== this.node && ts.isClassElement(node) && loading.holdsTasks(node.parent) && this.defer(node)) return;
    this.note(node);
    const children = node.getChildren(this.source);
    if (node.kind === SyntaxKind.SyntaxList) return children.forEach((child) => this.visit(child));
    if (children.length === 0)
      return void tokens.push(
        ts.isJsxText(node) ? node.text : ts.isStringLiteral(node) ? `"${node.text}` : node.getText(this.source),
      );
    tokens.push(node.kind);
    for (const child of children) this.visit(child);
    tokens.push(0);
  }

  private defer(node: ts.ClassElement): boolean {
    const { loading } = this;
    const name = loading.waitsFor(node);
    if (name === undefined) return false;
    const isWiring = name === "flow" || loading.isDecorated(node, "taskGroup");
    this.waiting.push({ name, node, kind: isWiring ? "wiring" : loading.isDecorated(node, "task") ? "task" : "other" });
    for (const decorator of decoratorsOf(node)) this.visit(decorator);
    return true;
  }

  private note(node: ts.Node): void {
    const { parent } = node;
    if (ts.isIdentifier(node) || ts.isPrivateIdentifier(node)) this.noteName(node);
    else if (node.kind === SyntaxKind.ThisKeyword || node.kind === SyntaxKind.SuperKeyword) this.noteThis(node);
    else if (ts.isDecorator(node)) this.losesThis ||= this.loading.holdsTasks(parent) && !this.loading.kindOf(node);
    else if (ts.isExternalModuleReference(node)) this.noteLoad(node.expression);
    else if (ts.isJsxOpeningLikeElement(node) || ts.isJsxFragment(node)) this.isDynamic = true;
    this.usesRoot ||= ts.isMetaProperty(node) || (ts.isIdentifier(node) && /^__(?:dir|file)name$/.test(node.text));
    const changed = changedBy(node);
    if (changed) this.noteChange(changed);
    const isPrototype = ts.isPropertyAccessExpression(node) && node.name.text === "prototype";
    if (isPrototype || (ts.isNewExpression(node) && !ts.isIdentifier(node.expression))) {
      const root = rootOf(node);
      this.usesAnyClass ||= !(ts.isIdentifier(root) && root.text in globalThis) && !this.loading.outsideOf(root);
    }
    if (!ts.isCallExpression(node)) return;
    const { expression: callee, arguments: args } = node;
    if (callee.kind === SyntaxKind.ImportKeyword || (ts.isIdentifier(callee) && callee.text === "require"))
      this.noteLoad(args[0]);
  }

  private noteLoad(specifier: ts.Node | undefined): void {
    if (specifier && ts.isStringLiteralLike(specifier)) this.loads.push(specifier.text);
    else this.isDynamic = true;
  }

  private noteChange(target: ts.Node): void {
    const root = rootOf(target);
    if (ts.isIdentifier(root)) this.changed.add(root.text);
    // An object's method may keep a value in `this`, and a helper in the object that it is given.
    const isInObject = root.kind === SyntaxKind.ThisKeyword && !ts.findAncestor(root, ts.isClassLike);
    const isMemo =
      ts.isIdentifier(root) &&
      ts.isPropertyAccessExpression(target) &&
      FILLS_ONCE.has((target.parent as ts.BinaryExpression).operatorToken?.kind);
    this.keepsInObject ||= isInObject || isMemo;
  }

  private noteName(node: ts.Identifier | ts.PrivateIdentifier): void {
    const { text, parent } = node;
    const isKey = (parent as ts.NamedDeclaration).name === node && !ts.isShorthandPropertyAssignment(parent);
    if (OPENING_NAME.test(text)) this.opensFiles = true;
    if (isKey || ts.isPrivateIdentifier(node) || (ts.isBindingElement(parent) && parent.propertyName === node)) {
      // A method of the project with such a name gets `this` as a plain argument.
      this.usesAnyClass ||=
        PASSES_THIS.test(text) &&
        (ts.isMethodDeclaration(parent) ||
          ts.isFunctionLike((parent as ts.PropertyAssignment).initializer) ||
          ts.isFunctionDeclaration(parent));
      if (!ts.isClassElement(parent)) this.properties.add(text);
      return;
    }
    if (text === "eval" || text === "Function") this.isDynamic = true;
    const member = memberOf(node);
    const isBase = ts.isExpressionWithTypeArguments(parent) && ts.isHeritageClause(parent.parent);
    const isNew = ts.isNewExpression(parent) && parent.expression === node;
    if (member === undefined) this.identifiers.push([node, isBase ? "extends" : isNew ? "new" : "value"]);
    else this.identifiers.push([node, "member", member]);
  }

  private noteThis(node: ts.Node): void {
    const { parent } = node;
    const member = memberOf(node);
    if (member !== undefined) for (const names of [this.properties, this.ownProperties]) names.add(member);
    if (member !== undefined || ts.isParameter(parent)) return;
    // The function that gets `this` in these ways is itself read, with all that it does to `this`.
    const isPassedOn =
      ts.isCallExpression(parent) &&
      (parent.expression === node ||
        (parent.arguments[0] === node &&
          ts.isPropertyAccessExpression(parent.expression) &&
          PASSES_THIS.test(parent.expression.name.text)));
    this.losesThis ||= !isPassedOn;
  }
}

/** The expression whose value this one changes, if any. */
export function changedBy(node: ts.Node): ts.Node | undefined {
  if (isAssignment(node)) return node.left;
  if (isIncrement(node)) return node.operand;
  if (ts.isDeleteExpression(node)) return node.expression;
  if (!ts.isCallExpression(node) || !ts.isPropertyAccessExpression(node.expression)) return undefined;
  const { text } = node.expression.name;
  return text === "assign" ? node.arguments[0] : CHANGING_METHOD.test(text) ? node.expression : undefined;
}

/** The member that is read from this expression, unless that one leads to all the others. */
function memberOf(node: ts.Node): string | undefined {
  const { parent } = node;
  if (!ts.isPropertyAccessExpression(parent) || parent.expression !== node) return undefined;
  return /^(?:prototype|constructor|__proto__|valueOf)$/.test(parent.name.text) ? undefined : parent.name.text;
}
