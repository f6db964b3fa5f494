/** Taskflow's own package as build-time code sees it: the real decorators and wiring functions, and nothing that runs. */
import { dag, task, taskGroup } from "@taskflow/sdk/decorators";
import * as api from "@taskflow/sdk/entries/index";
import { dagMetadata } from "@taskflow/sdk/metadata";
import { Notifier } from "@taskflow/sdk/notifier";
import { CALLBACK_NAMES } from "@taskflow/sdk/states";
import * as wiring from "@taskflow/sdk/wiring";
import { ts } from "ts-morph";
import { argumentOf } from "./calls.js";
import { inspect } from "./inspect.js";
import { isFatal, type Machine } from "./machine.js";
import { getMember } from "./members.js";
import { isReference } from "./references.js";
import { findOption } from "./syntax.js";
import { isObject, Stop, Unknown } from "./unknown.js";

const DECORATORS = new Set<unknown>([dag, taskGroup, task, ...Object.values(task)]);
const CALLBACKS = new Set<string>(CALLBACK_NAMES);

/** What a call of the SDK costs beyond an ordinary one. It bounds a graph at some 100,000 tasks. */
const STEPS_PER_CALL = 20;

/** The options of one decorator: as they were written, and the known part that the SDK has. */
interface Options {
  written: unknown;
  node: ts.Node;
  stops: Stop[];
}

/** A function of Taskflow's that only a task can call. It changes none of its arguments. */
export function runTimeOnly(): Unknown {
  return new Unknown({
    kind: "runtime",
    node: undefined,
    predicate: "has a value only while a task runs",
    inert: true,
  });
}

export class Sdk {
  /** The exports of `taskflow-ts`. */
  readonly exports: object;
  /** The calls of `dag`, whatever name they use for it. */
  readonly dagCalls = new WeakSet<ts.Node>();
  readonly #options = new WeakMap<Record<string, unknown>, Options>();
  /** The options that `readOptions` has yet to read. */
  #unread: Record<string, unknown>[] = [];

  constructor(private readonly machine: Machine) {
    const usable: Record<string, unknown> = { ...wiring, dag, task, taskGroup, Notifier };
    this.exports = Object.fromEntries(Object.keys(api).map((name) => [name, usable[name] ?? runTimeOnly()]));
    for (const value of [this.exports, ...Object.values(usable), ...DECORATORS, Notifier.prototype]) {
      machine.heap.library.set(value as object, "sdk");
    }
  }

  call(fn: Function, self: unknown, args: unknown[], node: ts.Node): unknown {
    const { machine } = this;
    machine.spend(node, STEPS_PER_CALL);
    if (fn === dag) this.dagCalls.add(node);
    if (DECORATORS.has(fn) && args.length === 1 && typeof args[0] !== "function") {
      const known = {};
      this.#options.set(known, { written: args[0], node: argumentOf(node, 0), stops: [] });
      this.#unread.push(known);
      // The decorator reads the id now, and the builder the rest later.
      if (fn === dag) this.#fill(known);
      return isObject(args[0]) ? fn(known) : fn(args[0]);
    }
    if (fn === wiring.use && args[0] instanceof Unknown && args[0].cause.kind === "external") {
      const fix =
        'A task library offers its source under the "taskflow" condition of its exports: see docs/task-libraries.md.';
      throw new Stop(
        new Unknown({ ...args[0].cause, fix, package: undefined }, [], args[0].steps),
        argumentOf(node, 0),
        "use()",
      );
    }
    // triggerDag and waitFor read the other DAG's id.
    if (fn !== wiring.use && !machine.tolerant) this.requireKnown(dagMetadata(args[0])?.options);
    // What is not the SDK's own export may be a decorator, which records on the class or method that it is given.
    if (!machine.heap.library.has(fn)) {
      const decorated: unknown = ts.isDecorator(node) && args[2] ? (args[2] as PropertyDescriptor).value : args[0];
      if (typeof decorated === "function") machine.heap.touch(decorated);
    }
    const isDecorating = ts.isDecorator(node);
    if (!isDecorating)
      args.forEach((arg, index) => inspect(arg, "data", machine, argumentOf(node, index), "This argument"));
    return Reflect.apply(fn, self, args);
  }

  /** Forgets the decorators of modules that were not kept. */
  restart(): void {
    this.#unread = [];
  }

  /** Reads every decorator's options. They are read once the modules have run, as the builder would read them. */
  readOptions(): void {
    for (const known of this.#unread) this.#fill(known);
  }

  /** Reports what is unknown in the options that the SDK has recorded for a class or a method. */
  requireKnown(known: object | undefined): void {
    for (const stop of (known && this.#options.get(known as Record<string, unknown>)?.stops) ?? [])
      this.machine.fail(stop);
  }

  isUnknown(known: object): boolean {
    return (this.#options.get(known as Record<string, unknown>)?.stops.length ?? 0) > 0;
  }

  #fill(known: Record<string, unknown>): void {
    const options = this.#options.get(known)!;
    for (const key of Object.keys(known)) delete known[key];
    Object.assign(
      known,
      this.machine.budgeted(() => this.#knownPart(options.written, [], options)),
    );
  }

  /** A copy without what is unknown. Of a callback the manifest needs only that it is there. */
  #knownPart(written: unknown, path: string[], { node, stops }: Options): Record<string, unknown> {
    const { machine } = this;
    const known: Record<string, unknown> = {};
    const seen = machine.heap.see(written, node);
    if (seen instanceof Unknown)
      stops.push(new Stop(seen, findOption(node, path)?.initializer ?? node, "This object of options"));
    if (seen instanceof Unknown || !isObject(seen)) return known;
    for (const key of Object.keys(seen)) {
      const value = getMember(seen, key, machine, node);
      const isNested = key === "defaults" && isObject(value) && !isReference(value) && !Array.isArray(value);
      const place = findOption(node, [...path, key])?.initializer ?? node;
      try {
        if (!isNested) inspect(value, "data", machine, place, `The option "${[...path, key].join(".")}"`);
        known[key] = isNested ? this.#knownPart(value, [...path, key], { written, node, stops }) : value;
      } catch (error) {
        if (!(error instanceof Stop)) throw error;
        if (CALLBACKS.has(key) && !isFatal(error)) known[key] = () => {};
        else stops.push(error);
      }
    }
    return known;
  }
}
