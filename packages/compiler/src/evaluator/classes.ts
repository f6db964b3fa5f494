/** A class declaration makes a real class, which the SDK's own decorators then record. */
import { ts } from "ts-morph";
import { callValue, construct, isConstructor } from "./calls.js";
import { decorateClass, decorateMember, inOrder, type Decoration, type Decorator } from "./decorators.js";
import { evaluate, keyOf } from "./expressions.js";
import { defineMethod, enterCall, evaluateNamed, lengthOf, nameAfter, run } from "./functions.js";
import type { Code } from "./heap.js";
import type { Machine } from "./machine.js";
import { createPrivateName, getMember, isPrivateName, mayWrite, setMember } from "./members.js";
import { isDagOrLibrary } from "./decorated.js";
import { UNINITIALIZED, type Scope } from "./scope.js";
import { executeAll, hoist } from "./statements.js";
import { decoratorsOf, hasModifier, inferredName, isErased, Kind, perNode } from "./syntax.js";
import { fault, isObject, refuse, Stop, Unknown } from "./unknown.js";
import { readVariable } from "./variables.js";

/** A field, or a static block, whose turn comes when the class or an instance is initialised. */
export interface Field {
  node: ts.PropertyDeclaration | ts.ClassStaticBlockDeclaration;
  key: PropertyKey;
  /** What standard decorators returned: each is given the initial value and returns another. */
  filters: unknown[];
  /** From their `addInitializer`. These run once the field has its value. */
  initializers: unknown[];
}

/** The instance's part of a class, or the static part. */
export interface Side {
  /** The prototype, or the class. */
  home: object;
  privateMethods: object;
  fields: Field[];
  /** From the `addInitializer` of a method's standard decorator. */
  initializers: unknown[];
}

interface Definition {
  Class: Function;
  scope: Scope;
  /** Its own constructor, if it has one. */
  code: Code | undefined;
  isDerived: boolean;
  instance: Side;
}

export function evaluateClass(node: ts.ClassLikeDeclaration, outer: Scope): unknown {
  const { machine } = outer;
  const scope = outer.child();
  const decorators = decoratorValues(node, machine.host.legacyDecorators(node) ? scope : outer);
  const self = node.name && scope.declare(node.name.text, UNINITIALIZED, true);
  for (const { name } of node.members)
    if (name && ts.isPrivateIdentifier(name)) scope.declare(name.text, createPrivateName(name.text), true);
  const definition = createClass(node, scope);
  const { Class, instance } = definition;
  const key = outer.bindings.get("%key")?.value as PropertyKey | undefined;
  if (key !== undefined) nameAfter(Class, key);
  const statics: Side = { home: Class, privateMethods: {}, fields: [], initializers: [] };
  const metadata = {};
  // Legacy decorators run once the class is complete, standard ones before its static fields.
  const pending = node.members.flatMap((member) => {
    const side =
      hasModifier(member, Kind.StaticKeyword) || ts.isClassStaticBlockDeclaration(member) ? statics : instance;
    return defineMember(member, side, scope, metadata) ?? [];
  });
  let result: unknown = Class;
  const afterwards: unknown[] = [];
  const decorate = (): void => {
    for (const decoration of inOrder(pending, machine.host.legacyDecorators(node))) decorateMember(decoration, machine);
    result = decorateClass(Class, node, decorators(), { metadata, initializers: afterwards }, machine);
  };
  if (!machine.host.legacyDecorators(node)) decorate();
  if (self) self.value = result;
  initializeSide(
    statics,
    machine.host.legacyDecorators(node) ? Class : (machine.need(result, node, "This class") as object),
    scope,
  );
  if (machine.host.legacyDecorators(node)) decorate();
  if (self) self.value = result;
  for (const initializer of afterwards) callValue(initializer, result, [], machine, node);
  return result;
}

/** Standard decorators are evaluated now. Legacy ones wait until they apply, and so can read the class's static fields. */
function decoratorValues(node: ts.Node, scope: Scope): () => Decorator[] {
  const evaluateAll = (): Decorator[] =>
    allDecoratorsOf(node).map((each) => ({ ...each, value: evaluate(each.node.expression, scope) }));
  if (scope.machine.host.legacyDecorators(node)) return evaluateAll;
  const values = evaluateAll();
  return () => values;
}

/** The decorators of a class or a member, and then those of its parameters. */
function allDecoratorsOf(node: ts.Node): Omit<Decorator, "value">[] {
  const method = ts.isClassLike(node)
    ? node.members.find((each) => ts.isConstructorDeclaration(each) && each.body)
    : node;
  const declared = method && ts.isFunctionLike(method) ? method.parameters : [];
  const parameters = declared.filter(({ name }) => !ts.isIdentifier(name) || name.text !== "this");
  return [
    ...decoratorsOf(node).map((each) => ({ node: each })),
    ...parameters.flatMap((holder, parameter) => decoratorsOf(holder).map((each) => ({ node: each, parameter }))),
  ];
}

