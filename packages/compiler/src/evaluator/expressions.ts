import { ts } from "ts-morph";
import { callValue, construct } from "./calls.js";
import { callSuper, evaluateClass } from "./classes.js";
import { skip } from "./effects/skip.js";
import { createFunction, defineMethod, evaluateNamed } from "./functions.js";
import { evaluateIterable, evaluateYield } from "./generators.js";
import { inspect } from "./inspect.js";
import { toList } from "./iteration.js";
import { asStop, natively } from "./machine.js";
import { changedBuiltin, deleteMember, isPrivateName, getMember, setMember, toKey } from "./members.js";
import {
  evaluateAwait,
  evaluateBinary,
  evaluateDelete,
  evaluateTypeOf,
  evaluateUnary,
  isTruthy,
  primitiveFrom,
} from "./operators.js";
import { itemsReadBy } from "./builtin-arguments.js";
import { ownFields } from "./patterns.js";
import { isReference } from "./references.js";
import type { Scope } from "./scope.js";
import { accessKey, isAccess, isUpdate, Kind, perNode, unwrap } from "./syntax.js";
import { fault, isObject, refuse, Stop, Unknown } from "./unknown.js";
import { assignVariable, globalNamedBy, readVariable } from "./variables.js";

/** What a link of an optional chain gives the next one once `?.` has met nothing. */
const CUT_SHORT = Symbol("cut short");

/** Something that can be assigned. */
export interface Place {
  get(): unknown;
  set(value: unknown): void;
  /** Absent for a variable. */
  delete?(): boolean;
}

const inner = (node: ts.ParenthesizedExpression, scope: Scope): unknown => evaluate(node.expression, scope);
const chain = (node: ts.Expression, scope: Scope): unknown => {
  const value = evaluateLink(node, scope);
  return value === CUT_SHORT ? undefined : value;
};

// Functions of other modules are wrapped, as the modules import each other and this table is made on loading.
const EVALUATORS: Partial<Record<ts.SyntaxKind, (node: never, scope: Scope) => unknown>> = {
  [Kind.Identifier]: (node: ts.Identifier, scope) => readVariable(node.text, scope, node),
  [Kind.ThisKeyword]: (node: ts.Node, scope) => readVariable("this", scope, node),
  [Kind.StringLiteral]: (node: ts.StringLiteral) => node.text,
  [Kind.NoSubstitutionTemplateLiteral]: (node: ts.StringLiteral) => node.text,
  [Kind.NumericLiteral]: (node: ts.NumericLiteral) => Number(node.text),
  [Kind.BigIntLiteral]: (node: ts.BigIntLiteral) => BigInt(node.text.slice(0, -1)),
  [Kind.RegularExpressionLiteral]: regularExpression,
  [Kind.TrueKeyword]: () => true,
  [Kind.FalseKeyword]: () => false,
  [Kind.NullKeyword]: () => null,
  [Kind.ParenthesizedExpression]: inner,
  [Kind.AsExpression]: inner,
  [Kind.SatisfiesExpression]: inner,
  [Kind.TypeAssertionExpression]: inner,
  [Kind.ExpressionWithTypeArguments]: inner,
  [Kind.NonNullExpression]: inner,
  [Kind.VoidExpression]: (node: ts.VoidExpression, scope) => void evaluate(node.expression, scope),
  [Kind.PropertyAccessExpression]: chain,
  [Kind.ElementAccessExpression]: chain,
  [Kind.CallExpression]: chain,
  [Kind.TaggedTemplateExpression]: chain,
  [Kind.NewExpression]: evaluateNew,
  [Kind.TemplateExpression]: template,
  [Kind.ArrayLiteralExpression]: (node: ts.ArrayLiteralExpression, scope) => evaluateList(node.elements, scope),
  [Kind.ObjectLiteralExpression]: objectLiteral,
  [Kind.ConditionalExpression]: conditional,
  [Kind.MetaProperty]: metaProperty,
  [Kind.ArrowFunction]: (node: ts.ArrowFunction, scope) => createFunction(node, scope),
  [Kind.FunctionExpression]: (node: ts.FunctionExpression, scope) => createFunction(node, scope),
  [Kind.ClassExpression]: (node: ts.ClassExpression, scope) => evaluateClass(node, scope),
  [Kind.BinaryExpression]: (node: ts.BinaryExpression, scope) => evaluateBinary(node, scope),
  [Kind.PrefixUnaryExpression]: (node: ts.PrefixUnaryExpression, scope) => evaluateUnary(node, scope),
  [Kind.PostfixUnaryExpression]: (node: ts.PostfixUnaryExpression, scope) => evaluateUnary(node, scope),
  [Kind.TypeOfExpression]: (node: ts.TypeOfExpression, scope) => evaluateTypeOf(node, scope),
  [Kind.DeleteExpression]: (node: ts.DeleteExpression, scope) => evaluateDelete(node, scope),
  [Kind.YieldExpression]: (node: ts.YieldExpression, scope) => evaluateYield(node, scope),
  [Kind.AwaitExpression]: (node: ts.AwaitExpression, scope) => evaluateAwait(node, scope),
};

