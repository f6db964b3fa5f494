/** Statements and expressions, as the analysis sees them. */
import { ts } from "ts-morph";
import { elementsOf, isListPattern, type Target } from "../patterns.js";
import { isDagDecorator } from "../decorated.js";
import { UNINITIALIZED, type Scope } from "../scope.js";
import {
  accessKey,
  boundNames,
  decoratorsOf,
  hasModifier,
  isAccess,
  isAssignment,
  isErased,
  isUpdate,
  Kind,
  lexicalNames,
  literalKey,
  unwrap,
  type FunctionNode,
} from "../syntax.js";
import { Thrown, Unknown } from "../unknown.js";
import { globalAt, globalNamedBy } from "../variables.js";
import type { Analysis } from "./analysis.js";
import { callHooks } from "./hooks.js";
import { call, callMethod, type Arguments } from "./invoke.js";
import { Cell, NONE, Sketch, union, unionOf, type Objects } from "./sets.js";

/** Notes what the node changes. Gives the objects that an expression may be. */
export function walk(analysis: Analysis, node: ts.Node, scope: Scope): Objects {
  analysis.spend(1);
  const inner = (child: ts.Node | undefined): Objects => (child ? walk(analysis, child, scope) : NONE);
  if (ts.isIdentifier(node))
    return scope.lookup(node.text) ? read(analysis, node.text, scope) : analysis.of([globalAt(node.text, node)]);
  if (node.kind === Kind.ThisKeyword || node.kind === Kind.SuperKeyword) return read(analysis, "this", scope);
  if (isAccess(node)) {
    const global = globalNamedBy(node, scope);
    if (global) return analysis.of([global]);
    if (ts.isElementAccessExpression(node)) callHooks(analysis, inner(node.argumentExpression), node);
    return analysis.members(inner(node.expression), accessKey(node));
  }
  if (ts.isCallExpression(node) || ts.isNewExpression(node) || ts.isTaggedTemplateExpression(node))
    return walkCall(analysis, node, scope);
  if (ts.isBinaryExpression(node)) return walkBinary(analysis, node, scope);
  if (ts.isExpression(node) && unwrap(node) !== node) return inner(unwrap(node));
  if (ts.isTypeNode(node) || isErased(node)) return NONE;
  if (ts.isFunctionLike(node) || ts.isClassLike(node)) return walkDefinition(analysis, node as FunctionNode, scope);
  if (ts.isArrayLiteralExpression(node))
    return [analysis.fresh(node).put(undefined, unionOf(node.elements.map(inner)))];
  if (ts.isObjectLiteralExpression(node)) return walkObject(analysis, node, scope);
  if (ts.isSpreadElement(node) || ts.isSpreadAssignment(node)) return analysis.items(inner(node.expression), node);
  if (ts.isAwaitExpression(node)) return inner(node.expression);
  if (ts.isConditionalExpression(node))
    return (inner(node.condition), union(inner(node.whenTrue), inner(node.whenFalse)));
  if (ts.isReturnStatement(node) || ts.isYieldExpression(node) || ts.isThrowStatement(node)) {
    const value = inner(node.expression);
    if (!ts.isReturnStatement(node)) analysis.escape(value, node);
    const result = scope.lookup("%return")?.value;
    (result instanceof Cell ? result : analysis.held).add(value);
  } else if (ts.isVariableDeclaration(node)) give(analysis, node.name, inner(node.initializer), scope, true);
  else if (ts.isExportAssignment(node)) assign(analysis, "default", inner(node.expression), scope, node);
  else if (ts.isDeleteExpression(node)) store(analysis, unwrap(node.expression), NONE, scope, node, true);
  else if (isUpdate(node)) store(analysis, unwrap(node.operand), NONE, scope, node);
  else if (ts.isTemplateSpan(node) || ts.isComputedPropertyName(node))
    callHooks(analysis, inner(node.expression), node);
  else if (ts.isPrefixUnaryExpression(node) && node.operator !== Kind.ExclamationToken)
    callHooks(analysis, inner(node.operand), node);
  else walkParts(analysis, node, scope);
  return NONE;
}

