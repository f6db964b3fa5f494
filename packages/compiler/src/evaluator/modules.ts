/** Loads modules as JavaScript does: each once, after its imports, with live bindings. */
import path from "node:path";
import { ts } from "ts-morph";
import { offsetsOf, YAML_FILE } from "../yaml.js";
import { skip } from "./effects/skip.js";
import { linksOf, type Imported, type Links } from "./links.js";
import { asStop, type Machine } from "./machine.js";
import { getMember } from "./members.js";
import { providerOf } from "./provided/providers.js";
import { Scope, UNINITIALIZED, type Binding } from "./scope.js";
import type { Sources } from "./sources.js";
import { executeAll, hoist } from "./statements.js";
import { fault, Stop, Unknown, unknownAt } from "./unknown.js";

/** A source file of the project or of a task library. */
export interface Module {
  file: string;
  source: ts.SourceFile;
  links: Links;
  scope: Scope;
  /** CommonJS's `module`, for a file that has no `import` or `export`. */
  commonjs: { exports: unknown } | undefined;
  hasRun: boolean;
}

/** What an import leads to: a source file, or the ready value of a package or a JSON file. */
type Target = Module | { value: unknown };

export interface ModuleHost {
  /** The value of a package that is not read from source. */
  packageValue(specifier: string): unknown;
  /** The globals whose values depend on the project or on the file. */
  globalsOf(file: string): Record<string, unknown>;
  /** The value of an imported YAML file. */
  yamlValue(file: string, text: string): unknown;
  onSyntaxError(source: ts.SourceFile, start: number, length: number, message: string): void;
  onMissing(specifier: ts.Node): void;
}

export class Modules {
  /** The source files, in the order in which they finished. */
  readonly loaded: Module[] = [];
  /** By file. */
  readonly #opened = new Map<string, Target>();
  /** By importer and specifier. */
  readonly #targets = new Map<string, Target>();
  readonly #started = new Set<Module>();
  readonly #namespaces = new WeakMap<Module, object>();

  constructor(
    private readonly machine: Machine,
    private sources: Sources,
    private readonly host: ModuleHost,
  ) {}