/** The value of an expression: a native value, a reference or an `Unknown`. */
export function evaluate(node: ts.Expression, scope: Scope): unknown {
  const { machine } = scope;
  machine.spend(node);
  try {
    const evaluator = EVALUATORS[node.kind];
    if (!evaluator) throw refuse("unsupported", node, "cannot run at build time");
    return evaluator(node as never, scope);
  } catch (caught) {
    const error = asStop(caught, node);
    if (!machine.tolerant) throw error;
    return skip([node], scope, machine.recover(error));
  }
}

/** The key of `a.b`, `a[b]` or a property's name. */
export function keyOf(node: ts.AccessExpression | ts.PropertyName, scope: Scope): PropertyKey | Unknown {
  if (ts.isPropertyAccessExpression(node)) return keyOf(node.name, scope);
  if (ts.isPrivateIdentifier(node)) return readVariable(node.text, scope, node) as symbol;
  if (ts.isBigIntLiteral(node)) return String(evaluate(node, scope));
  if (!ts.isElementAccessExpression(node) && !ts.isComputedPropertyName(node)) return node.text;
  const expression = ts.isElementAccessExpression(node) ? node.argumentExpression : node.expression;
  return toKey(evaluate(expression, scope), scope.machine, expression);
}

/** The place that an expression names. `site` is the assignment, for diagnostics. */
export function locate(node: ts.Expression, scope: Scope, site: ts.Node = node): Place {
  if (ts.isIdentifier(node)) {
    return {
      get: () => readVariable(node.text, scope, node),
      set: (value) => assignVariable(node.text, value, scope, site),
    };
  }
  if (!isAccess(node)) throw refuse("unsupported", node, "cannot be assigned at build time");
  const global = globalNamedBy(node, scope);
  if (global) return placeOfGlobal(global, scope, site);
  const target = evaluate(node.expression, scope);
  const written = writtenKey(node, scope);
  const { machine } = scope;
  if (typeof written === "symbol" && isPrivateName(written) && isUpdate(site)) {
    const property = Object.getOwnPropertyDescriptor(machine.heap.privates.get(target as object) ?? {}, written);
    // V8 throws here before it calls the getter.
    if (property?.get && !property.set) throw fault(TypeError, site, "assigns to a property that is read-only");
  }
  // What is assigned may be computed by skipped code, which may have changed the target meanwhile.
  const current = (): unknown => machine.heap.see(target, node);
  return {
    // V8's versions differ in how often `a[key] += 1` converts the key.
    get: () =>
      readMember(
        target,
        machine.check(site, () => convertKey(target, written, node, scope)),
        node,
        scope,
      ),
    set: (value) => setMember(current(), convertKey(target, written, node, scope), value, machine, site),
    delete: () => deleteMember(target, convertKey(target, written, node, scope), machine, site),
  };
}

function placeOfGlobal(global: unknown, { machine }: Scope, site: ts.Node): Place {
  const set = (value: unknown): void => {
    if (value !== global) machine.fail(changedBuiltin(site));
  };
  return { get: () => global, set, delete: () => (set(undefined), true) };
}

/** The key of `a.b` or `a[b]`, before it is converted to text. */
function writtenKey(node: ts.AccessExpression, scope: Scope): unknown {
  return ts.isPropertyAccessExpression(node) ? keyOf(node.name, scope) : evaluate(node.argumentExpression, scope);
}

function convertKey(
  target: unknown,
  key: unknown,
  node: ts.AccessExpression,
  { machine }: Scope,
): PropertyKey | Unknown {
  if (isObject(key) && (target === undefined || target === null))
    throw fault(TypeError, node, `uses a property of ${String(target)}`);
  return toKey(key, machine, ts.isElementAccessExpression(node) ? node.argumentExpression : node);
}

function readMember(target: unknown, key: PropertyKey | Unknown, node: ts.AccessExpression, scope: Scope): unknown {
  const value = getMember(target, key, scope.machine, node);
  const isLookup = node.kind === Kind.ElementAccessExpression && accessKey(node) === undefined;
  if (isLookup && isReference(value) && !isReference(target) && !ts.isIfStatement(node.parent))
    scope.machine.noteLookup(node);
  return value;
}