function walkParts(analysis: Analysis, node: ts.Node, outer: Scope): void {
  if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) return;
  if (ts.isEnumDeclaration(node) || ts.isModuleDeclaration(node))
    assign(analysis, node.name.text, NONE, outer, node.name);
  const caught = ts.isCatchClause(node) && node.variableDeclaration ? boundNames(node.variableDeclaration.name) : [];
  const names = [...caught, ...lexicalNames(node).map(({ name }) => name)];
  const scope = names.length > 0 ? analysis.scope(node, outer, () => names) : outer;
  if (ts.isForOfStatement(node) || ts.isForInStatement(node)) {
    const { initializer } = node;
    const items = analysis.items(walk(analysis, node.expression, outer), node);
    const target = ts.isVariableDeclarationList(initializer) ? initializer.declarations[0]!.name : initializer;
    give(analysis, target, ts.isForOfStatement(node) ? items : NONE, scope, true);
    walk(analysis, node.statement, scope);
  } else ts.forEachChild(node, (child) => void walk(analysis, child, scope));
}

function read(analysis: Analysis, name: string, scope: Scope): Objects {
  const binding = scope.lookup(name);
  if (!binding) return NONE;
  if (binding.value instanceof Cell) return binding.value.read();
  if (analysis.isEscaped && (!binding.constant || binding.value === UNINITIALIZED)) analysis.watched.add(binding);
  return union(analysis.of([binding.value]), analysis.fresh(binding).get(undefined));
}

function assign(analysis: Analysis, name: string, value: Objects, scope: Scope, node: ts.Node): void {
  const binding = scope.lookup(name);
  if (!binding) analysis.escape(value, node);
  else if (binding.value instanceof Cell) binding.value.add(value);
  else {
    analysis.assign(binding, node);
    analysis.fresh(binding).put(undefined, value);
    analysis.held.add(value);
  }
}

function store(analysis: Analysis, target: ts.Node, value: Objects, scope: Scope, site: ts.Node, anyKey = false): void {
  if (ts.isIdentifier(target)) return assign(analysis, target.text, value, scope, site);
  if (!isAccess(target)) return;
  if (ts.isElementAccessExpression(target))
    callHooks(analysis, walk(analysis, target.argumentExpression, scope), target);
  const objects = walk(analysis, target.expression, scope);
  // Looking the member up goes through its setter, if it has one.
  analysis.members(objects, accessKey(target));
  analysis.write(objects, anyKey || accessKey(target)?.startsWith("#") ? undefined : accessKey(target), value, site);
}

/** Puts objects into a name or a pattern. */
export function give(
  analysis: Analysis,
  target: Target,
  value: Objects,
  scope: Scope,
  withDefaults: boolean,
  site: ts.Node = target,
): void {
  const elements = elementsOf(target);
  if (!elements) return store(analysis, unwrap(target as ts.Expression), value, scope, site);
  for (const { target: inner, name, fallback, rest } of elements) {
    if (!inner) continue;
    if (name && ts.isComputedPropertyName(name)) walk(analysis, name, scope);
    const members = isListPattern(target)
      ? analysis.items(value, site)
      : analysis.members(value, rest ? undefined : name && literalKey(name));
    const part = rest ? [analysis.fresh(inner).put(undefined, members)] : members;
    give(
      analysis,
      inner,
      fallback && withDefaults ? union(part, walk(analysis, fallback, scope)) : part,
      scope,
      withDefaults,
    );
  }
}

function walkBinary(analysis: Analysis, node: ts.BinaryExpression, scope: Scope): Objects {
  const { kind } = node.operatorToken;
  const right = walk(analysis, node.right, scope);
  if (isAssignment(kind)) give(analysis, node.left, right, scope, true, node);
  if (kind === Kind.EqualsToken) return right;
  const left = walk(analysis, node.left, scope);
  const token = ts.tokenToString(kind)!;
  if (/^(&&|\|\||\?\?|,)/.test(token)) return union(left, right);
  if (!/^[=!]==$/.test(token)) callHooks(analysis, union(left, right), node);
  return NONE;
}

function walkObject(analysis: Analysis, node: ts.ObjectLiteralExpression, scope: Scope): Objects {
  const object = analysis.fresh(node);
  for (const property of node.properties) {
    if (property.name && ts.isComputedPropertyName(property.name)) walk(analysis, property.name, scope);
    const written = ts.isPropertyAssignment(property)
      ? property.initializer
      : ts.isShorthandPropertyAssignment(property)
        ? property.name
        : property;
    const value = walk(analysis, written, scope);
    object.put(
      property.name && literalKey(property.name),
      ts.isAccessor(property) ? call(analysis, value, [object], {}, property) : value,
    );
  }
  return [object];
}

