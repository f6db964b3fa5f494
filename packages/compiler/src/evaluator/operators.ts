/** Unary and binary operators. Their operands are checked, and JavaScript's own operators do the rest. */
import { ts } from "ts-morph";
import { findProperty } from "./properties.js";
import { skip, skipHooks } from "./effects/skip.js";
import { evaluate, keyOf, locate } from "./expressions.js";
import { inspect } from "./inspect.js";
import { natively, type Machine } from "./machine.js";
import { toKey } from "./members.js";
import { packageOf } from "./packages/code.js";
import { bind, elementsOf } from "./patterns.js";
import { comparesRoot, dependsOnRoot, mayFindOther } from "./project/root-reads.js";
import { isCarried, isOptional, isReference, misuse } from "./references.js";
import type { Scope } from "./scope.js";
import { isAccess, isAssignment, Kind, unwrap } from "./syntax.js";
import { fault, isObject, refuse, Stop, Unknown } from "./unknown.js";

// The types say `number` only to let each operator compile: it gets whatever the interpreted code has.
type Operator = (left: number, right: number) => unknown;

const COMPUTING: Record<string, Operator> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "%": (a, b) => a % b,
  "**": (a, b) => a ** b,
  "<<": (a, b) => a << b,
  ">>": (a, b) => a >> b,
  ">>>": (a, b) => a >>> b,
  "&": (a, b) => a & b,
  "|": (a, b) => a | b,
  "^": (a, b) => a ^ b,
};

const COMPARING: Record<string, Operator> = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "===": (a, b) => a === b,
  "!==": (a, b) => a !== b,
  "==": (a, b) => a == b,
  "!=": (a, b) => a != b,
  in: (a, b) => a in (b as unknown as object),
  instanceof: (a, b) => (a as unknown) instanceof (b as unknown as Function),
};

const LARGEST_BIGINT = 1n << 65_536n;

export function evaluateBinary(node: ts.BinaryExpression, scope: Scope): unknown {
  const { left, right, operatorToken } = node;
  const token = ts.tokenToString(operatorToken.kind)!;
  if (isAssignment(operatorToken.kind)) return assign(node, token.slice(0, -1), scope);
  if (ts.isPrivateIdentifier(left)) {
    const target = scope.machine.need(evaluate(right, scope), right, "This comparison") as object;
    if (!isObject(target)) throw fault(TypeError, node, "looks for a member in what is not an object");
    return (keyOf(left, scope) as symbol) in (scope.machine.heap.privates.get(target) ?? {});
  }
  const first = evaluate(left, scope);
  if (token === ",") return evaluate(right, scope);
  if (isLogical(token)) return logical(token, first, node, scope, () => evaluate(right, scope));
  return apply(token, first, evaluate(right, scope), node, scope.machine);
}

function isLogical(token: string): boolean {
  return token === "&&" || token === "||" || token === "??";
}

function assign(node: ts.BinaryExpression, token: string, scope: Scope): unknown {
  if (token === "" && elementsOf(node.left)) {
    const value = evaluate(node.right, scope);
    bind(node.left, value, scope, false);
    return value;
  }
  const place = locate(unwrap(node.left), scope, node);
  const store = (value: unknown): unknown => (place.set(value), value);
  if (token === "") return store(evaluate(node.right, scope));
  if (isLogical(token)) return logical(token, place.get(), node, scope, () => store(evaluate(node.right, scope)));
  return store(apply(token, place.get(), evaluate(node.right, scope), node, scope.machine));
}

function logical(token: string, first: unknown, node: ts.BinaryExpression, scope: Scope, rest: () => unknown): unknown {
  if (first instanceof Unknown && scope.machine.tolerant) {
    return skip([isAssignment(node.operatorToken.kind) ? node : node.right], scope, first.with([]));
  }
  const truthy = isTruthy(first, node.left, scope.machine);
  const goesOn = token === "??" ? first === undefined || first === null : truthy === (token === "&&");
  return goesOn ? rest() : first;
}

/** Whether a condition holds. */
export function isTruthy(value: unknown, node: ts.Expression, machine: Machine): boolean {
  if (value === undefined || value === null) machine.noteLookup(unwrap(node));
  if (!isObject(value)) return Boolean(value);
  if (!isReference(value) || !isOptional(node, machine)) machine.need(value, node, "This condition");
  return true;
}

function apply(token: string, a: unknown, b: unknown, node: ts.BinaryExpression, machine: Machine): unknown {
  if (a === undefined || a === null) machine.noteLookup(unwrap(node.left));
  if (isObject(a) || isObject(b)) {
    const unknown = a instanceof Unknown ? a : b instanceof Unknown ? b : undefined;
    if (unknown) {
      const converted = /^([=!]==|instanceof)$/.test(token) ? undefined : unknown === a ? b : a;
      return skipHooks(converted, "conversion", node, primitiveFrom(unknown, machine), machine);
    }
    checkOperand(token, a, b, node.left, machine);
    checkOperand(token, b, a, node.right, machine);
  }
  if (comparesRoot(token, a, b)) return machine.doubt(dependsOnRoot(node));
  if (token === "in" && isObject(b)) return hasMember(b, toKey(a, machine, node.left) as PropertyKey, machine, node);
  if (token === "instanceof" && isObject(b))
    machine.need(findProperty(b, Symbol.hasInstance)?.value, node.right, "This comparison");
  if (typeof a === "bigint" && typeof b === "bigint") checkBigints(token, a, b, node, machine);
  const result = natively(node, () => (COMPUTING[token] ?? COMPARING[token]!)(a as number, b as number));
  if (typeof result === "string") machine.allow(node, result.length, "characters");
  return result;
}