function createClass(node: ts.ClassLikeDeclaration, scope: Scope): Definition {
  const { machine } = scope;
  const Class = function (this: object, ...args: unknown[]): unknown {
    if (!new.target) throw fault(TypeError, node.name ?? node, "is a class, so it needs `new`");
    return isDagOrLibrary(new.target)
      ? machine.within(true, () => instantiate(definition, this, args, new.target))
      : instantiate(definition, this, args, new.target);
  };
  Object.defineProperty(Class, "name", { value: inferredName(node) });
  const heritage = node.heritageClauses?.find(({ token }) => token === Kind.ExtendsKeyword)?.types[0]?.expression;
  if (heritage) {
    const Base = machine.need(evaluate(heritage, scope), heritage, "This class");
    // V8 computes the members' names before it throws, and the standard does not.
    const hasComputedNames = node.members.some(({ name }) => name && ts.isComputedPropertyName(name));
    const invalid = (predicate: string): unknown =>
      hasComputedNames ? refuse("unsupported", heritage, predicate) : fault(TypeError, heritage, predicate);
    if (Base !== null && !isConstructor(Base)) throw invalid("is not a class");
    const parent = Base && machine.need(getMember(Base, "prototype", machine, heritage), heritage, "This class");
    if (parent !== null && !isObject(parent)) throw invalid("has no prototype");
    if (Base) Object.setPrototypeOf(Class, Base);
    Object.setPrototypeOf(Class.prototype, parent);
  }
  const home = Class.prototype as object;
  Object.defineProperty(Class, "prototype", { writable: false });
  const constructor = node.members.find((member) => ts.isConstructorDeclaration(member) && member.body);
  if (constructor)
    Object.defineProperty(Class, "length", { value: lengthOf(constructor as ts.ConstructorDeclaration) });
  const definition: Definition = {
    Class,
    scope,
    code: constructor && { node: constructor as ts.ConstructorDeclaration, scope, home },
    isDerived: heritage !== undefined,
    instance: { home, privateMethods: {}, fields: [], initializers: [] },
  };
  machine.heap.code.set(Class, { node, scope });
  return definition;
}

/** Defines a method now and a field later. Gives what is left to do for a member that has decorators. */
function defineMember(node: ts.ClassElement, side: Side, scope: Scope, metadata: object): Decoration | undefined {
  if (ts.isClassStaticBlockDeclaration(node))
    return void side.fields.push({ node, key: "", filters: [], initializers: [] });
  if (!node.name || isErased(node)) return undefined;
  const decorators = decoratorValues(node, scope);
  const key = scope.machine.need(keyOf(node.name, scope), node.name, "This member's name") as PropertyKey;
  const holder = isPrivateName(key) ? side.privateMethods : side.home;
  let field: Field | undefined;
  if (ts.isPropertyDeclaration(node)) {
    const storage = hasModifier(node, Kind.AccessorKeyword) ? defineAutoAccessor(holder, key, node, scope) : key;
    side.fields.push((field = { node, key: storage, filters: [], initializers: [] }));
  } else defineMethod(holder, key, node as ts.MethodDeclaration, scope, side.home, false);
  if (isPrivateName(key) && ts.isMethodDeclaration(node)) Object.defineProperty(holder, key, { writable: false });
  return allDecoratorsOf(node).length > 0 ? { node, decorators, key, holder, side, field, metadata } : undefined;
}

/** `accessor name` is a getter and a setter of a private field. Gives that field's name. */
function defineAutoAccessor(
  holder: object,
  key: PropertyKey,
  node: ts.PropertyDeclaration,
  { machine }: Scope,
): symbol {
  const storage = createPrivateName(`#${String(key)}`);
  const unknown = refuse("unsupported", node.name, "is an `accessor` with a decorator", "Use a plain field.").unknown;
  const isDecorated = decoratorsOf(node).length > 0;
  Object.defineProperty(holder, key, {
    configurable: true,
    get(this: object) {
      return isDecorated ? machine.doubt(unknown) : getMember(this, storage, machine, node.name);
    },
    set(this: object, value: unknown) {
      setMember(this, storage, value, machine, node.name);
    },
  });
  return storage;
}