/** One link of a chain of accesses and calls. */
function evaluateLink(node: ts.Expression, scope: Scope): unknown {
  if (isAccess(node)) return evaluateAccess(node, scope).value;
  if (ts.isCallExpression(node) || ts.isTaggedTemplateExpression(node)) return evaluateCall(node, scope);
  return ts.isNonNullChain(node) ? evaluateLink(node.expression, scope) : evaluate(node, scope);
}

function evaluateAccess(node: ts.AccessExpression, scope: Scope): { self: unknown; value: unknown } {
  const { expression } = node;
  if (expression.kind === Kind.SuperKeyword) {
    const self = readVariable("this", scope, expression);
    const parent: unknown = Object.getPrototypeOf(scope.lookup("%home")?.value ?? {});
    return { self, value: getMember(parent, keyOf(node, scope), scope.machine, node, self) };
  }
  const global = globalNamedBy(node, scope);
  if (global) return { self: undefined, value: global };
  const self = ts.isOptionalChain(expression) ? evaluateLink(expression, scope) : evaluate(expression, scope);
  if (isCutShort(self, node)) return { self, value: CUT_SHORT };
  // Whether the key is evaluated at all depends on the unknown value.
  if (self instanceof Unknown && ts.isElementAccessChain(node)) {
    if (scope.machine.tolerant) return { self, value: skip([node.argumentExpression], scope, self.with([])) };
    if (!ts.isIdentifier(node.argumentExpression) && accessKey(node) === undefined)
      throw new Stop(self, expression, "This `?.`");
  }
  const key = convertKey(self, writtenKey(node, scope), node, scope);
  return { self, value: readMember(scope.machine.heap.see(self, node), key, node, scope) };
}

function isCutShort(value: unknown, link: ts.Node & { questionDotToken?: ts.Node | undefined }): boolean {
  return value === CUT_SHORT || (link.questionDotToken !== undefined && (value === undefined || value === null));
}

function evaluateCall(node: ts.CallExpression | ts.TaggedTemplateExpression, scope: Scope): unknown {
  const { machine } = scope;
  const isCall = ts.isCallExpression(node);
  const written = isCall ? node.expression : node.tag;
  const callee = unwrap(written);
  let self: unknown;
  let fn: unknown;
  if (isAccess(callee)) ({ self, value: fn } = evaluateAccess(callee, scope));
  else if (callee.kind !== Kind.SuperKeyword && callee.kind !== Kind.ImportKeyword) fn = evaluateLink(callee, scope);
  // Parentheses end an optional chain.
  if (fn === CUT_SHORT && !ts.isOptionalChain(written)) fn = undefined;
  if (isCutShort(fn, node)) return CUT_SHORT;
  // Whether the arguments are evaluated at all depends on the unknown value.
  if (fn instanceof Unknown && ts.isOptionalChain(node)) throw new Stop(fn, written, "This call");
  const args = isCall ? evaluateArguments(fn, node.arguments, scope) : templateArguments(node.template, scope);
  machine.need(args, node, "This call");
  if (callee.kind === Kind.SuperKeyword) return callSuper(args as unknown[], scope, node);
  if (callee.kind === Kind.ImportKeyword) return dynamicImport((args as unknown[])[0], scope, node);
  return callValue(fn, machine.heap.see(self, node), args as unknown[], machine, node);
}

function dynamicImport(specifier: unknown, { machine }: Scope, node: ts.Node): Unknown {
  const stop = refuse("unsupported", node, "loads a module while the code runs", "Use an `import` declaration.");
  const unknown = machine.recover(stop);
  // The module's top level may change what others export.
  return machine.tolerant && typeof specifier === "string"
    ? unknown.with([machine.host.require(specifier, node)])
    : unknown;
}

function evaluateNew(node: ts.NewExpression, scope: Scope): unknown {
  const Class = evaluate(node.expression, scope);
  const args = scope.machine.need(evaluateArguments(Class, node.arguments ?? [], scope), node, "This call");
  return construct(Class, args as unknown[], scope.machine, node);
}

function evaluateArguments(fn: unknown, args: readonly ts.Expression[], scope: Scope): unknown[] | Unknown {
  const [only] = args;
  const collects = args.length === 1 && !ts.isSpreadElement(only!) && itemsReadBy(fn);
  return collects ? [evaluateIterable(only!, scope, "This call", collects === "pairs")] : evaluateList(args, scope);
}

/** The items of an array literal or a call. A list with an unknown spread has an unknown length, so it is all unknown. */
function evaluateList(elements: readonly ts.Expression[], scope: Scope): unknown[] | Unknown {
  const { machine } = scope;
  let items: unknown[] = [];
  let unknown: Unknown | undefined;
  for (const element of elements) {
    if (element.kind === Kind.OmittedExpression) items.length++;
    else if (element.kind !== Kind.SpreadElement) items.push(evaluate(element, scope));
    else {
      const { expression } = element as ts.SpreadElement;
      const list = evaluateIterable(expression, scope, "This spread");
      if (list instanceof Unknown) items.push((unknown = list));
      else items = items.concat(toList(list, machine, expression, "This spread"));
      machine.allow(element, items.length, "items");
    }
  }
  if (unknown) machine.doubt(unknown);
  return unknown?.with(items) ?? items;
}

