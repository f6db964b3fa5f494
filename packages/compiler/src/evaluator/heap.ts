/**
 * What the evaluator knows about objects, beside their contents.
 *
 * Values are native, so an object cannot be swapped for an unknown one in every place that has it. It is marked
 * instead, and `see` turns it into an `Unknown` on each read.
 *
 * When a module has run, all that it can reach is *settled*: any later change would make a graph depend on which
 * other files were loaded first. The changed state becomes unknown, and since it may have been read already, the
 * change is noted in the `Ledger` and the project is evaluated again with that state unknown from the start.
 */
import { types } from "node:util";
import type { ts } from "ts-morph";
import { Additions } from "./additions.js";
import { findProperty } from "./properties.js";
import { isBuiltinObject } from "./builtins.js";
import { Journal } from "./journal.js";
import type { Ledger } from "./ledger.js";
import { PackageState } from "./packages/state.js";
import { isReference } from "./references.js";
import type { Binding, Scope } from "./scope.js";
import type { FunctionNode } from "./syntax.js";
import { isObject, Unknown, type Cause } from "./unknown.js";

/** The code behind an interpreted function or class. */
export interface Code {
  node: FunctionNode | ts.ClassLikeDeclaration;
  scope: Scope;
  /** The object that a method belongs to, whose prototype `super` reads. */
  home?: object | undefined;
}

/** What `bind` made. */
export interface Bound {
  target: unknown;
  self: unknown;
  args: unknown[];
}

/** Ends the file's name in an address. */
const AFTER_FILE = "\0";

export function isCollection(value: object): boolean {
  return types.isMap(value) || types.isSet(value) || types.isWeakMap(value) || types.isWeakSet(value);
}

export class Heap {
  readonly additions = new Additions(this);
  readonly journal = new Journal();
  readonly packages = new PackageState(this);
  readonly code = new WeakMap<object, Code>();
  readonly bound = new WeakMap<object, Bound>();
  /** The `#private` members of each object, by the symbol that their class declares. */
  readonly privates = new WeakMap<object, Record<symbol, unknown>>();
  /** Objects and functions of a library, which are used but never looked into or changed. */
  readonly library = new WeakMap<object, "sdk" | "zod">();
  /** Module namespaces, whose getters only read bindings. */
  readonly namespaces = new WeakSet<object>();
  /** Whether the ledger's `changes` have grown. */
  stale = false;
  readonly #distrusted = new WeakMap<object, Unknown>();
  /** What an object holds where no property shows it, such as the values of a `WeakMap`. */
  readonly #hidden = new WeakMap<object, unknown[]>();
  /** The objects that change when this one does, such as its iterators. */
  readonly #views = new WeakMap<object, object[]>();
  readonly #addresses = new Map<object, string>();
  readonly #partlyLost = new WeakSet<object>();
  readonly #lostProperties = new WeakSet<Unknown>();

  /** What each file has settled. */
  readonly #settled = new Map<string, object[]>();
  readonly #lent = new WeakSet<object>();
  /** What takes back the changes that tasks make. */
  readonly #undo: (() => void)[] = [];
  #isInTasks = false;

  constructor(public ledger: Ledger) {}

