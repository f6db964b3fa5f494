/**
 * zod as build-time code sees it. Schemas are made by zod's own constructors, so their JSON Schema is zod's.
 * A check, a transform or a default that cannot be known is left out: the real schema applies it, in a worker.
 */
import { createRequire } from "node:module";
import type { ts } from "ts-morph";
import { argumentOf, calleeOf, callValue } from "./calls.js";
import { skipCall } from "./effects/skip.js";
import { inspect } from "./inspect.js";
import { isFatal, type Machine } from "./machine.js";
import { accessKey, isAccess } from "./syntax.js";
import { isObject, refuse, Stop, Thrown, Unknown, unknownAt } from "./unknown.js";

/** Exports that reach zod's global state or its insides. */
const HIDDEN = /^(config|core|util|locales|globalRegistry|registry|[gs]etErrorMap|default|z|_.*)$|Async$/;
const DEFAULTS = new Set(["default", "prefault", "catch"]);
/** Methods that only narrow or describe what a schema takes. */
const CHECKS =
  /^(refine|superRefine|check|overwrite|transform|pipe|describe|meta|brand|regex|min|max|length|size|gte?|lte?|multipleOf|includes|startsWith|endsWith|mime)$/;
const RUNS_CODE = /^(refine|superRefine|check|overwrite|transform|pipe|preprocess|custom|instanceof)$/;
const PARSING = /^(safeP|p)arse$|^(safeE|e)ncode$|^(safeD|d)ecode$/;

export class Zod {
  /** Schemas that lack something which the real ones have, and so cannot parse. */
  readonly #partial = new WeakMap<object, Unknown>();
  /** The packages that a schema lacks a value of. */
  readonly wanted = new Set<string>();
  #exports: object | undefined;

  constructor(private readonly machine: Machine) {}

  /** The exports of `zod` or `zod/v4`. It loads here, so a project without schemas never pays for it. */
  exports(): object {
    if (!this.#exports) {
      const z = this.#expose(createRequire(import.meta.url)("zod") as object);
      this.#exports = Object.assign(z, { z });
    }
    return this.#exports;
  }

  call(fn: Function, self: unknown, args: unknown[], node: ts.Node): unknown {
    const { machine } = this;
    const callee = calleeOf(node);
    const name = (isAccess(callee) && accessKey(callee)) || fn.name;
    machine.spend(node, 200);
    if (name.endsWith("Async") || name === "spa") throw refuse("unsupported", node, "waits, which a build does not");
    let lack = [...machine.heap.reachable([self, ...args])].map((each) => this.#partial.get(each)).find(Boolean);
    try {
      if (lack && PARSING.test(name)) throw new Stop(lack, node, "This call");
      args.forEach((arg, index) => inspect(arg, "data", machine, argumentOf(node, index), "This schema"));
      if (DEFAULTS.has(name) && typeof args[0] === "function") this.#tryDefault(args[0], node);
      let doubt: Unknown | undefined;
      const result: unknown = machine.watch(
        () => Reflect.apply(fn, self, args),
        (first) => (doubt = first),
      );
      if (doubt) throw new Stop(doubt, node, "This schema");
      return this.#own(result, lack);
    } catch (error) {
      if (!(error instanceof Stop) || isFatal(error)) throw error;
      lack = error.unknown;
      // The manifest shows a default or a bound, though not a function.
      if (lack.cause.package && !RUNS_CODE.test(name)) this.wanted.add(lack.cause.package);
      if (isSchema(self) && DEFAULTS.has(name)) return this.#own(self.optional(), lack);
      // A param stays secret even if the rest of its metadata is unknown.
      if (isSchema(self) && name === "meta" && maySaySecret(args[0]))
        return this.#own(self.meta({ secret: true }), lack);
      if (isSchema(self) && CHECKS.test(name)) return this.#own(self.check(), lack);
      if (name === "custom" || name === "instanceof") return this.#own(Reflect.get(this.exports(), "custom")(), lack);
      if (name === "preprocess" && isSchema(args[1])) return this.#own(args[1].check(), lack);
      machine.doubt(lack);
      return lack.with(args);
    }
  }

  /** Throws a `Stop` unless a computed default is always the same. zod computes it when it writes the JSON Schema. */
  #tryDefault(compute: Function, node: ts.Node): void {
    const { machine } = this;
    const varies = unknownAt("changed", node, "computes a default each time it parses");
    // The real schema calls it whenever it parses, so what it changes is unknown.
    const code = machine.heap.code.get(compute);
    if (code) skipCall(code, undefined, [], varies);
    try {
      inspect(
        machine.within(true, () => callValue(compute, undefined, [], machine, node)),
        "copy",
        machine,
        node,
        "This default",
      );
    } catch (error) {
      throw error instanceof Thrown ? new Stop(varies, node, "This default") : error;
    }
  }

  #own(value: unknown, lack: Unknown | undefined): unknown {
    if (isZodObject(value)) {
      this.machine.heap.library.set(value, "zod");
      if (lack) this.#partial.set(value, lack);
    }
    return value;
  }

  #expose(namespace: object): Record<string, unknown> {
    const hidden = unknownAt("unsupported", undefined, "is a part of zod that a build does not run");
    hidden.cause.inert = true;
    const exposed: Record<string, unknown> = {};
    this.machine.heap.library.set(exposed, "zod");
    for (const [name, value] of Object.entries(namespace)) {
      if (HIDDEN.test(name)) exposed[name] = hidden;
      else
        exposed[name] =
          isObject(value) && typeof value !== "function" && !(value instanceof RegExp) ? this.#expose(value) : value;
      if (typeof exposed[name] === "function") this.machine.heap.library.set(value as object, "zod");
    }
    return exposed;
  }
}

function maySaySecret(metadata: unknown): boolean {
  if (!isObject(metadata) || metadata instanceof Unknown) return false;
  return Boolean(Reflect.get(metadata, "secret")) || Reflect.get(metadata, "format") === "password";
}

function isZodObject(value: unknown): value is object {
  return isObject(value) && !(value instanceof Unknown) && Object.hasOwn(value, "_zod");
}

function isSchema(value: unknown): value is { optional(): object; check(): object; meta(data: object): object } {
  return isZodObject(value) && "optional" in value;
}
