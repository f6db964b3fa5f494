/** One evaluation of a project's modules: the interpreter, joined to the packages that it can use. */
import path from "node:path";
import type { BuiltDag } from "@taskflow/sdk/graph/build-dag";
import { ts } from "ts-morph";
import { EXTRACTION } from "../diagnostics/catalogue.js";
import { diagnose, type Diagnostic } from "../diagnostics/diagnostic.js";
import { spanIn, spanOf } from "../diagnostics/span.js";
import { pathModule } from "./builtins.js";
import type { Ledger } from "./ledger.js";
import { Machine } from "./machine.js";
import { Modules } from "./modules.js";
import { runTimeOnly, Sdk } from "./sdk.js";
import type { Sources } from "./sources.js";
import { decoratorsOf, unwrap } from "./syntax.js";
import type { TaskSyntax } from "./types.js";
import { unknownAt } from "./unknown.js";
import { Zod } from "./zod.js";

const READ_NO_FILES =
  'Import a JSON file instead: import sources from "./sources.json" with { type: "json" }. Read any other file in a task, and map over the result with .expand().';

const POSIX_PATH = pathModule(path.posix);
const PATH = Object.assign(pathModule(path), { posix: POSIX_PATH });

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
  readonly #zod: Zod;

  constructor(
    readonly root: string,
    sources: Sources,
    ledger: Ledger,
  ) {
    const {
      experimentalDecorators = false,
      useDefineForClassFields,
      target = ts.ScriptTarget.ESNext,
    } = sources.options;
    this.machine = new Machine(
      {
        legacyDecorators: experimentalDecorators,
        defineFields: useDefineForClassFields ?? target >= ts.ScriptTarget.ES2022,
        callLibrary: (fn, ...call) =>
          (this.machine.heap.library.get(fn) === "zod" ? this.#zod : this.sdk).call(fn, ...call),
        require: (specifier, node) => this.modules.require(specifier, node),
      },
      ledger,
    );
    this.sdk = new Sdk(this.machine);
    this.#zod = new Zod(this.machine);
    this.modules = new Modules(this.machine, sources, {
      packageValue: (specifier) => this.#packageValue(specifier),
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
  restart(sources: Sources, ledger: Ledger): this {
    this.diagnostics.length = 0;
    this.machine.failures.length = 0;
    this.machine.heap.restart(ledger);
    this.modules.restart(sources, ledger.kept);
    this.sdk.restart();
    return this;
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
    const name = specifier.replace(/^node:/, "");
    if (name === "taskflow-ts") return this.sdk.exports;
    if (name.startsWith("taskflow-ts/")) return runTimeOnly();
    if (name === "zod" || name === "zod/v4") return this.#zod.exports();
    if (name === "path" || name === "path/posix") return name === "path" ? PATH : POSIX_PATH;
    if (name === "process" || name === "os") return unknownAt("environment", undefined, "comes from the environment");
    if (name === "crypto")
      return unknownAt("random", undefined, `comes from "${specifier}", which a build does not run`);
    const fix = name === "fs" || name === "fs/promises" ? READ_NO_FILES : undefined;
    return unknownAt("external", undefined, `comes from "${specifier}", which a build does not run`, fix);
  }
}
