import { messageOf } from "@taskflow/sdk/errors";
import type { ts } from "ts-morph";
import type { Consumer } from "./generators.js";
import { Heap } from "./heap.js";
import type { Ledger } from "./ledger.js";
import { isReference, misuse } from "./references.js";
import { refuse, Stop, Thrown, Unknown, unknownAt } from "./unknown.js";

/** What one DAG's wiring, or one top-level statement, may spend. docs/limits.md states these. */
export const BUDGET = {
  /** A step is one expression or statement, or some dozens of items handled by a built-in. */
  steps: 5_000_000,
  /** Calls in progress at once. */
  depth: 250,
  /** Items of one array. */
  items: 1_000_000,
  /** Characters of one string. */
  characters: 10_000_000,
  /** For one match of a regular expression. */
  matchSeconds: 2,
} as const;

/** Enough for built-ins to pass over a large file's text eight times. */
const STEPS_PER_FILE_BYTE = 1 / 4;

/** An exception, with the recovery from it, takes about as long as this many steps. */
export const STEPS_PER_THROW = 100;

/** A mistake, with the calls that led to it, innermost first. */
export interface Failure {
  error: Stop | Thrown;
  callers: ts.Node[];
}

/** A function of the SDK or of zod, as interpreted code calls it. */
export type LibraryCall = (fn: Function, self: unknown, args: unknown[], node: ts.Node) => unknown;

export interface PackageCall {
  /** Whether a reference is among its arguments. */
  hasReference: boolean;
  /** Whether it calls a function that the package made for the project, as `memoize` does. */
  isMade: boolean;
}

/** What the interpreter needs of the code around it. */
export interface Host {
  /** Whether the tsconfig of the node's file turns `experimentalDecorators` on. */
  legacyDecorators(node: ts.Node): boolean;
  /** Whether a field with no initialiser is defined, as `undefined`. */
  defineFields(node: ts.Node): boolean;
  callLibrary: LibraryCall;
  /** What `require(specifier)` gives at `node`. */
  require(specifier: string, node: ts.Node): unknown;
}

/**
 * The state of one evaluation of a project.
 *
 * Code runs in one of two modes. At the top level of a module, and in the constructor of a DAG's class, it is
 * *tolerant*: what cannot be run is skipped, and all that it could have changed becomes unknown. In wiring, the same
 * is a failure, since skipped code could have added to the graph; it is still skipped, to find the next mistake.
 */
export class Machine {
  readonly heap: Heap;
  tolerant = true;
  /** The calls in progress, outermost first. */
  readonly calls: ts.Node[] = [];
  /** Whether interpreted code is reading a property. Its getter may give an unknown value, as no native code sees it. */
  isReading = false;
  /** The call whose arguments are being checked. No interpreted code may run then, as the built-in would run it again. */
  checking: ts.Node | undefined;
  /** The last node that was evaluated, which an internal error is shown at. */
  at: ts.Node | undefined;
  /** Whether a module imports a package only for its effects, which may be to add methods to the built-ins. */
  mayHavePolyfills = false;
  /** The call by which the project last entered a package. */
  packageCall: PackageCall | undefined;
  /** What waits for the items of the expression that is being evaluated. */
  consumer: Consumer | undefined;
  /** How many interpreted functions are running. */
  depth = 0;
  readonly failures: Failure[] = [];
  /** The first operation whose outcome was unknown, since `watch` began. It may have thrown, which matters to a `try`. */
  firstDoubt: Unknown | undefined;
  /** Objects and functions that code too large to analyse may have in hand. */
  readonly abandoned = new WeakSet<object>();
  /** How many analyses of skipped code have been given up. */
  overruns = 0;
  /** The member that each decorated method was declared as, even if a decorator has replaced it. */
  readonly members = new WeakMap<object, ts.ClassElement>();
  /** Expressions that may give a reference or nothing, each with the last unit of work that found it so. */
  readonly #lookups = new WeakMap<ts.Node, number>();
  #unit = 0;
  #budget: Record<keyof typeof BUDGET, number> = BUDGET;
  #steps = 0;

  constructor(
    readonly host: Host,
    ledger: Ledger,
  ) {
    this.heap = new Heap(ledger);
  }

  /** Runs a unit of work on a full budget. */
  budgeted<T>(work: () => T): T {
    const spent = this.#steps;
    this.#unit++;
    this.#steps = 0;
    try {
      return work();
    } finally {
      this.#steps = spent;
    }
  }