function walkDefinition(analysis: Analysis, node: FunctionNode | ts.ClassLikeDeclaration, scope: Scope): Objects {
  const sketch = [analysis.once(node, scope, () => new Sketch(node, scope))];
  if (ts.isClassLike(node)) {
    for (const decorator of dagDecoratorsOf(analysis, node, scope)) analysis.dags.add(decorator);
    const parameters = node.members.flatMap((member) => (ts.isFunctionLike(member) ? member.parameters : []));
    for (const decorator of [node, ...node.members, ...parameters].flatMap(decoratorsOf)) {
      call(analysis, walk(analysis, decorator.expression, scope), NONE, {}, decorator);
    }
    const heritage = node.heritageClauses?.find(({ token }) => token === Kind.ExtendsKeyword)?.types[0];
    if (heritage) walk(analysis, heritage.expression, scope);
    for (const member of node.members) {
      if (member.name && ts.isComputedPropertyName(member.name)) walk(analysis, member.name, scope);
      if (ts.isClassStaticBlockDeclaration(member)) walk(analysis, member.body, scope);
      else if (ts.isPropertyDeclaration(member) && member.initializer && hasModifier(member, Kind.StaticKeyword)) {
        analysis.escape(walk(analysis, member.initializer, scope), member);
      }
    }
  }
  // A real function declaration has had its value since its block began.
  const name = node.name && ts.isIdentifier(node.name) ? node.name.text : "default";
  const isPending =
    ts.isClassDeclaration(node) || (ts.isFunctionDeclaration(node) && scope.lookup(name)?.value instanceof Cell);
  if (isPending) assign(analysis, name, sketch, scope, node.name ?? node);
  return sketch;
}

/** The `@dag(...)` of a class, under whatever name. */
export function dagDecoratorsOf(analysis: Analysis, node: ts.ClassLikeDeclaration, scope: Scope): ts.Decorator[] {
  return decoratorsOf(node).filter(({ expression }) => {
    const written = unwrap(expression);
    return ts.isCallExpression(written) && walk(analysis, written.expression, scope).some(isDagDecorator);
  });
}

function walkCall(
  analysis: Analysis,
  node: ts.CallExpression | ts.NewExpression | ts.TaggedTemplateExpression,
  scope: Scope,
): Objects {
  const isTagged = ts.isTaggedTemplateExpression(node);
  const callee = unwrap(isTagged ? node.tag : node.expression);
  const spans = isTagged && ts.isTemplateExpression(node.template) ? node.template.templateSpans : [];
  const written = isTagged ? spans.map(({ expression }) => expression) : (node.arguments ?? []);
  const values = written.map((argument) => walk(analysis, argument, scope));
  const args: Arguments =
    isTagged || written.some(ts.isSpreadElement) ? { spread: union(...values) } : { listed: values };
  const [specifier] = written;
  if (callee.kind === Kind.ImportKeyword || (ts.isIdentifier(callee) && callee.text === "require")) {
    const loads = analysis.wary && specifier && ts.isStringLiteralLike(specifier);
    return union([analysis.opaque], loads ? analysis.of([requireIfThere(analysis, specifier.text, node)]) : NONE);
  }
  if (callee.kind === Kind.SuperKeyword) {
    const parents = read(analysis, "%home", scope)
      .filter((home) => !(home instanceof Unknown))
      .map((home) => Object.getPrototypeOf(home) as object | null);
    const bases = analysis.members(
      parents.filter((parent) => parent !== null),
      "constructor",
    );
    const made = call(analysis, bases, NONE, args, node);
    // A real `this` gets its value from this call.
    if (scope.lookup("this")?.value === UNINITIALIZED) assign(analysis, "this", made, scope, node);
    return read(analysis, "this", scope);
  }
  if (ts.isNewExpression(node)) {
    const instance = [analysis.fresh(node, "instance")];
    return union(instance, call(analysis, walk(analysis, callee, scope), instance, args, node));
  }
  if (isAccess(callee) && callee.expression.kind === Kind.SuperKeyword) {
    const parents = read(analysis, "%home", scope).map((home) => Object.getPrototypeOf(home) as object);
    return call(analysis, analysis.members(parents, accessKey(callee)), read(analysis, "this", scope), args, node);
  }
  if (!isAccess(callee)) return call(analysis, walk(analysis, callee, scope), NONE, args, node);
  if (ts.isElementAccessExpression(callee)) walk(analysis, callee.argumentExpression, scope);
  return callMethod(analysis, walk(analysis, callee.expression, scope), accessKey(callee), args, node);
}

function requireIfThere({ machine }: Analysis, specifier: string, node: ts.Node): unknown {
  try {
    return machine.host.require(specifier, node);
  } catch (error) {
    if (error instanceof Thrown) return undefined;
    throw error;
  }
}
