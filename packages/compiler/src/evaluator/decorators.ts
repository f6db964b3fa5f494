/** Applies decorators, the SDK's and the project's own, as the project's decorator mode says. */
import { ts } from "ts-morph";
import { callValue } from "./calls.js";
import type { Field, Side } from "./classes.js";
import { inspect } from "./inspect.js";
import type { Machine } from "./machine.js";
import { isPrivateName } from "./members.js";
import { isTask } from "./decorated.js";
import { hasModifier, Kind } from "./syntax.js";
import { Stop, Unknown, unknownAt } from "./unknown.js";

/** A decorator, and the function that it evaluated to. */
export interface Decorator {
  node: ts.Decorator;
  value: unknown;
  /** The index of the parameter that it stands before, if it is a parameter's. */
  parameter?: number | undefined;
}

/** A member and the decorators that are still to be applied to it. */
export interface Decoration {
  node: ts.ClassElement;
  /** In the order written; they apply from the last to the first. */
  decorators: () => Decorator[];
  key: PropertyKey;
  /** The object that has the method. */
  holder: object;
  side: Side;
  field: Field | undefined;
  metadata: object;
}

/** Gives the class that the decorators leave. */
export function decorateClass(
  Class: Function,
  node: ts.ClassLikeDeclaration,
  decorators: Decorator[],
  { metadata, initializers }: { metadata: object; initializers: unknown[] },
  machine: Machine,
): unknown {
  const context = { kind: "class", name: Class.name, metadata, addInitializer: adder(initializers) };
  return decorators.reduceRight((current: unknown, decorator) => {
    if (decorator.parameter !== undefined) {
      decorateParameter(decorator, current, undefined, machine);
      return current;
    }
    const args = machine.host.legacyDecorators(node) ? [current] : [current, context];
    const result = callValue(decorator.value, undefined, args, machine, decorator.node);
    return machine.need(result, decorator.node, `The class ${node.name?.text ?? ""}`) ?? current;
  }, Class);
}

export function decorateMember(decoration: Decoration, machine: Machine): void {
  const { key, holder, field } = decoration;
  for (const decorator of decoration.decorators().toReversed()) {
    if (decorator.parameter !== undefined) {
      decorateParameter(decorator, holder, key, machine);
      continue;
    }
    const descriptor = field ? undefined : Object.getOwnPropertyDescriptor(holder, key)!;
    const result =
      decorator.value instanceof Unknown ? decorator.value : apply(decoration, decorator, descriptor, machine);
    if (result instanceof Unknown) {
      // Whatever an unknown decorator makes of a method, a `@task` above it makes that a task.
      const fix = "Put @task() above this decorator, so that it marks the method that the decorator leaves.";
      const reason = isTask(descriptor?.value) ? new Unknown({ ...result.cause, fix }, [], result.steps) : result;
      const opaque = (): unknown => {
        const unknown = machine.recover(new Stop(reason, decorator.node, "This member"));
        // In wiring the mistake is now reported, and the caller may be the SDK, which takes no `Unknown`.
        return machine.tolerant ? unknown : undefined;
      };
      if (field) field.filters.push(opaque);
      else Object.defineProperty(holder, key, "value" in descriptor! ? { value: opaque } : { get: opaque });
    }
    const method: unknown = Object.getOwnPropertyDescriptor(holder, key)?.value;
    if (typeof method === "function") machine.members.set(method, decoration.node);
  }
}

/** A parameter's decorator cannot replace its method, so one that is unknown leaves the class as it is. */
function decorateParameter(
  { node, value, parameter }: Decorator,
  target: unknown,
  key: PropertyKey | undefined,
  machine: Machine,
): void {
  if (!(value instanceof Unknown)) callValue(value, undefined, [target, key, parameter], machine, node);
}

/** The members in the order in which their decorators apply. */
export function inOrder(decorations: Decoration[], isLegacy: boolean): Decoration[] {
  const rankOf = ({ node, field }: Decoration): number => {
    const isStatic = hasModifier(node, Kind.StaticKeyword);
    if (isLegacy) return Number(isStatic);
    return (field && !hasModifier(node, Kind.AccessorKeyword) ? 2 : 0) + Number(!isStatic);
  };
  return decorations.toSorted((a, b) => rankOf(a) - rankOf(b));
}

/** Applies one decorator to a member. Gives the reason if what it did is unknown. */
function apply(
  { node, key, holder, side, field, metadata }: Decoration,
  decorator: Decorator,
  descriptor: PropertyDescriptor | undefined,
  machine: Machine,
): Unknown | undefined {
  const call = (...args: unknown[]): unknown => callValue(decorator.value, undefined, args, machine, decorator.node);
  try {
    if (machine.host.legacyDecorators(node)) {
      const result = call(holder, key, descriptor) ?? descriptor;
      inspect(result, "data", machine, decorator.node, "This member");
      if (result) Object.defineProperty(holder, key, result);
      return undefined;
    }
    const [kind, part] = field
      ? [hasModifier(node, Kind.AccessorKeyword) ? "accessor" : "field"]
      : ts.isGetAccessor(node)
        ? ["getter", "get"]
        : ts.isSetAccessor(node)
          ? ["setter", "set"]
          : ["method", "value"];
    const result = call(part && Reflect.get(descriptor!, part), {
      kind,
      name: isPrivateName(key) ? key.description : key,
      static: hasModifier(node, Kind.StaticKeyword),
      private: isPrivateName(key),
      metadata,
      access: unknownAt("unsupported", undefined, "is a part of a decorator's context that a build lacks"),
      addInitializer: adder((field ?? side).initializers),
    });
    if (result === undefined || result instanceof Unknown) return result;
    if (field) field.filters.push(result);
    else Object.defineProperty(holder, key, { [part!]: result });
    return undefined;
  } catch (error) {
    return machine.recover(error);
  }
}

function adder(initializers: unknown[]): (initializer: unknown) => void {
  return (initializer) => void initializers.push(initializer);
}
