import type { ts } from "ts-morph";

/** Why a value is not known. Each kind has its own diagnostic. */
export type CauseKind =
  | "reference"
  | "environment"
  | "clock"
  | "random"
  | "runtime"
  | "locale"
  | "external"
  | "changed"
  | "write"
  | "unsupported"
  | "budget"
  | "error"
  /** A fault of the compiler's own. */
  | "internal"
  /** Follows from a mistake that has a diagnostic already. */
  | "reported";

export interface Cause {
  kind: CauseKind;
  /** Absent for a global or an import until it is read: the read is the place to show. */
  node: ts.Node | undefined;
  /** Completes a sentence whose subject is the node's text: "comes from the environment". */
  predicate: string;
  /** Replaces the kind's usual fix. */
  fix?: string;
  /** Calling the value changes none of its arguments. True of Taskflow's own functions. */
  inert?: boolean;
  /** The call whose read of a file the `Disk` has deferred. */
  deferred?: ts.Node | undefined;
  /** The package that the evaluator would have to interpret to know the value. */
  package?: string | undefined;
}

/** A statement that an unknown value passed through, and the ones before it. */
export interface Step {
  node: ts.Node;
  previous: Step | undefined;
}

/** A value that a build cannot know. It flows like any other, and is an error only where something needs it. */
export class Unknown {
  constructor(
    public cause: Cause,
    /** The known objects that it may be or contain. Whatever changes it may change them. */
    readonly holds: unknown[] = [],
    readonly steps?: Step,
    /** Those of its properties that are known, such as the declared variables of `process.env`. */
    readonly known?: ReadonlyMap<PropertyKey, unknown>,
  ) {}

  /** The same value, having passed through a declaration, an assignment or a `return`. */
  through(node: ts.Node): Unknown {
    return this.steps?.node === node
      ? this
      : new Unknown(this.cause, this.holds, { node, previous: this.steps }, this.known);
  }

  /** Its property `key`. */
  part(key: PropertyKey): unknown {
    if (this.known?.has(key)) return this.known.get(key);
    return this.known ? new Unknown(this.cause, this.holds, this.steps) : this;
  }

  /** A value computed from this one and from `others`. */
  with(others: readonly unknown[]): Unknown {
    return new Unknown(this.cause, [...(this.holds.length > 0 ? [this] : []), ...others.filter(isObject)], this.steps);
  }
}

/** Thrown where evaluation cannot go on. Interpreted code cannot catch it. It is no `Error`, as a stack would only cost time. */
export class Stop {
  constructor(
    readonly unknown: Unknown,
    readonly node: ts.Node,
    /** What needed the value, as a sentence's subject: "This loop". Absent if `node` is itself the mistake. */
    readonly needer?: string,
  ) {}
}

/** What interpreted code, or a built-in that it called, threw. */
export class Thrown {
  /** The calls that it has left, innermost first. */
  readonly callers: ts.Node[] = [];

  constructor(
    readonly value: unknown,
    readonly node: ts.Node,
  ) {}
}

/** An unknown value that starts at `node`. */
export function unknownAt(kind: CauseKind, node: ts.Node | undefined, predicate: string, fix?: string): Unknown {
  return new Unknown({ kind, node, predicate, ...(fix && { fix }) });
}

/** The `Stop` for a node that is itself the mistake. */
export function refuse(kind: CauseKind, node: ts.Node, predicate: string, fix?: string): Stop {
  return new Stop(unknownAt(kind, node, predicate, fix), node);
}

/** The reason behind each error that `fault` made. */
const FAULTS = new WeakMap<object, Cause>();

/**
 * The error that JavaScript throws at `node`. Interpreted code can catch it. Its `message` is unknown, since V8 quotes
 * the bundled code in it.
 */
export function fault(kind: ErrorConstructor | Error, node: ts.Node, predicate: string, fix?: string): Thrown {
  const error = typeof kind === "function" ? new kind() : kind;
  const wording = unknownAt("unsupported", node, "throws an error whose message depends on the bundled code");
  Object.defineProperty(error, "message", { value: wording, writable: true, configurable: true });
  FAULTS.set(error, unknownAt("error", node, predicate, fix).cause);
  return new Thrown(error, node);
}

/** What went wrong, if `fault` made this value. */
export function causeOfFault(value: unknown): Cause | undefined {
  return FAULTS.get(value as object);
}

/** Anything with an identity and properties, functions included. */
export function isObject(value: unknown): value is object {
  return typeof value === "function" || (typeof value === "object" && value !== null);
}