  spend(node: ts.Node, steps = 1): void {
    this.at = node;
    if ((this.#steps += steps) > this.#budget.steps)
      throw overBudget(this.calls.at(-1) ?? node, `takes more than ${count(this.#budget.steps)} steps`);
  }

  /** Widens the budget, so that a file of this size can be held as text and parsed. */
  makeRoomForFile(bytes: number): void {
    if (bytes <= this.#budget.characters) return;
    this.#budget = { ...BUDGET, characters: bytes, steps: BUDGET.steps + Math.ceil(bytes * STEPS_PER_FILE_BYTE) };
  }

  /** Notes an expression that may give a reference or nothing, such as `tasks.get(id)`. */
  noteLookup(node: ts.Node): void {
    this.#lookups.set(node, this.#unit);
  }

  isLookup(node: ts.Node): boolean {
    const unit = this.#lookups.get(node);
    // The answer then rests on the code of another DAG.
    if (unit !== undefined && unit !== this.#unit) this.heap.ledger.isSpoilt = true;
    return unit !== undefined;
  }

  /** Refuses an array or a string that would be too large, before it is made. */
  allow(node: ts.Node, size: number, unit: "items" | "characters"): void {
    if (size > this.#budget[unit]) throw overBudget(node, `makes more than ${count(this.#budget[unit])} ${unit}`);
  }

  /** The value, if `needer` can go on with it: it is known, and no reference. */
  need<T>(value: T, node: ts.Node, needer: string): T {
    if (value instanceof Unknown) throw new Stop(value, node, needer);
    if (isReference(value)) throw misuse(node, needer);
    return value;
  }

  /** Gives the unknown result of an operation, and notes that the operation may have thrown. */
  doubt(result: Unknown): Unknown {
    this.firstDoubt ??= result;
    return result;
  }

  /** Runs `work`, and tells `onDoubt` of the first operation in it whose outcome was unknown, even if `work` throws. */
  watch<T>(work: () => T, onDoubt: (doubt: Unknown) => void): T {
    const before = this.firstDoubt;
    this.firstDoubt = undefined;
    try {
      return work();
    } finally {
      const doubt = this.firstDoubt as Unknown | undefined;
      this.firstDoubt = before ?? doubt;
      if (doubt) onDoubt(doubt);
    }
  }

  /** Runs a check of the values that `node` passes to native code. */
  check<T>(node: ts.Node, work: () => T): T {
    const before = this.checking;
    this.checking = node;
    try {
      return work();
    } finally {
      this.checking = before;
    }
  }

  /** Runs `work` in the given mode. */
  within<T>(tolerant: boolean, work: () => T): T {
    const before = this.tolerant;
    this.tolerant = tolerant;
    try {
      return work();
    } finally {
      this.tolerant = before;
    }
  }

  fail(error: Stop | Thrown): void {
    this.heap.ledger.spend(error.node);
    this.failures.push({
      error,
      callers: [...(error instanceof Thrown ? error.callers : []), ...this.calls.toReversed()],
    });
  }

  /** Goes on past a `Stop`, giving the value of what was abandoned. A `Thrown`, and a spent budget, is thrown on. */
  recover(caught: unknown): Unknown {
    const error = asStop(caught, this.at!);
    if (!(error instanceof Stop) || isFatal(error)) throw error;
    this.doubt(error.unknown);
    this.spend(error.node, STEPS_PER_THROW);
    if (this.tolerant) return error.unknown.with([]);
    this.fail(error);
    return unknownAt("reported", error.node, "failed");
  }
}

/** Whether it ends the whole unit of work, not just a statement. */
export function isFatal(stop: Stop): boolean {
  return stop.unknown.cause.kind === "budget" && stop.unknown.cause.node === stop.node && !stop.needer;
}

export function overBudget(node: ts.Node, predicate: string): Stop {
  return refuse("budget", node, predicate);
}

/** Runs native code for interpreted code, whose `catch` may then see what it throws. */
export function natively<T>(node: ts.Node, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw asThrown(error, node);
  }
}

/** What to throw on for an exception of the evaluator's own code, which says nothing about the program. */
export function asStop(error: unknown, node: ts.Node): Stop | Thrown {
  const known = asThrown(error, node);
  const isOwn = known instanceof Thrown && known !== error;
  return isOwn ? refuse("internal", node, `made the compiler fail: ${messageOf(error)}`) : known;
}

/** What to throw on for an exception of native code. */
export function asThrown(error: unknown, node: ts.Node): Stop | Thrown {
  if (error instanceof Stop || error instanceof Thrown) return error;
  if (error instanceof RangeError && error.message.includes("call stack")) return overBudget(node, "nests too deeply");
  if (error instanceof RangeError && error.message === "Invalid string length") {
    return overBudget(node, `makes more than ${count(BUDGET.characters)} characters`);
  }
  return new Thrown(error, node);
}

function count(value: number): string {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ",");
}
