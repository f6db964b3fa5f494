/**
 * Properties that code adds, or may add, to an object that the evaluator leaves as it is: a built-in, which the compiler
 * shares, or a class or an instance that stays usable after skipped code has had it. Such a property is unknown.
 */
import { types } from "node:util";
import { isBuiltinObject } from "./builtins.js";
import type { Heap } from "./heap.js";
import { chainOf } from "./properties.js";
import { Unknown } from "./unknown.js";

/** By key. `undefined` stands for any key that the object lacks. */
export type Added = Map<PropertyKey | undefined, Unknown>;

export class Additions {
  readonly #ofProject = new WeakMap<object, Added>();
  /** The keys that code has looked for in vain. `undefined` stands for a listing of all keys. */
  readonly #missed = new Set<PropertyKey | undefined>();

  constructor(private readonly heap: Heap) {}

  /** Notes an addition. Gives what takes it back. */
  add(target: object, key: PropertyKey | undefined, reason: Unknown): () => void {
    const { ledger } = this.heap;
    const isShared = isBuiltinObject(target);
    const table = isShared ? ledger.additions : this.#ofProject;
    const added: Added = table.get(target) ?? new Map();
    if (isShared && reason.cause.node) ledger.spend(reason.cause.node);
    if (added.has(key)) return () => {};
    // That of a built-in outlasts this evaluation, so it must not hold its objects.
    table.set(target, added.set(key, isShared ? new Unknown(reason.cause) : reason));
    if (isShared && (key === undefined || key in target || this.#missed.has(key) || this.#missed.has(undefined))) {
      // Code may have relied on its absence, so all of it runs again.
      this.heap.stale = true;
      ledger.isSpoilt = true;
    }
    return () => added.delete(key);
  }

  /** Why `object[key]` may not be what the evaluator has there. With no key, why the inherited keys may differ. */
  find(object: object, key: PropertyKey | undefined): Unknown | undefined {
    // Most reads are of an own property of an object that has gained nothing.
    const isPlain = key !== undefined && this.heap.ledger.additions.size === 0 && !this.#ofProject.has(object);
    if (isPlain && (types.isProxy(object) || Object.hasOwn(object, key))) return undefined;
    // Most others are of a built-in's method.
    const prototype = isPlain ? (Object.getPrototypeOf(object) as object) : undefined;
    if (isBuiltinObject(prototype) && Object.hasOwn(prototype!, key!)) return undefined;
    const name = typeof key === "number" ? String(key) : key;
    let ifMissing: Unknown | undefined;
    for (const holder of chainOf(object)) {
      const added = this.#ofProject.get(holder) ?? this.heap.ledger.additions.get(holder);
      const found = name === undefined ? added?.values().next().value : added?.get(name);
      if (found) return this.#use(found, holder);
      // A class's prototype keeps its methods, so that its instances stay usable.
      const lost = holder === object || Object.hasOwn(holder, "constructor") ? undefined : this.heap.reasonFor(holder);
      if (lost) return lost;
      if (name !== undefined && Object.hasOwn(holder, name)) return undefined;
      if (added?.has(undefined)) ifMissing ??= this.#use(added.get(undefined)!, holder);
    }
    this.#missed.add(name);
    return ifMissing;
  }

  /** Why the object's own keys may differ. */
  findOwn(object: object): Unknown | undefined {
    const [reason] = (this.#ofProject.get(object) ?? this.heap.ledger.additions.get(object))?.values() ?? [];
    if (isBuiltinObject(object)) this.#missed.add(undefined);
    return reason && this.#use(reason, object);
  }

  #use(reason: Unknown, holder: object): Unknown {
    if (!isBuiltinObject(holder)) return reason;
    // Nothing tells which modules to run again when the addition is taken out of the code.
    this.heap.ledger.isSpoilt = true;
    return new Unknown(reason.cause);
  }
}
