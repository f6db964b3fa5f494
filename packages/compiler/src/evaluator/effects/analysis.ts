/**
 * Finds what code could change, without running it.
 *
 * It follows objects through variables, properties and calls, ignoring order and conditions, and repeats until nothing
 * new turns up. Names outside the code resolve to the real values that they have now.
 */
import type { ts } from "ts-morph";
import { findProperty } from "../properties.js";
import { builtinOf, isBuiltinObject } from "../builtins.js";
import type { Machine } from "../machine.js";
import { isReference } from "../references.js";
import { UNINITIALIZED, type Binding, type Scope } from "../scope.js";
import { isObject, Unknown } from "../unknown.js";
import { callHooks, accessorsOf } from "./hooks.js";
import { invoke } from "./invoke.js";
import { Cell, Fresh, Inside, NONE, Sketch, union, unionOf, type Objects, type Progress } from "./sets.js";

/** A change to a real object: to one property, or with no key to any. */
export interface Write {
  target: object;
  key: string | undefined;
  node: ts.Node | undefined;
  /** Whether the object is only within reach of the code, which is not seen to write it. */
  isGuess?: boolean;
}

/** A list with more objects than this is summed up as one `Inside`. */
const MOST_LISTED = 24;

/** Thrown when the analysis has done more work than it may. */
export class TooLarge {}

export class Analysis implements Progress {
  stale = false;
  readonly writes: Write[] = [];
  readonly assignments = new Map<Binding, ts.Node>();
  /** Variables that the code reads, and that may yet get another value. */
  readonly watched = new Set<Binding>();
  /** What the code gives, or puts into real objects and variables. */
  readonly held = new Cell(this);
  /** The `@dag` decorators in the code. */
  readonly dags = new Set<ts.Node>();
  /** The functions whose bodies this pass has been through. */
  readonly visited = new Set<unknown>();
  /** Whether the code being walked is in the hands of code that may call it at any time. */
  isEscaped = false;
  /** Whether the code gives, or stores, a function of its own. */
  givesCode = false;
  /** Whether it goes through the functions of packages. */
  entersPackages = false;
  readonly #escaped = new Set<object>();
  readonly #written = new Set<Inside>();
  /** What the code puts into real objects. */
  readonly #stored = new Map<object, Fresh>();
  readonly #made = new Map<object, Map<unknown, unknown>>();

  constructor(
    readonly machine: Machine,
    /** Whether code that a build cannot read is taken to change all that it is given. */
    readonly wary: boolean,
    /** Stands for a value from code that a build cannot read. */
    readonly opaque: Unknown,
    private workLeft: number,
  ) {}

  spend(work: number): void {
    if ((this.workLeft -= work) < 0) throw new TooLarge();
  }

  assign(binding: Binding, node: ts.Node): void {
    // A declaration that ran before its statement stopped has given the constant its only value.
    if (!binding.constant || binding.value === UNINITIALIZED) this.assignments.set(binding, node);
  }

  /** Repeats `pass` until it finds nothing new. */
  complete(pass: () => void): void {
    do {
      this.stale = false;
      if (this.wary) this.writes.length = 0;
      this.visited.clear();
      this.#escaped.clear();
      this.#written.clear();
      pass();
    } while (this.stale);
  }

