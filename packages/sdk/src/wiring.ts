/** The functions that wiring calls. Each hands over to the builder at work, so importing them loads no graph code. */
import type { Duration } from "./duration.js";
import { activeWiring } from "./graph/active.js";
import type { GroupOptions, NodeOptions, TaskDataOptions, TriggerDagOptions, WaitForOptions } from "./options.js";
import type { Parsed, Schema } from "./schema.js";
import type { Flow, GraphNode, Input, Many, Output, Ref, Wired, XComArg } from "./wiring-types.js";

/** A `@dag` class, or a DAG's id. */
export type DagName = string | (new () => { flow: unknown });

/** What a DAG's `flow` returns, if the DAG is named by its class. */
type ResultOf<D> = D extends new () => { flow(this: never, ...args: never[]): infer R } ? Output<R> : unknown;

/** The options of `approval`. */
export interface ApprovalOptions<Form> extends Omit<NodeOptions, "id"> {
  /** What the person is asked. It may be a task's result. */
  prompt: Input<string>;
  /** A zod object of what they must enter. It is checked as JSON Schema, so without refinements. Default: nothing. */
  form?: Form;
  /** Who may answer through a server: names of people or tokens, and groups as `"group:finance"`. Default: any operator. */
  approvers?: readonly string[];
  /** Fails after waiting this long. Default: no limit. */
  timeout?: Duration;
}

type Step = GraphNode | undefined | readonly Step[];

/** Order without data: every node of a step precedes every node of the next. `undefined` and empty steps are ignored. */
export function chain(...steps: Step[]): void {
  activeWiring("chain").chain(steps);
}

/** A group of the tasks that `body` makes. Gives, as data, what `body` returned and, in `chain`, the whole group. */
export function group<R>(id: string, body: () => R, options?: Omit<GroupOptions<TaskDataOptions>, "id">): Wired<R> {
  return activeWiring("group").group(id, body, options) as Wired<R>;
}

/** A node with no code, to join or fan out edges. */
export function empty(id: string, options?: TaskDataOptions): GraphNode {
  return activeWiring("empty").empty(id, options) as GraphNode;
}

/** The tasks and groups of another class, to call as those of `this`. Export that class, so that workers find it. */
export function use<C extends object>(tasks: new () => C): Flow<C> {
  return activeWiring("use").use(tasks) as Flow<C>;
}

/** Tuples of the lists' items, up to the shortest list. */
export function zip<T extends unknown[]>(...lists: { [I in keyof T]: Many<T[I]> }): XComArg<T[]> {
  return activeWiring("zip").zip(lists) as XComArg<T[]>;
}

/** Tuples of the lists' items, up to the longest list, with `fill` where a list has ended. */
export function zipLongest<F, T extends unknown[]>(
  fill: F,
  ...lists: { [I in keyof T]: Many<T[I]> }
): XComArg<{ [I in keyof T]: T[I] | Output<F> }[]> {
  return activeWiring("zipLongest").zipLongest(fill, lists) as never;
}

/** The lists' items, one list after another. */
export function concat<T extends unknown[]>(...lists: { [I in keyof T]: Many<T[I]> }): XComArg<T[number][]> {
  return activeWiring("concat").concat(lists) as XComArg<T[number][]>;
}

type Entry<T> = T extends ReadonlyMap<infer K, infer V> ? [K, V] : [string, T[keyof T]];

/** The `[key, value]` pairs of an object or a `Map`. */
export function entries<W extends object>(record: W): XComArg<Entry<Output<W>>[]> {
  return activeWiring("entries").entries(record) as never;
}

/**
 * Runs the arm that a result names, and skips the others. Gives the chosen arm's value; what follows is not skipped.
 * The node's id defaults to `match`.
 */
export function match<K extends string | number | boolean, Arms extends Record<`${K}`, () => unknown>>(
  on: Ref<K> &
    (string extends K
      ? "match needs a union of literals"
      : number extends K
        ? "match needs a union of literals"
        : unknown),
  arms: Arms & Record<Exclude<keyof Arms, `${K}` | K>, never>,
  options?: NodeOptions,
): XComArg<Output<ReturnType<Extract<Arms[keyof Arms], () => unknown>>>> {
  return activeWiring("match").match(on, arms, options) as never;
}

/** Starts a run of another DAG, once per instance, and gives its id and, with `wait`, its result. Holds no slot and no process. */
export function triggerDag<D extends DagName>(
  other: D,
  options: TriggerDagOptions & { wait: true },
): XComArg<{ runId: string; result: ResultOf<D> }>;
export function triggerDag(other: DagName, options?: TriggerDagOptions): XComArg<{ runId: string }>;
export function triggerDag(other: DagName, options?: TriggerDagOptions): unknown {
  return activeWiring("triggerDag").triggerDag(other, options);
}

/** Waits for another DAG's run of the same logical date to succeed, and gives its id and result. Holds no slot and no process. */
export function waitFor<D extends DagName>(
  other: D,
  options?: Omit<WaitForOptions, "task" | "connection"> & { task?: undefined; connection?: undefined },
): XComArg<{ runId: string; result: ResultOf<D> }>;
export function waitFor(other: DagName, options: WaitForOptions): XComArg<{ runId: string }>;
export function waitFor(other: DagName, options?: WaitForOptions): unknown {
  return activeWiring("waitFor").waitFor(other, options);
}

/** Waits for a person to approve, and gives what they entered. A rejection fails it. Holds no slot and no process. */
export function approval<Form extends Schema = Schema>(
  id: string,
  options: ApprovalOptions<Form>,
): XComArg<Parsed<Form>> {
  return activeWiring("approval").approval(id, options) as never;
}