function objectLiteral(node: ts.ObjectLiteralExpression, scope: Scope): unknown {
  const object: Record<PropertyKey, unknown> = {};
  const unknowns: Unknown[] = [];
  const define = (key: PropertyKey | Unknown, value: unknown): void => {
    if (key instanceof Unknown) unknowns.push(key.with([value]));
    else if (key !== "__proto__" && !(key in object)) object[key] = value;
    else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
  };
  for (const property of node.properties) {
    if (ts.isSpreadAssignment(property)) {
      const source = evaluate(property.expression, scope);
      if (source instanceof Unknown) unknowns.push(source);
      else for (const [key, value] of ownFields(source, scope, property.expression, "This spread")) define(key, value);
      continue;
    }
    const key = keyOf(property.name, scope);
    if (ts.isShorthandPropertyAssignment(property)) define(key, evaluate(property.name, scope));
    else if (!ts.isPropertyAssignment(property)) {
      defineMethod(
        object,
        scope.machine.need(key, property.name, "This method's name") as PropertyKey,
        property,
        scope,
        object,
        true,
      );
    } else if (key === "__proto__" && !ts.isComputedPropertyName(property.name)) {
      const prototype = scope.machine.need(evaluate(property.initializer, scope), property, "This prototype");
      if (isObject(prototype) || prototype === null) Object.setPrototypeOf(object, prototype);
    } else define(key, evaluateNamed(property.initializer, key, scope));
  }
  return unknowns[0] ? scope.machine.doubt(unknowns[0].with([object, ...unknowns])) : object;
}

function template(node: ts.TemplateExpression, scope: Scope): unknown {
  const { machine } = scope;
  let text = node.head.text;
  let unknown: Unknown | undefined;
  for (const { expression, literal } of node.templateSpans) {
    const value = evaluate(expression, scope);
    if (value instanceof Unknown) unknown ??= value;
    else {
      machine.allow(node, text.length + inspect(value, "text", machine, expression, "This string"), "characters");
      text += natively(expression, () => `${value as string}`) + literal.text;
    }
  }
  return unknown ? primitiveFrom(unknown, machine) : text;
}

function templateArguments(node: ts.TemplateLiteral, scope: Scope): unknown[] {
  const spans = ts.isTemplateExpression(node) ? node.templateSpans : [];
  return [stringsOf(node), ...spans.map(({ expression }) => evaluate(expression, scope))];
}

/** An escape that a template's text may not have, which leaves a tagged one with only its raw text. */
const BAD_ESCAPE =
  /^(?:[^\\]|\\[^])*?\\(?:[1-9]|0\d|x(?![\da-fA-F]{2})|u(?![\da-fA-F]{4}|\{0*(?:10[\da-fA-F]{4}|[\da-fA-F]{1,5})\}))/;

/** A tag gets the same list each time that one template is evaluated. */
const stringsOf = perNode((node: ts.TemplateLiteral): object => {
  const parts = ts.isTemplateExpression(node)
    ? [node.head, ...node.templateSpans.map(({ literal }) => literal)]
    : [node];
  const raw = Object.freeze(parts.map((part) => (part.rawText ?? part.text).replace(/\r\n?/g, "\n")));
  const cooked = parts.map((part, index) => (BAD_ESCAPE.test(raw[index]!) ? undefined : part.text));
  return Object.freeze(Object.defineProperty(cooked, "raw", { value: raw }));
});

function conditional(node: ts.ConditionalExpression, scope: Scope): unknown {
  const test = evaluate(node.condition, scope);
  if (test instanceof Unknown && scope.machine.tolerant) {
    return skip([node.whenTrue, node.whenFalse], scope, primitiveFrom(test, scope.machine));
  }
  return evaluate(isTruthy(test, node.condition, scope.machine) ? node.whenTrue : node.whenFalse, scope);
}

function regularExpression(node: ts.RegularExpressionLiteral): RegExp {
  const end = node.text.lastIndexOf("/");
  return natively(node, () => new RegExp(node.text.slice(1, end), node.text.slice(end + 1)));
}

function metaProperty(node: ts.MetaProperty, scope: Scope): unknown {
  if (node.keywordToken === Kind.NewKeyword) return scope.lookup("%new")?.value;
  return scope.machine.heap.see(scope.lookup("%meta")!.value, node);
}
