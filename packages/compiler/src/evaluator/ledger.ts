/**
 * What one extraction learns about how its modules affect each other.
 *
 * A module gives the same values, and its DAGs the same graphs, for as long as its text and all that it imports stay
 * the same and no other code reaches into it. So the next extraction keeps it. Each way to reach into a module reports
 * here, and if one meets a kept module, the extraction is thrown away and made again with nothing kept.
 */
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { ts } from "ts-morph";
import type { Added } from "./additions.js";
import { packageOf } from "./packages/code.js";
import type { Cause } from "./unknown.js";

export class Ledger {
  /** Settled state that something changes, by its address: the module and the way to it from there. */
  readonly changes = new Map<string, { cause: Cause; key: PropertyKey | undefined }[]>();
  /** What code adds to built-ins. */
  readonly additions = new Map<object, Added>();
  /** The packages whose state no module may change. */
  readonly sharedPackages = new Set<string>();
  /** The files that cannot be kept, nor can what imports them. */
  readonly spent = new Set<string>();
  /** Whether something has happened whose reach is not known, so that no file can be kept. */
  isSpoilt = false;
  /** By file, the state that tasks change. It is worked out anew each time, and must come out the same. */
  readonly #changedByTasks = new Map<string, Set<string>>();

  /** @param kept The files whose modules come from the extraction before. */
  constructor(readonly kept: ReadonlySet<string> = new Set()) {}

  spend(node: ts.Node): void {
    // The modules of packages are kept or dropped all together.
    if (!packageOf(node)) this.spent.add(path.normalize(node.getSourceFile().fileName));
  }

  noteTaskChange(file: string, change: string): void {
    this.#changedByTasks.set(file, (this.#changedByTasks.get(file) ?? new Set<string>()).add(change));
  }

  /** Whether it was wrong to keep what was kept. */
  get isBroken(): boolean {
    return this.kept.size > 0 && (this.isSpoilt || [...this.spent].some((file) => this.kept.has(file)));
  }

  /** Whether tasks change the same state of the kept files as they did before. */
  agreesWith(earlier: Ledger): boolean {
    return [...this.kept].every((file) =>
      isDeepStrictEqual(this.#changedByTasks.get(file), earlier.#changedByTasks.get(file)),
    );
  }
}