  /** Forgets all modules but the `kept` ones, which take their places in `loaded` again without running. */
  restart(sources: Sources, kept: ReadonlySet<string>): void {
    this.sources = sources;
    this.loaded.length = 0;
    this.#targets.clear();
    this.#started.clear();
    for (const file of this.#opened.keys()) if (!kept.has(file)) this.#opened.delete(file);
  }

  /** Runs a file. Gives nothing if it does not parse. */
  load(file: string): Module | undefined {
    const target = this.#open(path.normalize(file));
    this.#run(target);
    return "value" in target ? undefined : target;
  }

  /** What `require(specifier)` gives at `node`. */
  require(specifier: string, node: ts.Node): unknown {
    if (isInTry(node) && this.#isMissing(specifier, node)) {
      this.machine.heap.ledger.spend(node);
      throw fault(Object.assign(new Error(), { code: "MODULE_NOT_FOUND" }), node, "names a file that does not exist");
    }
    const target = this.#resolve(specifier, node);
    // A package that is not read may be missing, or may throw while it loads.
    if ("value" in target && target.value instanceof Unknown) this.machine.doubts++;
    // Only running this code again would load that file again.
    if (this.#fileOf(specifier, node)) this.machine.heap.ledger.spend(node);
    this.#run(target);
    return this.#bindingOf(target, "=", node)?.value;
  }

  /** A module's exports, by name. */
  exportsOf(module: Module): Map<string, Binding> {
    const names = new Set<string>();
    const seen = new Set<Target>([module]);
    for (const each of seen) {
      if ("value" in each || each.commonjs || each.links.exports.has("=")) {
        const value = this.#bindingOf(each, "=", module.source)?.value;
        if (!(value instanceof Unknown)) for (const name of Object.keys(value ?? {})) names.add(name);
        continue;
      }
      for (const name of each.links.exports.keys()) if (each === module || name !== "default") names.add(name);
      for (const star of each.links.stars) seen.add(this.#resolve(star.text, star));
    }
    const bindings = [...names].map((name) => [name, this.#bindingOf(module, name, module.source)] as const);
    return new Map(bindings.filter((entry): entry is [string, Binding] => entry[1] !== undefined));
  }

  #resolve(specifier: string, node: ts.Node): Target {
    const importer = node.getSourceFile().fileName;
    const key = `${importer}\0${specifier}`;
    let target = this.#targets.get(key);
    if (target) return target;
    const file = this.#fileOf(specifier, node);
    if (file) target = this.#open(file);
    else if (this.#isMissing(specifier, node)) {
      this.machine.heap.ledger.spend(node);
      this.host.onMissing(node);
      target = { value: unknownAt("reported", node, "failed") };
    } else target = { value: this.host.packageValue(specifier) };
    this.#targets.set(key, target);
    return target;
  }

  #isMissing(specifier: string, node: ts.Node): boolean {
    const isRelative = /^\.\.?($|\/)/.test(specifier);
    return (
      isRelative && !this.#fileOf(specifier, node) && !this.sources.exists(specifier, node.getSourceFile().fileName)
    );
  }

  #fileOf(specifier: string, node: ts.Node): string | undefined {
    const isOwn = specifier.startsWith("node:") || providerOf(specifier) !== undefined;
    return isOwn ? undefined : this.sources.resolve(specifier, node.getSourceFile().fileName);
  }

  #open(file: string): Target {
    const text = this.sources.text(file);
    if (!this.#opened.has(file) && YAML_FILE.test(file)) this.#opened.set(file, this.#openYaml(file, text));
    if (!this.#opened.has(file))
      this.#opened.set(file, file.endsWith(".json") ? this.#openJson(file, text) : this.#openSource(file));
    return this.#opened.get(file)!;
  }

  #openYaml(file: string, text: string): Target {
    // A later extraction parses it again, to lead its diagnostics here.
    this.machine.heap.ledger.spent.add(file);
    try {
      const value = this.host.yamlValue(file, text);
      this.machine.heap.settle(file, Object(value) as object, false);
      return { value };
    } catch (error) {
      const [source, [start, end] = [0, 0]] = [ts.parseJsonText(file, text), offsetsOf(error)];
      this.host.onSyntaxError(source, Math.min(start, text.length), end - start, `${(error as Error).message}.`);
      return { value: unknownAt("reported", source, "failed") };
    }
  }

  #openJson(file: string, text: string): Target {
    try {
      const value: unknown = JSON.parse(text);
      this.machine.heap.settle(file, Object(value) as object, false);
      return { value };
    } catch (error) {
      const source = ts.parseJsonText(file, text);
      const { message } = error as SyntaxError;
      this.host.onSyntaxError(source, Number(/position (\d+)/.exec(message)?.[1] ?? 0), 1, message);
      return { value: unknownAt("reported", source, "failed") };
    }
  }

  #openSource(file: string): Target {
    const { source, syntaxErrors } = this.sources.parse(file);
    const [error] = syntaxErrors;
    if (error) {
      // The errors after the first are mostly its echoes.
      this.host.onSyntaxError(
        source,
        error.start,
        error.length,
        ts.flattenDiagnosticMessageText(error.messageText, " "),
      );
      return { value: unknownAt("reported", source, "failed") };
    }
    const scope = new Scope(this.machine);
    const commonjs = ts.isExternalModule(source) ? undefined : { exports: {} };
    hoist(source, scope, true);
    const implicit = {
      this: commonjs?.exports,
      ...this.host.globalsOf(file),
      require: (specifier: unknown) => this.require(String(specifier), this.machine.calls.at(-1)!),
      ...(commonjs && { module: commonjs, exports: commonjs.exports }),
    };
    for (const [name, value] of Object.entries(implicit))
      if (!scope.bindings.has(name)) scope.declare(name, value, true);
    return { file, source, links: linksOf(source), scope, commonjs, hasRun: false };
  }