  /** Leaves only the modules that `ledger` keeps, as they were when they had just run. */
  restart(ledger: Ledger): void {
    this.ledger = ledger;
    this.stale = false;
    for (const undo of this.#undo.splice(0).reverse()) undo();
    for (const [file, items] of this.#settled) {
      if (ledger.kept.has(file)) continue;
      for (const item of items) this.#addresses.delete(item);
      this.#settled.delete(file);
    }
  }

  /** Runs `work`, which makes unknown what tasks change. */
  forTasks(work: () => void): void {
    this.#isInTasks = true;
    work();
    this.#isInTasks = false;
  }

  /** Marks a value that came out of a holder into which `settle` cannot look, and so may be any module's. */
  lend(value: unknown): void {
    for (const each of this.reachable([value])) if (!this.isForeign(each)) this.#lent.add(each);
  }

  /** Tells the ledger that an object or a variable is about to change. */
  touch(target: object, key?: PropertyKey): void {
    if (this.#lent.has(target)) this.ledger.isSpoilt = true;
    const address = this.#addresses.get(target);
    if (address === undefined) return;
    const file = address.slice(0, address.indexOf(AFTER_FILE));
    if (this.packages.owners.has(target)) this.ledger.isSpoilt = true;
    else if (this.#isInTasks) this.ledger.noteTaskChange(file, JSON.stringify([address, key?.toString()]));
    else this.ledger.spent.add(file);
  }

  /** The value as code may use it when `node` reads it. */
  see(value: unknown, node: ts.Node): unknown {
    if (!isObject(value)) return value;
    if (value instanceof Unknown)
      return value.cause.node ? value : new Unknown({ ...value.cause, node }, value.holds, undefined, value.known);
    return this.#distrusted.get(value) ?? value;
  }

  /** Why the object as a whole is unknown, if it is. */
  reasonFor(object: object): Unknown | undefined {
    return this.#distrusted.get(object);
  }

  /** Counts `values` among the contents of `holder`. */
  hold(holder: object, values: unknown[]): void {
    if (!this.#hidden.has(holder)) this.#hidden.set(holder, []);
    this.#hidden.get(holder)!.push(...values.filter(isObject));
  }

  /** Has `view` become unknown when `source` does. */
  follow(view: object, source: object): void {
    if (!this.#views.has(source)) this.#views.set(source, []);
    this.#views.get(source)!.push(view);
  }

  isSettled(target: object | Binding): boolean {
    return this.#addresses.has(target);
  }

  /** Whether the object belongs to JavaScript, the SDK or zod rather than to the project. */
  isForeign(value: object): boolean {
    return isBuiltinObject(value) || this.library.has(value) || types.isProxy(value) || isReference(value);
  }

  /** Whether the property's value stays unknown whatever is assigned to it. */
  isLost(value: unknown): value is Unknown {
    return value instanceof Unknown && this.#lostProperties.has(value);
  }

  /**
   * Makes an object unknown from now on, or just its property `key` where that is exact. `isGuess` says that no code
   * is seen to write it, and it has only been handed to code that the build does not read.
   */
  distrust(target: object, reason: Unknown, key?: PropertyKey, isGuess = false): void {
    if (this.isForeign(target) || this.namespaces.has(target) || this.#distrusted.has(target)) return;
    const keys = this.#keysToLose(target, key);
    // It stays usable, so what it may gain is noted beside it.
    const isNew = key === undefined ? !isGuess || typeof target !== "function" : !Object.hasOwn(target, key);
    const gains = keys !== undefined && isNew && Object.isExtensible(target);
    if (keys?.length === 0 && !gains) return;
    this.#note(target, reason.cause, key);
    if (gains) this.#onRestart(this.additions.add(target, key, reason));
    if (!keys) {
      this.#onRestart(() => this.#distrusted.delete(target));
      this.#distrusted.set(target, reason.with([target, reason]));
      for (const view of this.#views.get(target) ?? []) this.distrust(view, reason);
      return;
    }
    this.#partlyLost.add(target);
    for (const each of keys) {
      const holder = (Object.hasOwn(target, each) ? target : this.privates.get(target)) as Record<PropertyKey, unknown>;
      const before = holder[each];
      this.#onRestart(() => (holder[each] = before));
      const lost = reason.with([before, reason]);
      this.#lostProperties.add(lost);
      holder[each] = lost;
    }
  }

  /** The object's own properties that are lost. */
  lostIn(target: object): [PropertyKey, Unknown][] {
    return this.#partlyLost.has(target)
      ? this.contents(target).filter(
          (entry): entry is [PropertyKey, Unknown] => this.isLost(entry[1]) && Object.hasOwn(target, entry[0]),
        )
      : [];
  }

  /** Makes a variable unknown from now on. */
  lose(binding: Binding, reason: Unknown): void {
    const { value } = binding;
    if (binding.lost) {
      const { holds } = value as Unknown;
      this.touch(binding);
      this.#onRestart(() => holds.pop());
      return void holds.push(reason);
    }
    this.#note(binding, reason.cause, undefined);
    this.#onRestart(() => Object.assign(binding, { value, lost: false }));
    binding.value = reason.with([value, reason]);
    binding.lost = true;
  }

  /** The values directly inside an object, with their keys. No code runs. */
  contents(value: object): [PropertyKey, unknown][] {
    if (value instanceof Unknown) return value.holds.map((held, index) => [index, held]);
    if (this.isForeign(value)) return [];
    // Reading the exports of a package would run all its modules.
    if (this.namespaces.has(value)) return this.packages.owners.has(value) ? [] : Object.entries(value);
    const found: [PropertyKey, unknown][] = [];
    if (Array.isArray(value)) Array.prototype.forEach.call(value, (item, index) => found.push([index, item]));
    else if (!ArrayBuffer.isView(value)) {
      for (const holder of [value, this.privates.get(value) ?? {}]) {
        for (const key of Reflect.ownKeys(holder)) {
          const { value: item, get, set } = Object.getOwnPropertyDescriptor(holder, key)!;
          found.push([key, item ?? get ?? set]);
          if (get && set) found.push([key, set]);
        }
      }
    }
    const add = (item: unknown): unknown => found.push([found.length, item]);
    const bound = this.bound.get(value);
    if (bound) [bound.target, bound.self, ...bound.args].forEach(add);
    // A subclass may have methods of these names that run interpreted code.
    if (types.isMap(value)) Map.prototype.forEach.call(value, (item, key) => (add(key), add(item)));
    else if (types.isSet(value)) Set.prototype.forEach.call(value, add);
    this.#hidden.get(value)?.forEach(add);
    return found;
  }

  /** Every object that the values can reach, themselves included. */
  reachable(values: Iterable<unknown>, spend?: (work: number) => void): Set<object> {
    const found = new Set([...values].filter(isObject));
    for (const value of found) {
      const contents = this.contents(value);
      spend?.(1 + contents.length / 4);
      for (const [, item] of contents) if (isObject(item)) found.add(item);
    }
    return found;
  }

  /** Settles all that a finished module can reach, and applies the changes that earlier evaluations found. */
  settle(file: string, root: Scope | object, isScope: boolean, imports = new Set<string>(), owner?: string): void {
    const queue: (object | Binding)[] = [];
    const bindings = new Set<object>();
    const add = (value: unknown, address: string): boolean => {
      if (!isObject(value) || this.#addresses.has(value) || this.isForeign(value)) return false;
      this.#addresses.set(value, address);
      queue.push(value);
      return true;
    };
    const seen = new Set<Scope>();
    const addScope = (start: Scope, address: string): void => {
      // A module's scope has no parent. That of another module, reached through a cycle, settles when it ends.
      for (let scope = start; !seen.has(scope) && (scope.parent || scope === root); scope = scope.parent ?? scope) {
        seen.add(scope);
        for (const [name, binding] of scope.bindings) {
          if (!(scope === root && imports.has(name)) && add(binding, `${address}:${name}`)) bindings.add(binding);
        }
        address += "^";
      }
    };
    if (isScope) addScope(root as Scope, file + AFTER_FILE);
    else add(root, file + AFTER_FILE);
    for (const item of queue) {
      const address = this.#addresses.get(item)!;
      if (bindings.has(item)) add((item as Binding).value, `${address}=`);
      else for (const [key, value] of this.contents(item)) if (isObject(value)) add(value, `${address}.${String(key)}`);
      const code = this.code.get(item);
      if (code) addScope(code.scope, address);
      // No variable need hold a base class, as with a mixin.
      if (!(item instanceof Unknown)) add(Object.getPrototypeOf(item), `${address}<`);
    }
    if (owner === undefined) this.#settled.set(file, queue);
    else for (const item of queue) this.packages.owners.set(item, owner);
    const { changes } = this.ledger;
    if (changes.size === 0) return;
    for (const item of queue) {
      for (const { cause, key } of changes.get(this.#addresses.get(item)!) ?? []) {
        if (bindings.has(item)) this.lose(item as Binding, new Unknown(cause));
        else this.distrust(item, new Unknown(cause), key, true);
      }
    }
  }

  /** The properties to make unknown, or nothing if the object as a whole must be. */
  #keysToLose(target: object, key: PropertyKey | undefined): PropertyKey[] | undefined {
    const hasInternals =
      isCollection(target) ||
      types.isDate(target) ||
      ArrayBuffer.isView(target) ||
      (this.#views.has(target) && !Array.isArray(target));
    const privates = this.privates.get(target);
    if (hasInternals) return undefined;
    if (Object.isFrozen(target) && !privates) return [];
    if (Array.isArray(target)) return undefined;
    const writable: PropertyKey[] = [target, privates ?? {}].flatMap((holder) =>
      Reflect.ownKeys(holder).filter((each) => Object.getOwnPropertyDescriptor(holder, each)!.writable),
    );
    if (key !== undefined && writable.includes(key)) return [key];
    // Wiring reads a DAG's instance through the SDK's proxy, which no mark reaches; and classes stay callable.
    const isInstance = this.code.has(
      findProperty(Object(Object.getPrototypeOf(target)) as object, "constructor")?.value as object,
    );
    if (typeof target === "function") return writable.filter((each) => each !== "prototype");
    if (key !== undefined && Object.hasOwn(target, "constructor") && !Object.hasOwn(target, key)) return [];
    return isInstance && key === undefined ? writable : undefined;
  }

  #onRestart(undo: () => void): void {
    if (this.#isInTasks) this.#undo.push(undo);
  }

  #note(target: object, cause: Cause, key: PropertyKey | undefined): void {
    this.touch(target, key);
    const address = this.#addresses.get(target);
    if (address === undefined) return;
    const noted = this.ledger.changes.get(address) ?? [];
    // A symbol is new in each evaluation, so it cannot name a property in the next.
    const lasting = typeof key === "symbol" ? undefined : key;
    if (noted.some((change) => change.key === undefined || change.key === lasting)) return;
    this.ledger.changes.set(address, [...noted, { cause, key: lasting }]);
    this.stale = true;
  }
}