function instantiate(definition: Definition, blank: object, args: unknown[], newTarget: Function): unknown {
  const { Class, code, isDerived, instance, scope: outer } = definition;
  const { machine } = outer;
  const { node } = machine.heap.code.get(Class)!;
  const parameterProperties = ((code?.node as ts.ConstructorDeclaration | undefined)?.parameters ?? []).filter((each) =>
    ts.isParameterPropertyDeclaration(each, each.parent),
  );
  const hasParameterProperties = parameterProperties.length > 0;
  const initialize = (self: object, scope?: Scope): object => {
    const assignParameters = (): void => {
      for (const parameter of parameterProperties) {
        setMember(
          self,
          parameter.name.getText(),
          readVariable(parameter.name.getText(), scope!, parameter),
          machine,
          parameter,
        );
      }
    };
    // They are fields too, which come before the others.
    for (const { name } of machine.host.defineFields(node) ? parameterProperties : [])
      defineField(self, name.getText(), undefined, outer, name);
    if (!machine.host.defineFields(node)) assignParameters();
    initializeSide(instance, self, outer);
    if (machine.host.defineFields(node)) assignParameters();
    return self;
  };
  const constructBase = (baseArgs: unknown[], site: ts.Node): object => {
    const self = construct(Object.getPrototypeOf(Class), baseArgs, machine, site, newTarget);
    return machine.need(self, site, "This constructor") as object;
  };
  if (!code) return initialize(isDerived ? constructBase(args, node.name ?? node) : blank);
  const scope = enterCall(code, isDerived ? UNINITIALIZED : blank, newTarget);
  const self = scope.lookup("this")!;
  scope.declare("%super", (baseArgs: unknown[], site: ts.Node) => {
    const made = constructBase(baseArgs, site);
    if (self.value !== UNINITIALIZED) throw fault(ReferenceError, site, "calls the base class's constructor twice");
    return initialize((self.value = made), scope);
  });
  // The fields of a base class are there before its parameters' defaults are computed.
  if (!isDerived && !hasParameterProperties) initialize(blank);
  const result = run(
    code,
    scope,
    args,
    isDerived || !hasParameterProperties ? undefined : () => initialize(blank, scope),
  );
  machine.need(self.value, code.node, "This constructor");
  if (result instanceof Unknown && (!isObject(self.value) || returnsValue(code.node)))
    throw new Stop(result, code.node, "This constructor");
  if (isObject(result) && !(result instanceof Unknown)) return result;
  if (isDerived && result !== undefined && !(result instanceof Unknown))
    throw fault(TypeError, code.node, "returns what is not an object");
  if (!isObject(self.value)) throw fault(ReferenceError, code.node, "does not call super()");
  return self.value;
}

/** Whether a constructor has a `return` with a value, and so may give another object than `this`. */
const returnsValue = perNode((constructor: ts.Node): boolean => {
  const visit = (node: ts.Node): boolean | undefined =>
    ts.isReturnStatement(node)
      ? node.expression !== undefined
      : !ts.isFunctionLike(node) && ts.forEachChild(node, visit);
  return ts.forEachChild(constructor, visit) ?? false;
});

/** `super(...args)`. */
export function callSuper(args: unknown[], scope: Scope, node: ts.Node): unknown {
  const constructBase = scope.lookup("%super")?.value as ((args: unknown[], site: ts.Node) => object) | undefined;
  if (!constructBase) throw refuse("unsupported", node, "is outside a constructor");
  return constructBase(args, node);
}

function initializeSide({ home, privateMethods, fields, initializers }: Side, self: object, outer: Scope): void {
  const { machine } = outer;
  for (const key of Reflect.ownKeys(privateMethods))
    definePrivate(self, key, Object.getOwnPropertyDescriptor(privateMethods, key)!, machine, machine.at!);
  const scope = outer.child();
  scope.declare("this", self);
  scope.declare("%home", home);
  scope.declare("%new", undefined);
  for (const initializer of initializers)
    callValue(initializer, self, [], machine, machine.heap.code.get(initializer as object)?.node ?? fields[0]!.node);
  for (const { node, key, filters, initializers: afterwards } of fields) {
    if (ts.isClassStaticBlockDeclaration(node)) {
      const inner = scope.child();
      hoist(node.body, inner, true);
      executeAll(node.body.statements, inner);
      continue;
    }
    const isBare = !node.initializer && filters.length + afterwards.length === 0;
    if (isBare && !machine.host.defineFields(node) && !isPrivateName(key)) continue;
    let value = node.initializer && evaluateNamed(node.initializer, key, scope);
    for (const filter of filters) value = callValue(filter, self, [value], machine, node);
    if (value instanceof Unknown) value = value.through(node.name);
    if (machine.host.defineFields(node) || isPrivateName(key)) defineField(self, key, value, scope, node.name);
    else setMember(self, key, value, machine, node);
    for (const initializer of afterwards) callValue(initializer, self, [], machine, node);
  }
}

function defineField(self: object, key: PropertyKey, value: unknown, { machine }: Scope, node: ts.Node): void {
  const { heap } = machine;
  const property = { value, writable: true, enumerable: true, configurable: true };
  // A base class's constructor may have returned any object.
  if (!mayWrite(self, key, [value], machine, node)) return;
  if (isPrivateName(key)) definePrivate(self, key, property, machine, node);
  else if (heap.isLost(Object.getOwnPropertyDescriptor(self, key)?.value)) setMember(self, key, value, machine, node);
  else if (!Reflect.defineProperty(self, key, property))
    throw fault(TypeError, node, "is a field of an object that is frozen");
}

function definePrivate(
  self: object,
  key: PropertyKey,
  property: PropertyDescriptor,
  { heap }: Machine,
  node: ts.Node,
): void {
  const privates = heap.privates.get(self) ?? {};
  if (key in privates) throw fault(TypeError, node, "adds a private member to an object that has it already");
  heap.privates.set(self, Object.defineProperty(privates, key, property));
}
