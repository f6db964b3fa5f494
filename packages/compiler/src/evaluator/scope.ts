import type { Machine } from "./machine.js";
import type { Unknown } from "./unknown.js";

/** The value of a `let`, `const` or `class` before its declaration has run. */
export const UNINITIALIZED = Symbol("uninitialized");

/** A variable. An import is the exporting module's own binding, so it is live. */
export interface Binding {
  value: unknown;
  constant?: boolean;
  /** Code that the build does not run may assign it, so it stays unknown whatever is assigned later. */
  lost?: boolean;
  /** Code that the build does not run may read it, so what is assigned later falls into that code's hands. */
  watcher?: Unknown;
}

/** The variables of a module, a call or a block. `this` and a few names that start with `%` are bindings too. */
export class Scope {
  readonly bindings = new Map<string, Binding>();

  constructor(
    readonly machine: Machine,
    readonly parent?: Scope,
  ) {}

  child(): Scope {
    return new Scope(this.machine, this);
  }

  declare(name: string, value: unknown, constant = false): Binding {
    const binding = { value, constant };
    this.bindings.set(name, binding);
    return binding;
  }

  lookup(name: string): Binding | undefined {
    let binding = this.bindings.get(name);
    for (let scope = this.parent; !binding && scope; scope = scope.parent) binding = scope.bindings.get(name);
    return binding;
  }
}
