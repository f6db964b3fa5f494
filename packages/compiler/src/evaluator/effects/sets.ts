/** What the analysis has in place of values: sets of the objects that an expression may give. Primitives are left out. */
import type { ts } from "ts-morph";
import type { Scope } from "../scope.js";
import type { FunctionNode } from "../syntax.js";

/** Real objects, `Unknown`s, and the stand-ins below. */
export type Objects = readonly object[];

export const NONE: Objects = [];

/** Shared by the cells of one analysis. */
export interface Progress {
  /** Counts work, and ends the analysis if there has been too much. */
  spend(work: number): void;
  /** A cell grew after it was read, so another pass is due. */
  stale: boolean;
}

/** All that a variable, a property or a result has ever been given. */
export class Cell {
  readonly #objects = new Set<object>();
  #wasRead = false;

  constructor(private readonly progress: Progress) {}

  read(): Objects {
    this.#wasRead = true;
    this.progress.spend(this.#objects.size);
    return [...this.#objects];
  }

  add(objects: Objects): void {
    const { size } = this.#objects;
    this.progress.spend(objects.length);
    for (const object of objects) this.#objects.add(object);
    if (this.#wasRead && this.#objects.size > size) this.progress.stale = true;
  }
}

/** Every object that one place in the skipped code makes. Changing it changes nothing that exists now. */
export class Fresh {
  readonly #fields = new Map<string | undefined, Cell>();
  readonly #all: Cell;

  constructor(private readonly progress: Progress) {
    this.#all = new Cell(progress);
  }

  /** No key means any key. */
  put(key: string | undefined, objects: Objects): this {
    this.#field(key).add(objects);
    this.#all.add(objects);
    return this;
  }

  get(key: string | undefined): Objects {
    return key === undefined ? this.#all.read() : [...this.#field(key).read(), ...this.#field(undefined).read()];
  }

  #field(key: string | undefined): Cell {
    if (!this.#fields.has(key)) this.#fields.set(key, new Cell(this.progress));
    return this.#fields.get(key)!;
  }
}

/** Any object inside `root`. It stands for the items of a large table, or for all that an unknown value holds. */
export class Inside {
  constructor(readonly root: object) {}
}

/** A function or a class that the skipped code makes. */
export class Sketch {
  constructor(
    readonly node: FunctionNode | ts.ClassLikeDeclaration,
    readonly scope: Scope,
    readonly home?: object | undefined,
  ) {}
}

export function union(...sets: Objects[]): Objects {
  return unionOf(sets);
}

/** For more sets than a call can take. */
export function unionOf(sets: Objects[]): Objects {
  const filled = sets.filter((set) => set.length > 0);
  return filled.length > 1 ? [...new Set(filled.flat())] : (filled[0] ?? NONE);
}
