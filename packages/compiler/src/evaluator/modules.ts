/** Loads modules as JavaScript does: each once, after its imports, with live bindings. */
import path from "node:path";
import { ts } from "ts-morph";
import { offsetsOf, YAML_FILE } from "../yaml.js";
import { skip } from "./effects/skip.js";
import { Exports, isLazy } from "./exports.js";
import { isCommonJs, linksOf, verbatimLinksOf, type Links } from "./links.js";
import { asStop, type Machine } from "./machine.js";
import { packageOf, type Package } from "./packages/code.js";
import { MOST_PACKAGE_TEXT } from "./packages/files.js";
import { notRun } from "./provided/provide.js";
import { providerOf } from "./provided/providers.js";
import { Scope, UNINITIALIZED } from "./scope.js";
import type { Sources } from "./sources.js";
import { executeAll, hoist } from "./statements.js";
import { fault, Stop, Unknown, unknownAt } from "./unknown.js";

/** A source file of the project or of a task library, or a built file of a package. */
export interface Module {
  file: string;
  source: ts.SourceFile;
  links: Links;
  scope: Scope;
  /** CommonJS's `module`, for a file that is no ES module. */
  commonjs: { exports: unknown } | undefined;
  owner: Package | undefined;
  hasRun: boolean;
}

