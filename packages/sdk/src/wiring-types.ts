/** The types of wiring, in which a call gives a reference to a value and not the value. */
import type { GroupOptions, OverrideOptions, TaskDataOptions } from "./options.js";
import type { Parsed, Schema } from "./schema.js";

declare const value: unique symbol;
declare const node: unique symbol;

/** Anything with a place in the graph: a task's result or a group. */
export interface GraphNode {
  readonly [node]: true;
}

/** A reference, without its fields. */
export interface Ref<T> extends GraphNode {
  readonly [value]: T;
}

type Opaque = Date | RegExp | URL | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown> | ArrayBufferView;
type Absent<T> = T extends null | undefined ? undefined : never;
type ListFields<T extends readonly unknown[], Missing> = number extends T["length"]
  ? { readonly length: XComArg<number | Missing>; readonly [index: number]: XComArg<T[number] | Missing> }
  : { readonly [K in keyof T & `${number}`]: XComArg<T[K] | Missing> };
type FieldsOf<T, Missing> = [T] extends [readonly unknown[]]
  ? ListFields<T, Missing>
  : [T] extends [readonly unknown[] | Opaque]
    ? unknown
    : [T] extends [object]
      ? { readonly [K in keyof T]-?: XComArg<T[K] | Missing> }
      : unknown;
/** Untyped data, such as what `JSON.parse` gives, may have any field. */
type Untyped = { readonly [field: string]: any }; // oxlint-disable-line typescript/no-explicit-any
type Fields<T> = 0 extends 1 & T
  ? Untyped
  : [NonNullable<T>] extends [never]
    ? unknown
    : FieldsOf<NonNullable<T>, Absent<T>>;

/** A reference to a value that exists only when the DAG runs. Pass it, or its fields, to tasks. */
export type XComArg<T> = Ref<T> & Fields<T>;

/** A constant, a reference, or arrays and objects that mix the two. */
export type Input<T> =
  | Ref<T>
  | (T extends Opaque ? T : T extends object ? { readonly [K in keyof T]: Input<T[K]> } : T);

/** The value that a mix of references and constants has when the DAG runs. */
export type Output<W> =
  W extends Ref<infer T>
    ? T
    : W extends Opaque
      ? W
      : W extends readonly (infer Item)[] & GraphNode
        ? Output<Item>[]
        : W extends GraphNode
          ? keyof W extends typeof node
            ? undefined
            : { [K in Exclude<keyof W, typeof node>]: Output<W[K]> }
          : W extends object
            ? { [K in keyof W]: Output<W[K]> }
            : W;

/** A list to map over: a reference to one, or one written out. */
export type Many<T> = Input<readonly T[]>;

/** The second parameter of `flow`: a reference to the run's params. */
export type Params<S extends Schema> = XComArg<Parsed<S>>;

/** What calling a group gives: as data what its body returned, and in `chain` the whole group. */
export type Wired<R> = [R] extends [void] ? GraphNode : [R] extends [object] ? R & GraphNode : XComArg<Output<R>>;

type Exactly<F, A> = F & { [P in Exclude<keyof F, keyof A | symbol>]: never };
type Refused<Why extends string> = Why & { never: never };
type Only<A extends unknown[]> = [A[0]] extends A
  ? A[0]
  : Refused<"expand needs a method with exactly one required parameter">;
type Each<A> = Many<A> | (A extends object ? { [P in keyof A]: Many<A[P]> } : never);

/** A task that can be mapped; `A` is what its argument still lacks. */
export interface MappableTask<A, R> {
  /** Fixes some fields of the argument for every instance. */
  partial<F extends { [P in keyof A]?: Input<A[P]> }>(fixed: Exactly<F, A>): MappableTask<Omit<A, keyof F>, R>;
  /** One instance per item of a list or, given an object of lists, per combination. Results keep the order of the input. */
  expand(each: Each<A>): XComArg<R[]>;
}

// A base type is worked out for every task that is called, and a member only where it is used.
/** A task as wiring sees it. */
export interface TaskHandle<A extends unknown[], R> {
  (...args: { [I in keyof A]: Input<A[I]> }): XComArg<R>;
  /** Fixes some fields of the argument for every instance. */
  partial: MappableTask<Only<A>, R>["partial"];
  /** One instance per item of a list or, given an object of lists, per combination. Results keep the order of the input. */
  expand: MappableTask<Only<A>, R>["expand"];
  /** The same task with other options, for the call that follows. */
  override(options: OverrideOptions): this;
}

/** Where a group declares a reference, a constant will do. Where it declares a plain value, only that will. */
type GroupArg<T> =
  T extends Ref<infer V>
    ? Input<V>
    : T extends GraphNode | Opaque | Function
      ? T
      : T extends object
        ? { [K in keyof T]: GroupArg<T[K]> }
        : T;

/** Whether a reference can stand for `A`: a mapped group's item is one, so all that it fills must be declared `XComArg`. */
type TakesItem<A> = XComArg<Output<A>> extends A ? true : false;
type PlainKeys<A> = { [P in keyof A]-?: TakesItem<NonNullable<A[P]>> extends true ? never : P }[keyof A];
type GroupEach<A> = [A] extends [Ref<infer V>]
  ? Each<V>
  : [A] extends [object]
    ? {} extends Pick<A, PlainKeys<A>>
      ? Each<Output<Omit<A, PlainKeys<A>>>>
      : Refused<"declare what a group is mapped over as XComArg, or fix it with partial">
    : Refused<"declare what a group is mapped over as XComArg">;
type GroupFields<A> = [A] extends [Ref<infer V>] ? { [P in keyof V]: XComArg<V[P]> } : A;

/** A group that can be mapped; `A` is what its argument still lacks. */
export interface MappableGroup<A, R> {
  /** Fixes some fields of the argument for every item. */
  partial<F extends { [P in keyof GroupFields<A>]?: GroupArg<GroupFields<A>[P]> }>(
    fixed: Exactly<F, GroupFields<A>>,
  ): MappableGroup<Omit<GroupFields<A>, keyof F>, R>;
  /** The whole group once per item or combination, depth-first. Gives what the body returned, for each. */
  expand(each: GroupEach<A>): XComArg<R[]>;
}

/** A `@taskGroup` method as wiring sees it. */
export interface GroupHandle<A extends unknown[], R> extends MappableGroup<Only<A>, Output<R>> {
  (...args: { [I in keyof A]: GroupArg<A[I]> }): Wired<R>;
  /** The same group with other options, for the call that follows. */
  override(options: GroupOptions<TaskDataOptions>): this;
}

/** `Awaited` alone would work out the `then` of every promise, which is a third of the time to check async tasks. */
type Resolved<R> = Awaited<R extends Promise<infer Value> ? Value : R>;

/** `this` inside wiring: each task returns a reference instead of running. */
export type Flow<C> = {
  readonly [K in keyof C]: C[K] extends (this: infer This, ...args: infer A) => infer R
    ? unknown extends This
      ? TaskHandle<A, Resolved<R>>
      : GroupHandle<A, R>
    : C[K];
};