  #run(module: Target): void {
    if ("value" in module) return;
    if (this.#started.has(module)) {
      // What the modules of a cycle see of each other depends on which was loaded first.
      if (!module.hasRun) this.machine.heap.ledger.spend(module.source);
      return;
    }
    this.#started.add(module);
    if (module.hasRun) this.#runImports(module);
    else this.#evaluate(module);
    this.loaded.push(module);
  }

  #runImports({ links }: Module): void {
    for (const request of links.requests) {
      const target = this.#resolve(request.text, request);
      const isBare = ts.isImportDeclaration(request.parent) && !request.parent.importClause;
      if (isBare && "value" in target) this.machine.mayHavePolyfills = true;
      this.#run(target);
    }
  }

  #evaluate(module: Module): void {
    const { source, links, scope } = module;
    const { heap, failures } = this.machine;
    const { length: failed } = failures;
    this.machine.at = source;
    const link = (): void => {
      for (const [local, imported] of links.imports) scope.bindings.set(local, this.#import(imported));
    };
    // Linked first for the sake of cycles, in which another module may call this one's functions before it has run.
    link();
    this.#runImports(module);
    link();
    const ended = this.machine.within(true, () => source.statements.every((each) => this.#execute(each, scope)));
    for (const [name, binding] of ended ? [] : scope.bindings) {
      if (binding.value === UNINITIALIZED && !links.imports.has(name))
        binding.value = unknownAt("reported", source, "failed");
    }
    heap.settle(module.file, scope, true, new Set(links.imports.keys()));
    if (failures.length > failed) heap.ledger.spend(source);
    module.hasRun = true;
  }

  /** Runs a top-level statement on a budget of its own. Gives whether the module goes on. */
  #execute(statement: ts.Statement, scope: Scope): boolean {
    const { machine } = this;
    try {
      machine.budgeted(() => executeAll([statement], scope));
    } catch (error) {
      const stop = asStop(error, statement);
      if (!(stop instanceof Stop)) {
        machine.fail(stop);
        return false;
      }
      // A table that only tasks use may cost what it likes: it is unknown, and an error only if wiring needs it.
      skip([statement], scope, stop.unknown.with([]));
    }
    return true;
  }

  #import({ from, name }: Imported): Binding {
    const missing = unknownAt(
      "error",
      undefined,
      `is not exported by "${from.text}"`,
      "Import a name that the module has.",
    );
    return this.#bindingOf(this.#resolve(from.text, from), name, from) ?? { value: missing, constant: true };
  }

  #bindingOf(target: Target, name: string, node: ts.Node, seen = new Set<string>()): Binding | undefined {
    if ("value" in target) return this.#partOf(target.value, name, node);
    const { links, scope, commonjs, file } = target;
    if (commonjs || links.exports.has("=")) {
      return this.#partOf(
        commonjs
          ? getMember(this.machine.heap.see(commonjs, node), "exports", this.machine, node)
          : scope.lookup("default")!.value,
        name,
        node,
      );
    }
    if (name === "*" || name === "=") return { value: this.#namespace(target), constant: true };
    if (seen.has(`${file}\0${name}`)) return undefined;
    seen.add(`${file}\0${name}`);
    const follow = (to: Imported): Binding | undefined =>
      this.#bindingOf(this.#resolve(to.from.text, to.from), to.name, node, seen);
    const exported = links.exports.get(name);
    if (exported !== undefined) {
      const imported = typeof exported === "string" ? links.imports.get(exported) : exported;
      return imported ? follow(imported) : scope.bindings.get(exported as string);
    }
    // A package that is not read might have any name, so it comes last.
    const found = name === "default" ? [] : links.stars.flatMap((from) => follow({ from, name }) ?? []);
    return found.find(({ value }) => !(value instanceof Unknown)) ?? found[0];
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

  #namespace(module: Module): object {
    if (this.#namespaces.has(module)) return this.#namespaces.get(module)!;
    const namespace = Object.create(null) as object;
    this.#namespaces.set(module, namespace);
    this.machine.heap.namespaces.add(namespace);
    for (const [name, binding] of [...this.exportsOf(module)].sort(([a], [b]) => (a < b ? -1 : 1))) {
      const early = unknownAt("error", undefined, "is used before it is initialised");
      Object.defineProperty(namespace, name, {
        enumerable: true,
        get: () => (binding.value === UNINITIALIZED ? early : binding.value),
      });
    }
    return Object.preventExtensions(namespace);
  }
}

/** Whether a `try` stands around it in the same function. Only then does the bundler let a `require` fail. */
function isInTry(node: ts.Node): boolean {
  const isTried = (each: ts.Node): boolean =>
    ts.isTryStatement(each.parent ?? each) && (each.parent as ts.TryStatement).tryBlock === each;
  return ts.findAncestor(node, (each) => (ts.isFunctionLike(each) ? "quit" : isTried(each))) !== undefined;
}
