/** One evaluation of a project's modules: the interpreter, joined to the packages that it can use. */
import { isBuiltin } from "node:module";
import type { BuiltDag } from "@taskflow/sdk/graph/build-dag";
import { ts } from "ts-morph";
import { EXTRACTION } from "../diagnostics/catalogue.js";
import { diagnose, type Diagnostic } from "../diagnostics/diagnostic.js";
import { spanIn, spanOf } from "../diagnostics/span.js";
import { packageNameOf } from "../project-files.js";
import { importYaml } from "../yaml.js";
import type { Ledger } from "./ledger.js";
import { Machine } from "./machine.js";
import { Modules } from "./modules.js";
import { placeVariables } from "./project/place.js";
import type { Project } from "./project/project.js";
import { declaredFor, provideProcess } from "./provided/process.js";
import { notRun, type Provider } from "./provided/provide.js";
import { providerOf } from "./provided/providers.js";
import { Sdk } from "./sdk.js";
import type { Sources } from "./sources.js";
import { decoratorsOf, unwrap } from "./syntax.js";
import type { TaskSyntax } from "./types.js";
import { Stop, Unknown, unknownAt } from "./unknown.js";
import { Zod } from "./zod.js";

/** A DAG's graph, joined to its syntax. */
export interface Wired extends BuiltDag {
  tasks: Map<string, TaskSyntax>;
}

export class Evaluation {
  readonly machine: Machine;
  readonly modules: Modules;
  readonly sdk: Sdk;
  /** Those that are not failures of the machine. */
  readonly diagnostics: Diagnostic[] = [];
  /** The DAGs whose wiring ran without a mistake. It need not run again while the class's module is kept. */
  readonly wired = new WeakMap<object, Wired>();
  readonly zod: Zod;
  readonly #provided = new Map<Provider, unknown>();

  constructor(
    readonly root: string,
    private sources: Sources,
    ledger: Ledger,
    public project: Project,
  ) {
    const optionsAt = (node: ts.Node): ts.CompilerOptions => this.sources.optionsOf(node.getSourceFile().fileName);
    this.machine = new Machine(
      {
        legacyDecorators: (node) => optionsAt(node).experimentalDecorators ?? false,
        defineFields(node) {
          if (node.flags & ts.NodeFlags.JavaScriptFile) return true;
          const { useDefineForClassFields, target = ts.ScriptTarget.ESNext } = optionsAt(node);
          return useDefineForClassFields ?? target >= ts.ScriptTarget.ES2022;
        },
        callLibrary: (fn, self, args, node) =>
          this.machine.heap.library.get(fn) === "zod"
            ? this.project.yamlSources.validate(args[0], () => this.zod.call(fn, self, declaredFor(self, args), node))
            : this.sdk.call(fn, self, args, node),
        require: (specifier, node) => this.modules.require(specifier, node),
      },
      ledger,
    );
    this.sdk = new Sdk(this.machine);
    this.zod = new Zod(this.machine);
    this.modules = new Modules(this.machine, sources, {
      packageValue: (specifier) => this.#packageValue(specifier),
      globalsOf: (file) => ({ process: provideProcess(this), ...placeVariables(root, this.sources.realPathOf(file)) }),
      yamlValue: (file, text) => this.project.yamlSources.parse({ file, text }, () => importYaml(text)),
      onSyntaxError: (source, start, length, message) => {
        this.machine.heap.ledger.spend(source);
        const span = spanIn(root, source, start, Math.min(start + length, source.text.length));
        this.diagnostics.push(diagnose(EXTRACTION.syntax, { message, span, fix: "Correct the syntax." }));
      },
      onMissing: (specifier) => {
        const message = `There is no file for ${specifier.getText()}.`;
        const fix = "Correct the path, which is relative to this file, or create the file.";
        this.diagnostics.push(diagnose(EXTRACTION.missingImport, { message, span: spanOf(root, specifier), fix }));
      },
    });
  }

  /** Begins again, with the modules that `ledger` keeps. */
  restart(sources: Sources, ledger: Ledger, project: Project): this {
    this.project = project;
    this.sources = sources;
    this.diagnostics.length = 0;
    this.machine.failures.length = 0;
    this.machine.heap.restart(ledger);
    this.modules.restart(sources, ledger.kept);
    this.sdk.restart();
    return this;
  }

  /** Has the packages interpreted whose values the graphs or schemas lack. Gives whether any of them is new. */
  wantPackages(): boolean {
    const { wanted } = this.sources.packages;
    const { size } = wanted;
    for (const name of this.zod.wanted) wanted.add(name);
    for (const { error } of this.machine.failures)
      if (error instanceof Stop && error.unknown.cause.package) wanted.add(error.unknown.cause.package);
    return wanted.size > size;
  }

  /** The declaration of an interpreted class. */
  classNode(value: object): ts.ClassLikeDeclaration | undefined {
    const node = this.machine.heap.code.get(value)?.node;
    return node && ts.isClassLike(node) ? node : undefined;
  }

  /** A class's `@dag(...)`, or else the decorator that stands for it. */
  dagDecorator(declaration: ts.ClassLikeDeclaration): ts.Decorator | undefined {
    const decorators = decoratorsOf(declaration);
    return decorators.find(({ expression }) => this.sdk.dagCalls.has(unwrap(expression))) ?? decorators[0];
  }

  #packageValue(specifier: string): unknown {
    const provider = providerOf(specifier);
    if (!provider) {
      const unknown = notRun(specifier);
      if (isBuiltin(specifier) || specifier.startsWith(".")) return unknown;
      const name = packageNameOf(specifier);
      const missing = `comes from "${specifier}", which is not installed or is not JavaScript`;
      if (this.sources.packages.wanted.has(name))
        return unknownAt("external", undefined, missing, `Install ${name}, or move this into a task.`);
      unknown.cause.package = name;
      return unknown;
    }
    const value = this.#provided.get(provider) ?? provider(this, specifier);
    // An unknown value gathers what code stores in it, so each import has its own.
    if (!(value instanceof Unknown)) this.#provided.set(provider, value);
    return value;
  }
}
