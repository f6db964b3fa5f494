/**
 * What may change the state of a package once it has loaded.
 *
 * Wiring may, as `Journal` takes the change back after each DAG. The top level of a project's module may too, as in
 * `dayjs.extend(utc)`, but only if every other module that imports the package also imports that module. Otherwise
 * what they see would depend on the order of loading, so the package is *shared*, and the change makes the state unknown.
 */
import { types } from "node:util";
import type { Heap } from "../heap.js";

export class PackageState {
  /** The package whose modules have settled each object or variable. */
  readonly owners = new WeakMap<object, string>();
  /** By package, the project's files that have changed it. */
  readonly configurers = new Map<string, Set<string>>();
  /** The modules that are running, outermost first. `undefined` stands for one of a package. */
  readonly running: (string | undefined)[] = [];

  constructor(private readonly heap: Heap) {}

  /** Whether `target` is a package's, and the code that is running may change it, or the `holder` of its private members. */
  allowsWrite(target: object, holder: object): boolean {
    const name = this.owners.get(target);
    if (name === undefined) return false;
    const { ledger, journal } = this.heap;
    const file = this.running.at(-1);
    // A package finishes with an expression's `lastIndex` before it returns.
    if ((this.running.length > 0 && file === undefined) || types.isRegExp(target)) return true;
    if (file === undefined) return journal.save(holder);
    if (ledger.sharedPackages.has(name)) return false;
    this.configurers.set(name, (this.configurers.get(name) ?? new Set<string>()).add(file));
    ledger.isSpoilt = true;
    return true;
  }
}