/** What an import leads to: a source file, or the ready value of a package or, with `isData`, a JSON or YAML file. */
export type Target = Module | { value: unknown; isData?: true };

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
  /** The source files, without those of packages, in the order in which they finished. */
  readonly loaded: Module[] = [];
  readonly exports: Exports;
  /** By file. */
  readonly #opened = new Map<string, Target>();
  /** By file. A restart keeps them all. */
  readonly #ofPackages = new Map<string, Target>();
  /** By importer and specifier. */
  readonly #targets = new Map<string, Target>();
  /** The names of the interpreted packages that each file imports. */
  readonly #usedPackages = new Map<ts.SourceFile, Set<string>>();
  readonly #started = new Set<Module>();

  constructor(
    private readonly machine: Machine,
    private sources: Sources,
    private readonly host: ModuleHost,
  ) {
    this.exports = new Exports(machine, {
      resolve: (specifier, node) => this.#resolve(specifier, node),
      run: (target) => this.#run(target),
    });
  }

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
    if ("value" in target && target.value instanceof Unknown)
      this.machine.doubt(this.machine.heap.see(target.value, node) as Unknown);
    // Only running this code again would load that file again.
    if (!packageOf(node) && this.#fileOf(specifier, node)) this.machine.heap.ledger.spend(node);
    this.#run(target);
    return this.exports.find(target, "=", node)?.value;
  }

  /** A `require` function. It resolves names from the file that calls it. */
  createRequire(): (specifier: unknown) => unknown {
    const require = (specifier: unknown): unknown => this.require(String(specifier), this.machine.calls.at(-1)!);
    for (const key of ["resolve", "main", "cache", "extensions"]) Reflect.set(require, key, dependsOnLoading());
    return require;
  }

  /** The packages that a module has set up, although a module which does not import that one uses them too. */
  sharedPackages(): string[] {
    const importsOf = ({ links }: Module): Module[] =>
      links.requests.map((request) => this.#resolve(request.text, request)).filter((target) => "file" in target);
    const reaches = (start: Module, file: string): boolean => {
      const found = new Set([start]);
      for (const module of found) for (const next of module.owner ? [] : importsOf(module)) found.add(next);
      return [...found].some((module) => module.file === file);
    };
    return [...this.machine.heap.packages.configurers].flatMap(([name, files]) => {
      const users = this.loaded.filter((module) => this.#usedPackages.get(module.source)?.has(name));
      return users.every((user) => [...files].every((file) => reaches(user, file))) ? [] : [name];
    });
  }

  #resolve(specifier: string, node: ts.Node): Target {
    const importer = node.getSourceFile().fileName;
    const key = `${importer}\0${specifier}\0${isRequire(node)}`;
    let target = this.#targets.get(key);
    if (target) return target;
    const file = this.#fileOf(specifier, node);
    if (file) target = this.#open(file);
    else if (this.#isMissing(specifier, node)) {
      this.machine.heap.ledger.spend(node);
      this.host.onMissing(node);
      target = { value: unknownAt("reported", node, "failed") };
    } else target = this.#openPackage(specifier, node) ?? { value: this.host.packageValue(specifier) };
    this.#targets.set(key, target);
    return target;
  }

  #isMissing(specifier: string, node: ts.Node): boolean {
    const isRelative = /^\.\.?($|\/)/.test(specifier) && !packageOf(node);
    return (
      isRelative && !this.#fileOf(specifier, node) && !this.sources.exists(specifier, node.getSourceFile().fileName)
    );
  }

  #fileOf(specifier: string, node: ts.Node): string | undefined {
    const isOwn = specifier.startsWith("node:") || providerOf(specifier) !== undefined;
    if (isOwn || packageOf(node)) return undefined;
    return this.sources.resolve({ specifier, importer: node.getSourceFile().fileName, isRequire: isRequire(node) });
  }

  /** The module of a wanted package that an import names. */
  #openPackage(specifier: string, node: ts.Node): Target | undefined {
    const { packages } = this.sources;
    const importer = node.getSourceFile();
    const file = providerOf(specifier) ? undefined : packages.resolve(specifier, importer.fileName, isRequire(node));
    if (!file) return undefined;
    const { name } = packages.ownerOf(file);
    this.#usedPackages.set(importer, (this.#usedPackages.get(importer) ?? new Set<string>()).add(name));
    if (this.#ofPackages.has(file)) return this.#ofPackages.get(file);
    const source = file.endsWith(".json") ? undefined : packages.parse(file);
    const unread = `comes from a file of "${name}" that does not parse, or that passes the limit of ${MOST_PACKAGE_TEXT / 1e6} MB`;
    const target = source
      ? this.#createModule(file, source)
      : file.endsWith(".json")
        ? { value: JSON.parse(packages.text(file)) as unknown }
        : { value: unknownAt("external", undefined, unread) };
    if ("value" in target) this.machine.heap.settle(file, Object(target.value) as object, false, undefined, name);
    return this.#ofPackages.set(file, target).get(file);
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
      return { value, isData: true };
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
      return { value, isData: true };
    } catch (error) {
      const source = ts.parseJsonText(file, text);
      const { message } = error as SyntaxError;
      this.host.onSyntaxError(source, Number(/position (\d+)/.exec(message)?.[1] ?? 0), 1, message);
      return { value: unknownAt("reported", source, "failed") };
    }
  }

  #openSource(file: string): Target {
    if (/\.[cm]?js$/.test(file) && isMinified(this.sources.text(file)))
      return { value: notRun(path.basename(file), "Import its source instead.") };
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
    return this.#createModule(file, source);
  }

  #createModule(file: string, source: ts.SourceFile): Module {
    const owner = packageOf(source);
    const scope = new Scope(this.machine);
    const require = this.createRequire();
    const commonjs = isCommonJs(source) ? { exports: {}, require } : undefined;
    const loading = dependsOnLoading();
    for (const key of commonjs ? ["id", "path", "paths", "filename", "parent", "children", "loaded"] : [])
      Reflect.set(commonjs!, key, loading);

    hoist(source, scope, true);
    const implicit = {
      this: commonjs?.exports,
      ...this.host.globalsOf(file),
      ...(owner?.isInstalled && { __filename: loading, __dirname: loading, "%meta": loading }),
      ...((commonjs || !owner?.isInstalled) && { require }),
      ...(commonjs && { module: commonjs, exports: commonjs.exports }),
    };
    for (const [name, value] of Object.entries(implicit))
      if (!scope.bindings.has(name)) scope.declare(name, value, name !== "exports" && name !== "module");
    const isVerbatim =
      owner !== undefined || /\.[cm]?jsx?$/.test(file) || this.sources.optionsOf(file).verbatimModuleSyntax === true;
    return {
      file,
      source,
      links: (isVerbatim ? verbatimLinksOf : linksOf)(source),
      scope,
      commonjs,
      owner,
      hasRun: false,
    };
  }

  #run(module: Target): void {
    if ("value" in module || (module.owner && module.hasRun)) return;
    if (this.#started.has(module)) {
      // What the modules of a cycle see of each other depends on which was loaded first.
      if (!module.hasRun) this.machine.heap.ledger.spend(module.source);
      return;
    }
    this.#started.add(module);
    if (module.hasRun) this.#runImports(module);
    else if (module.owner) return this.#evaluateApart(module);
    else this.#evaluate(module);
    this.loaded.push(module);
  }

  /** Runs a module of a package. That may be at any point of the project's code, which must not notice it. */
  #evaluateApart(module: Module): void {
    const { machine } = this;
    const { firstDoubt, isReading, checking, at } = machine;
    const { length: failed } = machine.failures;
    Object.assign(machine, { isReading: false, checking: undefined });
    try {
      this.#evaluate(module);
    } finally {
      Object.assign(machine, { firstDoubt, isReading, checking, at });
      machine.failures.length = failed;
    }
  }

  #runImports({ links }: Module): void {
    for (const request of links.requests) {
      const target = this.#resolve(request.text, request);
      const isBare = ts.isImportDeclaration(request.parent) && !request.parent.importClause;
      if (isBare && "value" in target) this.machine.mayHavePolyfills = true;
      if (isBare || !isLazy(target)) this.#run(target);
    }
  }

  #evaluate(module: Module): void {
    const { source, links, scope } = module;
    const { heap, failures } = this.machine;
    const { length: failed } = failures;
    this.machine.at = source;
    const link = (): void => {
      for (const [local, imported] of links.imports) scope.bindings.set(local, this.exports.imported(imported));
    };
    // Linked first for the sake of cycles, in which another module may call this one's functions before it has run.
    link();
    this.#runImports(module);
    link();
    const { running } = heap.packages;
    running.push(module.owner ? undefined : module.file);
    let failing: ts.Statement | undefined;
    try {
      failing = this.machine.within(true, () => source.statements.find((each) => !this.#execute(each, scope)));
    } finally {
      running.pop();
    }
    if (failing) {
      const lost = module.owner
        ? unknownAt("external", failing, "throws when a build runs it")
        : unknownAt("reported", source, "failed");
      for (const [name, binding] of scope.bindings)
        if ((module.owner || binding.value === UNINITIALIZED) && !links.imports.has(name)) binding.value = lost;
      if (module.owner && module.commonjs) module.commonjs.exports = lost;
    }
    heap.settle(module.file, scope, true, new Set(links.imports.keys()), module.owner?.name);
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
}

/** What Node's `require` and `module` have besides, such as `require.resolve` and `module.parent`. */
function dependsOnLoading(): Unknown {
  return unknownAt("environment", undefined, "depends on how the code is loaded");
}

/** Whether a call, or the specifier of a declaration, loads as `require` does and not as `import`. */
function isRequire(node: ts.Node): boolean {
  return ts.isCallExpression(node)
    ? node.expression.kind !== ts.SyntaxKind.ImportKeyword
    : ts.isExternalModuleReference(node.parent);
}

/** Whether a `try` stands around it in the same function. Only then does the bundler let a `require` fail. */
function isInTry(node: ts.Node): boolean {
  const isTried = (each: ts.Node): boolean =>
    ts.isTryStatement(each.parent ?? each) && (each.parent as ts.TryStatement).tryBlock === each;
  return ts.findAncestor(node, (each) => (ts.isFunctionLike(each) ? "quit" : isTried(each))) !== undefined;
}

/** Whether code is large and minified, as the runtime of a generated Prisma client is. Following it takes seconds. */
function isMinified(text: string): boolean {
  return text.length > 100_000 && text.length / text.split("\n").length > 1000;
}