function hasMember(target: object, key: PropertyKey, machine: Machine, node: ts.Node): boolean | Unknown {
  if (mayFindOther(key, () => Object.keys(target))) return machine.doubt(dependsOnRoot(node));
  // Code that can assign a property can also delete it.
  const { value } = findProperty(target, key) ?? {};
  const unknown = machine.heap.isLost(value) ? value : machine.heap.additions.find(target, key);
  return unknown ? primitiveFrom(unknown, machine) : natively(node, () => key in target);
}

/** The result of an operator on an unknown value. It is a primitive, so it holds no object. */
export function primitiveFrom(unknown: Unknown, machine: Machine): Unknown {
  return machine.doubt(new Unknown(unknown.cause, [], unknown.steps));
}

function checkOperand(token: string, value: unknown, other: unknown, node: ts.Expression, machine: Machine): void {
  if (!isObject(value)) return;
  const isText = token === "+" && typeof other === "string";
  const needer = token in COMPARING ? "This comparison" : isText ? "This string" : "This arithmetic";
  const isNothing = other === undefined || other === null;
  if (isReference(value)) {
    if (isNothing && /^[=!]=/.test(token) && isOptional(node, machine)) return;
    const isIdentity = /^[=!]==$/.test(token) && isReference(other);
    if ((isIdentity || (token === "in" && typeof other === "symbol")) && isCarried(node, machine)) return;
    throw misuse(node, needer);
  }
  const isLoose = (token === "==" || token === "!=") && !isNothing && !isObject(other);
  const converts = isLoose || token in COMPUTING || /^[<>]/.test(token);
  const asNumber = value instanceof Date && token !== "+" && !isLoose;
  if (converts && !asNumber) machine.allow(node, inspect(value, "text", machine, node, needer), "characters");
}

function checkBigints(token: string, a: bigint, b: bigint, node: ts.Node, machine: Machine): void {
  const grows = token === "**" || token === "<<" || token === ">>";
  const isHuge = (value: bigint, limit: bigint): boolean => value > limit || value < -limit;
  if (isHuge(a, LARGEST_BIGINT) || isHuge(b, grows ? 1024n : LARGEST_BIGINT)) machine.spend(node, Infinity);
  if (isHuge(a, 1n << 64n)) machine.spend(node, 1000);
}

export function evaluateUnary(node: ts.PrefixUnaryExpression | ts.PostfixUnaryExpression, scope: Scope): unknown {
  const { machine } = scope;
  const { operator, operand } = node;
  const updates = operator === Kind.PlusPlusToken || operator === Kind.MinusMinusToken;
  const place = updates ? locate(unwrap(operand), scope, node) : undefined;
  const value = place ? place.get() : evaluate(operand, scope);
  if (value instanceof Unknown) {
    place?.set(value);
    return primitiveFrom(value, machine);
  }
  if (operator === Kind.ExclamationToken) return !isTruthy(value, operand, machine);
  if (!(value instanceof Date)) inspect(value, "text", machine, operand, "This arithmetic");
  return natively(node, () => {
    let number = value as number;
    if (!place) return operator === Kind.MinusToken ? -number : operator === Kind.PlusToken ? +number : ~number;
    const before = operator === Kind.PlusPlusToken ? number++ : number--;
    place.set(number);
    return node.kind === Kind.PrefixUnaryExpression ? number : before;
  });
}

export function evaluateTypeOf(node: ts.TypeOfExpression, scope: Scope): unknown {
  const name = unwrap(node.expression);
  // A package tests in this way whether it runs in a browser.
  if (ts.isIdentifier(name) && !scope.lookup(name.text) && !(name.text in globalThis) && packageOf(node))
    return "undefined";
  const value = evaluate(node.expression, scope);
  if (value instanceof Unknown) return primitiveFrom(value, scope.machine);
  if (isReference(value) && !isOptional(node.expression, scope.machine)) throw misuse(node.expression, "This `typeof`");
  return typeof value;
}

export function evaluateDelete(node: ts.DeleteExpression, scope: Scope): unknown {
  const operand = unwrap(node.expression);
  if (!isAccess(operand) || ts.isOptionalChain(operand)) throw refuse("unsupported", node, "cannot run at build time");
  return locate(operand, scope, node).delete!();
}

export function evaluateAwait(node: ts.AwaitExpression, scope: Scope): unknown {
  const value = evaluate(node.expression, scope);
  if (isReference(value)) throw misuse(node.expression, "This `await`");
  const stop =
    value instanceof Unknown
      ? new Stop(value, node, "This `await`")
      : refuse("unsupported", node, "waits, which a build does not");
  return scope.machine.recover(stop).with([value]);
}
