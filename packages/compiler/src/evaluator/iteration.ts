/** JavaScript's iteration protocol. */
import type { ts } from "ts-morph";
import { builtinOf, isBuiltinObject } from "./builtins.js";
import { callValue } from "./calls.js";
import { ITEMS_PER_STEP } from "./inspect.js";
import { asThrown, natively, type Machine } from "./machine.js";
import { getMember, mayWrite } from "./members.js";
import { dependsOnRoot, holdsRoot } from "./project/root-reads.js";
import { fault, isObject, Thrown } from "./unknown.js";

/** An open iterator. It gives one item at a time, so that a loop sees what its body adds. */
export interface Items {
  /** Whether it has ended or thrown, after which it needs no closing. */
  isDone: boolean;
  /** The next item, or `undefined` at the end. A hole in a pattern passes an item without reading it. */
  next(isRead?: boolean): unknown;
  close(): void;
}

/** Opens an iterator for `use`, and closes it if `use` leaves it unfinished. */
export function withItems<T>(
  value: unknown,
  machine: Machine,
  node: ts.Node,
  needer: string,
  use: (items: Items) => T,
): T {
  const items = open(value, machine, node, needer);
  let result: T;
  try {
    result = use(items);
  } catch (error) {
    try {
      if (error instanceof Thrown && !items.isDone) items.close();
    } catch (second) {
      // The first exception wins.
      if (!(second instanceof Thrown)) throw second;
    }
    throw error;
  }
  if (!items.isDone) items.close();
  return result;
}

/** The items that are left. */
export function restOf(items: Items, machine: Machine, node: ts.Node): unknown[] {
  const list: unknown[] = [];
  for (let item = items.next(); !items.isDone; item = items.next()) machine.allow(node, list.push(item), "items");
  return list;
}

/** All the items of an iterable. */
export function toList(value: unknown, machine: Machine, node: ts.Node, needer: string): unknown[] {
  if (
    Array.isArray(value) &&
    Object.getPrototypeOf(value) === Array.prototype &&
    !Object.hasOwn(value, Symbol.iterator)
  ) {
    machine.spend(node, value.length / ITEMS_PER_STEP);
    return [...value];
  }
  return restOf(open(value, machine, node, needer), machine, node);
}

function open(value: unknown, machine: Machine, node: ts.Node, needer: string): Items {
  const known = (result: unknown): unknown => machine.need(result, node, needer);
  if (holdsRoot(value)) known(dependsOnRoot(node));
  const method =
    known(value) === undefined || value === null ? undefined : known(getMember(value, Symbol.iterator, machine, node));
  if (typeof method !== "function")
    throw fault(TypeError, node, "is not a list, nor anything else that can be iterated");
  const iterator = builtinOf(method)
    ? natively(node, () => method.call(value) as unknown)
    : known(callValue(method, value, [], machine, node));
  if (!isObject(iterator)) throw fault(TypeError, node, "gives an iterator that is not an object");
  const isNative =
    builtinOf(method) &&
    isBuiltinObject(Object.getPrototypeOf(iterator)) &&
    builtinOf(Reflect.get(Object.getPrototypeOf(iterator), "next")) &&
    Reflect.ownKeys(iterator).length === 0;
  return isNative
    ? nativeItems(iterator as Iterator<unknown>, value, machine, node, known)
    : protocolItems(iterator, machine, node, known);
}

type Known = (value: unknown) => unknown;

function nativeItems(
  iterator: Iterator<unknown>,
  source: unknown,
  machine: Machine,
  node: ts.Node,
  known: Known,
): Items {
  const { heap } = machine;
  // Reading from an iterator, as opposed to a collection, uses it up.
  if (iterator === source) mayWrite(source, undefined, [], machine, node);
  return {
    isDone: false,
    next() {
      if (this.isDone) return undefined;
      machine.spend(node, 1 / 8);
      known(heap.see(source, node));
      try {
        const step = iterator.next();
        this.isDone = step.done === true;
        return heap.see(step.value, node);
      } catch (error) {
        throw asThrown(error, node);
      }
    },
    close() {},
  };
}

function protocolItems(iterator: object, machine: Machine, node: ts.Node, known: Known): Items {
  const read = (from: unknown, key: string): unknown => getMember(machine.heap.see(from, node), key, machine, node);
  const call = (method: unknown): object => {
    const result = known(callValue(method, known(machine.heap.see(iterator, node)), [], machine, node));
    if (!isObject(result)) throw fault(TypeError, node, "has an iterator whose result is not an object");
    return result;
  };
  const next = known(read(iterator, "next"));
  return {
    isDone: false,
    next(isRead = true) {
      if (this.isDone) return undefined;
      this.isDone = true;
      const step = call(next);
      if (known(read(step, "done"))) return undefined;
      const item = isRead ? read(step, "value") : undefined;
      this.isDone = false;
      return item;
    },
    close() {
      const method = known(read(iterator, "return"));
      if (method !== undefined && method !== null) call(method);
    },
  };
}
