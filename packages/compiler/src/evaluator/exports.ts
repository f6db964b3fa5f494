/** Finds the variable behind each name that a module exports, through re-exports and across ESM and CommonJS. */
import path from "node:path";
import type { ts } from "ts-morph";
import type { Imported } from "./links.js";
import type { Machine } from "./machine.js";
import { getMember } from "./members.js";
import type { Module, Target } from "./modules.js";
import { importsAsNode } from "./packages/files.js";
import { UNINITIALIZED, type Binding } from "./scope.js";
import { isObject, Unknown, unknownAt } from "./unknown.js";
import { tooEarly } from "./variables.js";

export interface Loader {
  resolve(specifier: string, node: ts.Node): Target;
  run(target: Target): void;
}

export class Exports {
  readonly #namespaces = new WeakMap<Target, object>();

  constructor(
    private readonly machine: Machine,
    private readonly loader: Loader,
  ) {}

  /** A module's exports, by name. */
  all(module: Module): Map<string, Binding> {
    const bindings = this.#namesOf(module).names.map((name) => [name, this.find(module, name, module.source)] as const);
    return new Map(bindings.filter((entry): entry is [string, Binding] => entry[1] !== undefined));
  }

  /** What an import binds. */
  imported({ from, name }: Imported): Binding {
    const missing = unknownAt(
      "error",
      undefined,
      `is not exported by "${from.text}"`,
      "Import a name that the module has.",
    );
    return this.find(this.loader.resolve(from.text, from), name, from) ?? { value: missing, constant: true };
  }