  /** The one thing that `make` gives for this pair, in whichever pass it is asked for. */
  once<T>(first: object, second: unknown, make: () => T): T {
    if (!this.#made.has(first)) this.#made.set(first, new Map());
    const made = this.#made.get(first)!;
    if (!made.has(second)) made.set(second, make());
    return made.get(second) as T;
  }

  fresh(site: object, role = ""): Fresh {
    return this.once(site, role, () => new Fresh(this));
  }

  /** The scope of a block or a call, with a cell for each name. */
  scope(node: ts.Node, outer: Scope, names: () => string[]): Scope {
    return this.once(outer, node, () => {
      const scope = outer.child();
      for (const name of names()) scope.declare(name, new Cell(this));
      return scope;
    });
  }

  /** Real values as a set. An unknown one brings along all that it may be. */
  of(values: readonly unknown[]): Objects {
    const objects = values.filter(isObject).filter((value) => !isReference(value));
    const unknowns = objects.filter((value) => value instanceof Unknown && value.holds.length > 0);
    return unknowns.length > 0
      ? union(
          objects,
          unknowns.map((each) => this.#inside(each)),
        )
      : objects;
  }

  /** The property `key` of each object, or with no key everything in it. */
  members(objects: Objects, key: string | undefined): Objects {
    const members = unionOf(objects.map((object) => this.#membersOf(object, key)));
    this.spend(objects.length + members.length);
    return members;
  }

  /** What iterating or spreading the objects gives. */
  items(objects: Objects, node: ts.Node): Objects {
    return union(callHooks(this, objects, node), this.members(objects, undefined));
  }

  /** The objects and all that is inside them. */
  deep(objects: Objects): Objects {
    const found = new Set(objects);
    for (const object of found) for (const member of this.#membersOf(object, undefined)) found.add(member);
    this.spend(found.size);
    return [...found];
  }

  write(targets: Objects, key: string | undefined, stored: Objects, node: ts.Node | undefined): void {
    for (const target of targets) {
      if (target instanceof Fresh) target.put(key, stored);
      else if (target instanceof Unknown) this.escape(stored, node);
      else if (target instanceof Inside) {
        const objects = this.#written.has(target) ? [] : this.#objectsIn(target);
        this.#written.add(target);
        for (const object of objects) this.writes.push({ target: object, key: undefined, node, isGuess: true });
        this.escape(stored, node);
        this.held.add(stored);
      } else if (!(target instanceof Sketch)) {
        this.writes.push({ target, key, node });
        if (stored.length > 0 && !this.#stored.has(target)) {
          this.#stored.set(target, new Fresh(this));
          this.stale = true;
        }
        this.#stored.get(target)?.put(key, stored);
        this.held.add(stored);
      }
    }
  }

  /** Hands objects to code that a build cannot read: it may change them, and call the functions among them. */
  escape(objects: Objects, node: ts.Node | undefined): void {
    const { heap } = this.machine;
    const queue = [...objects];
    for (const object of queue) {
      if (this.#escaped.has(object)) continue;
      this.#escaped.add(object);
      // Other code is taken to use a package, and not to set it up.
      if (heap.packages.owners.has(object)) continue;
      if (object instanceof Inside) {
        // Its objects are listed already, so only their code is left to go through.
        if (this.wary) this.write([object], undefined, NONE, node);
        for (const sample of this.#samplesIn(object)) queue.push(sample);
        continue;
      }
      if (object instanceof Sketch || heap.code.has(object)) {
        const { isEscaped } = this;
        this.isEscaped = true;
        queue.push(...invoke(this, object, [this.opaque], { spread: [this.opaque] }));
        this.isEscaped = isEscaped;
      }
      this.spend(1);
      if (this.wary && node && isPrototype(object)) this.writes.push({ target: object, key: undefined, node });
      if (!this.wary || object instanceof Sketch || heap.isForeign(object)) continue;
      for (const member of this.#membersOf(object, undefined)) queue.push(member);
      if (object instanceof Fresh || object instanceof Unknown) continue;
      this.writes.push({ target: object, key: undefined, node, isGuess: true });
      const prototype = Object.getPrototypeOf(object) as object | null;
      if (prototype && heap.code.has(findProperty(prototype, "constructor")?.value as object)) queue.push(prototype);
    }
  }

  #inside(root: object): Inside {
    return this.once(root, Inside, () => new Inside(root));
  }

  #reachable(root: object): object[] {
    return this.once(root, "reachable", () =>
      [...this.machine.heap.reachable([root], (work) => this.spend(work))].slice(1),
    );
  }

  #objectsIn({ root }: Inside): object[] {
    const objects = this.#reachable(root);
    this.spend(objects.length);
    return objects.filter((each) => !(each instanceof Unknown));
  }

  /** One of the unknown values inside, if there are any: it may be a function. */
  #unknownsIn({ root }: Inside): Objects {
    const isOpaque = (each: object): boolean => each instanceof Unknown && !each.cause.inert;
    return this.once(root, "unknowns", () => (this.#reachable(root).some(isOpaque) ? [this.opaque] : NONE));
  }

  /** Of the objects inside, those that tell which methods there are: one for each prototype, and all that hold code. */
  #samplesIn(inside: Inside): Objects {
    const { heap } = this.machine;
    return this.once(inside, "samples", () => {
      const objects = this.#objectsIn(inside);
      const byPrototype = new Map(objects.map((each) => [Object.getPrototypeOf(each) as unknown, each]));
      return union(
        [...byPrototype.values()].filter((each) => heap.code.has(findProperty(each, "constructor")?.value as object)),
        objects.filter((each) => typeof each === "function"),
      );
    });
  }

  #membersOf(object: object, key: string | undefined): Objects {
    if (object instanceof Inside) {
      const samples = this.#samplesIn(object);
      const methods = key === undefined ? NONE : unionOf(samples.map((sample) => this.#membersOf(sample, key)));
      return union(
        [object],
        this.#unknownsIn(object),
        [...samples, ...methods].filter((each) => typeof each === "function"),
      );
    }
    if (object instanceof Fresh) return object.get(key);
    if (object instanceof Sketch) return [object];
    if (object instanceof Unknown) return this.of([object]);
    const { heap } = this.machine;
    if (heap.library.get(object) === "zod") return [object];
    const stored = this.#stored.get(object)?.get(key) ?? NONE;
    if (key === undefined || key.startsWith("#")) {
      const contents = this.once(object, "contents", () => {
        const listed = this.of(heap.contents(object).map(([, value]) => value));
        return listed.length > MOST_LISTED && !heap.namespaces.has(object) && !heap.code.has(object)
          ? [this.#inside(object)]
          : listed;
      });
      // Iterating a map gives pairs.
      return union(
        contents,
        ...accessorsOf(this, object).map((fn) => invoke(this, fn, [object], { spread: [this.opaque] })),
        stored,
        object instanceof Map ? [this.fresh(object, "pair").put(undefined, contents)] : NONE,
      );
    }
    if (heap.namespaces.has(object) && heap.packages.owners.has(object) && !this.wary) return [this.opaque];
    if (heap.namespaces.has(object)) return this.of([Reflect.get(object, key)]);
    for (let holder: object | null = object; holder; holder = Object.getPrototypeOf(holder) as object | null) {
      const found = Object.getOwnPropertyDescriptor(holder, key);
      if (!found) continue;
      if ("value" in found) return union(this.of([found.value]), stored);
      // A native getter, such as a URL's `searchParams`, gives something that the object holds.
      if (!heap.code.has(found.get ?? found.set!)) return key === "size" ? NONE : this.#membersOf(object, undefined);
      const accessors = [found.get, found.set].filter((fn) => fn && heap.code.has(fn) && !builtinOf(fn)) as object[];
      return union(...accessors.map((fn) => invoke(this, fn, [object], { spread: [this.opaque] })));
    }
    return stored;
  }
}

/** Whether it is the prototype of a built-in class. Code is given one only to add to it. */
function isPrototype(object: object): boolean {
  return isBuiltinObject(object) && Object.hasOwn(object, "constructor");
}
