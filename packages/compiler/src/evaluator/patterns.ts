/** Destructuring, in declarations and in assignments. */
import { ts } from "ts-morph";
import { skip } from "./effects/skip.js";
import { evaluate, keyOf, locate } from "./expressions.js";
import { restOf, withItems } from "./iteration.js";
import { getMember } from "./members.js";
import type { Scope } from "./scope.js";
import { Kind, unwrap } from "./syntax.js";
import { fault, Unknown } from "./unknown.js";
import { initialize } from "./variables.js";

/** Where a value goes: a name, a pattern, or in an assignment any expression that can be assigned. */
export type Target = ts.BindingName | ts.Expression;

/** One element of a pattern, whichever of the two syntaxes wrote it. */
export interface Element {
  /** Absent for a hole. */
  target: Target | undefined;
  name?: ts.PropertyName | undefined;
  fallback?: ts.Expression | undefined;
  rest?: boolean;
}

/** The elements of a pattern, or nothing if the target is not one. */
export function elementsOf(target: Target): Element[] | undefined {
  if (ts.isObjectBindingPattern(target) || ts.isArrayBindingPattern(target)) {
    return (target.elements as readonly ts.ArrayBindingElement[]).map((element) => {
      if (!ts.isBindingElement(element)) return { target: undefined };
      const { name, propertyName, initializer, dotDotDotToken } = element;
      return {
        target: name,
        name: propertyName ?? (name as ts.Identifier),
        fallback: initializer,
        rest: !!dotDotDotToken,
      };
    });
  }
  if (ts.isArrayLiteralExpression(target)) return target.elements.map(assignedElement);
  if (!ts.isObjectLiteralExpression(target)) return undefined;
  return target.properties.map((property) => {
    if (ts.isSpreadAssignment(property)) return { target: property.expression, rest: true };
    if (ts.isPropertyAssignment(property)) return { ...assignedElement(property.initializer), name: property.name };
    const { name, objectAssignmentInitializer } = property as ts.ShorthandPropertyAssignment;
    return { target: name, name, fallback: objectAssignmentInitializer };
  });
}

function assignedElement(node: ts.Expression): Element {
  if (ts.isOmittedExpression(node)) return { target: undefined };
  if (ts.isSpreadElement(node)) return { target: node.expression, rest: true };
  const hasDefault = ts.isBinaryExpression(node) && node.operatorToken.kind === Kind.EqualsToken;
  return hasDefault ? { target: node.left, fallback: node.right } : { target: node };
}

export function isListPattern(target: Target): boolean {
  return target.kind === Kind.ArrayBindingPattern || target.kind === Kind.ArrayLiteralExpression;
}

/** Puts a value into a target: a declared one if `declaring`, else by assignment. */
export function bind(target: Target, value: unknown, scope: Scope, declaring: boolean): void {
  if (declaring && target.kind === Kind.Identifier)
    return initialize((target as ts.Identifier).text, value, scope, target);
  const elements = elementsOf(target);
  if (!elements) return locate(unwrap(target as ts.Expression), scope).set(value);
  const put: Put = ({ target: inner, fallback }, read) => {
    if (!inner) return void read();
    // In `[a.b] = list`, `a` is evaluated before the item is read.
    const place = declaring || elementsOf(inner) ? undefined : locate(unwrap(inner as ts.Expression), scope);
    const item = withDefault(read(), fallback, scope);
    if (place) place.set(item);
    else bind(inner, item, scope, declaring);
  };
  if (value instanceof Unknown) {
    for (const element of elements) {
      const key = (value.known && !element.rest && element.name && keyOf(element.name, scope)) as PropertyKey;
      if (!value.known?.has(key)) scope.machine.doubt(value);
      put(element, () => scope.machine.heap.see(value.part(key), element.name ?? target));
    }
  } else if (isListPattern(target)) bindList(elements, value, scope, target, put);
  else bindFields(elements, value, scope, target, put);
}

/** The value, or the default if it is `undefined`. */
export function withDefault(value: unknown, fallback: ts.Expression | undefined, scope: Scope): unknown {
  if (!fallback) return value;
  if (value === undefined) return evaluate(fallback, scope);
  if (value instanceof Unknown) {
    if (!scope.machine.tolerant) scope.machine.need(value, fallback.parent, "This default");
    return skip([fallback], scope, value.with([]));
  }
  return value;
}

type Put = (element: Element, read: () => unknown) => void;

function bindList(elements: Element[], value: unknown, scope: Scope, node: ts.Node, put: Put): void {
  const { machine } = scope;
  withItems(value, machine, node, "This destructuring", (items) => {
    for (const element of elements)
      put(element, () => (element.rest ? restOf(items, machine, node) : items.next(element.target !== undefined)));
  });
}

function bindFields(elements: Element[], value: unknown, scope: Scope, node: ts.Node, put: Put): void {
  const { machine } = scope;
  if (value === undefined || value === null) throw fault(TypeError, node, `takes fields of ${String(value)}`);
  const taken = new Set<PropertyKey>();
  for (const element of elements) {
    if (element.rest) {
      put(element, () => Object.fromEntries(ownFields(value, scope, element.target!, "This rest element", taken)));
      continue;
    }
    const key = machine.need(keyOf(element.name!, scope), element.name!, "This property's name") as PropertyKey;
    taken.add(typeof key === "number" ? String(key) : key);
    // A reference's field is never `undefined` now, so its default would silently never apply.
    if (element.fallback) machine.need(value, element.fallback.parent, "This default");
    put(element, () => getMember(machine.heap.see(value, node), key, machine, element.name!));
  }
}

/** What spreading an object copies, but for the keys in `taken`. */
export function ownFields(
  value: unknown,
  { machine }: Scope,
  node: ts.Node,
  needer: string,
  taken?: ReadonlySet<PropertyKey>,
): [PropertyKey, unknown][] {
  const source = Object(machine.need(value, node, needer)) as object;
  const keys = Reflect.ownKeys(source);
  machine.spend(node, keys.length / 4);
  const fields: [PropertyKey, unknown][] = [];
  // A getter may delete a later property.
  for (const key of keys) {
    if (!taken?.has(key) && Object.prototype.propertyIsEnumerable.call(source, key))
      fields.push([key, getMember(source, key, machine, node)]);
  }
  return fields;
}