  /** One export. `*` is the namespace, and `=` what `require` gives. */
  find(target: Target, name: string, node: ts.Node, seen = new Set<string>()): Binding | undefined {
    if ("value" in target) {
      const part = this.#partOf(target.value, name, node);
      if (name !== "*" || !target.isData || part!.value instanceof Unknown) return part;
      return { value: this.#dataNamespace(target, node), constant: true };
    }
    const { links, scope, commonjs, file } = target;
    if (commonjs || links.exports.has("=")) {
      if (isLazy(target)) this.loader.run(target);
      const whole = commonjs
        ? getMember(this.machine.heap.see(commonjs, node), "exports", this.machine, node)
        : scope.lookup("default")!.value;
      if (name === "default" && importsAsNode(node.getSourceFile().fileName)) return this.#partOf(whole, "=", node);
      if (name === "*" && target.hasRun && !(whole instanceof Unknown))
        return { value: this.#namespace(target, node), constant: true };
      return this.#partOf(whole, name, node);
    }
    if (name === "*" || name === "=") return { value: this.#namespace(target, node), constant: true };
    if (seen.has(`${file}\0${name}`)) return undefined;
    seen.add(`${file}\0${name}`);
    const follow = (to: Imported): Binding | undefined =>
      this.find(this.loader.resolve(to.from.text, to.from), to.name, node, seen);
    const exported = links.exports.get(name);
    if (exported !== undefined) {
      const imported = typeof exported === "string" ? links.imports.get(exported) : exported;
      if (!imported && isLazy(target)) this.loader.run(target);
      return imported ? follow(imported) : scope.bindings.get(exported as string);
    }
    // A package's barrel may list hundreds of files, and the one that is named after an export is likely to have it.
    const isNamesake = ({ text }: ts.StringLiteralLike): number => Number(path.parse(text).name === name);
    let unknown: Binding | undefined;
    for (const from of name === "default" ? [] : links.stars.toSorted((a, b) => isNamesake(b) - isNamesake(a))) {
      const found = follow({ from, name });
      // A package that is not read might have any name, so it comes last.
      if (found && !(found.value instanceof Unknown)) return found;
      unknown ??= found;
    }
    return unknown;
  }

  /** An export of a module that is one value. */
  #partOf(value: unknown, name: string, node: ts.Node): Binding | undefined {
    const whole = value instanceof Unknown || value === UNINITIALIZED ? value : this.machine.heap.see(value, node);
    if (whole instanceof Unknown && !["*", "=", "default"].includes(name))
      return { value: whole.part(name), constant: true };
    if (whole instanceof Unknown || whole === UNINITIALIZED || name === "*" || name === "=")
      return { value: whole, constant: true };
    const object = Object(whole) as Record<string, unknown>;
    if (name === "default" && !object.__esModule) return { value: whole, constant: true };
    return Object.hasOwn(object, name) ? { value: this.#member(object, name, node), constant: true } : undefined;
  }

  #member(object: object, name: string, node: ts.Node): unknown {
    const { value, get } = Object.getOwnPropertyDescriptor(object, name)!;
    // A plain value is read as it is, so that an unknown one is shown where it is used.
    return get ? getMember(object, name, this.machine, node) : value;
  }

  #namespace(module: Module, importer: ts.Node): object {
    if (this.#namespaces.has(module)) return this.#namespaces.get(module)!;
    const { heap } = this.machine;
    const namespace = Object.create(null) as object;
    this.#namespaces.set(module, namespace);
    heap.namespaces.add(namespace);
    if (module.owner) heap.packages.owners.set(namespace, module.owner.name);
    const isWhole = module.commonjs !== undefined || module.links.exports.has("=");
    const find = (name: string): Binding | undefined => this.find(module, name, importer);
    const listed = this.#namesOf(module);
    if (listed.unread) heap.additions.add(namespace, undefined, heap.see(listed.unread, importer) as Unknown);
    // Finding an export of a package runs its module, so that waits until the export is read.
    const names = new Set([
      ...listed.names.filter((name) => name !== "__esModule" && (module.owner ?? find(name))),
      ...(isWhole ? ["default"] : []),
    ]);
    for (const name of [...names].sort()) {
      let binding = module.owner || isWhole ? undefined : find(name);
      Object.defineProperty(namespace, name, {
        enumerable: true,
        get() {
          const value = (isWhole ? find(name) : (binding ??= find(name)))?.value;
          return value === UNINITIALIZED ? tooEarly(undefined) : value;
        },
      });
    }
    return Object.preventExtensions(namespace);
  }

  /** The namespace of a JSON or YAML file: all of it as `default`, and the keys of an object beside that. */
  #dataNamespace(target: { value: unknown }, importer: ts.Node): object {
    if (this.#namespaces.has(target)) return this.#namespaces.get(target)!;
    const namespace = Object.create(null) as object;
    this.#namespaces.set(target, namespace);
    this.machine.heap.namespaces.add(namespace);
    const keys = isObject(target.value) && !Array.isArray(target.value) ? Object.keys(target.value) : [];
    for (const name of [...new Set([...keys, "default"])].sort()) {
      const get = (): unknown => this.#partOf(target.value, name, importer)?.value;
      Object.defineProperty(namespace, name, { enumerable: true, get });
    }
    return Object.preventExtensions(namespace);
  }

  /** The names of a module's exports. `unread` is a module that it exports all of, but whose names are not known. */
  #namesOf(module: Module): { names: string[]; unread: Unknown | undefined } {
    let unread: Unknown | undefined;
    const names = new Set<string>();
    const seen = new Set<Target>([module]);
    for (const each of seen) {
      if ("value" in each || each.commonjs || each.links.exports.has("=")) {
        const value = this.find(each, "=", module.source)?.value;
        if (value instanceof Unknown) unread ??= value;
        else for (const name of Object.keys(value ?? {})) names.add(name);
        continue;
      }
      for (const name of each.links.exports.keys()) if (each === module || name !== "default") names.add(name);
      for (const star of each.links.stars) seen.add(this.loader.resolve(star.text, star));
    }
    return { names: [...names], unread };
  }
}

/** Whether it runs only once one of its own exports is used. */
export function isLazy(target: Target): boolean {
  return "owner" in target && target.owner?.isLazy === true;
}
