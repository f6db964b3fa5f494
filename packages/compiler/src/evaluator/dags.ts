/** Finds the DAGs that files export, and has the SDK's builder run their wiring. */
import { buildDag, type BuildHooks, type BuiltDag } from "@taskflow/sdk/graph/build-dag";
import { dagMetadata, methodMetadata, type TaskClass } from "@taskflow/sdk/metadata";
import { ts } from "ts-morph";
import { EXTRACTION } from "../diagnostics/catalogue.js";
import { diagnose } from "../diagnostics/diagnostic.js";
import { spanOf } from "../diagnostics/span.js";
import { ClassRefs } from "./class-refs.js";
import { skipTasks } from "./effects/skip.js";
import type { Evaluation } from "./evaluation.js";
import { asThrown, isFatal } from "./machine.js";
import type { Module } from "./modules.js";
import { isDag, isTask, methodsOf } from "./pipelines.js";
import { nameOf, Positions } from "./positions.js";
import { decoratorsOf, findOption, parametersOf, unwrap } from "./syntax.js";
import type { ExtractedDag, Extraction, TaskSyntax } from "./types.js";
import { isObject, Stop, Unknown } from "./unknown.js";

export class DagExtraction {
  readonly #positions: Positions;
  readonly #refs: ClassRefs;
  /** The `flow` methods that have run out of budget. A factory's other DAGs would only do the same, as slowly. */
  readonly #endless = new Set<ts.Node | undefined>();

  constructor(private readonly evaluation: Evaluation) {
    const { root, modules, machine } = evaluation;
    this.#positions = new Positions(root);
    this.#refs = new ClassRefs(modules, machine.heap, root);
  }

  run(files: Module[]): Pick<Extraction, "dags" | "modules"> {
    const { machine, sdk, modules } = this.evaluation;
    const found = new Map<TaskClass, Module>();
    for (const module of files)
      for (const Class of this.#exportedDags(module)) if (!found.has(Class)) found.set(Class, module);
    this.#warnOfUnexported(files, [...found.keys()]);
    this.#refuseDuplicates([...found.keys()]);
    const values = modules.loaded.flatMap(({ scope }) => [...scope.bindings.values()].map(({ value }) => value));
    const classes = [...machine.heap.reachable(values)].filter(
      (value): value is Function => this.#declarationOf(value) !== undefined,
    );
    skipTasks(
      classes.flatMap((Class) =>
        methodsOf(Class)
          .filter(isTask)
          .map((method) => ({ method, prototype: Class.prototype as object })),
      ),
      machine,
    );
    sdk.readOptions();
    const dags = [...found].flatMap(([Class, module]) => this.#extract(Class, module) ?? []);
    return { dags, modules: this.#refs.used };
  }

  /** The exported `@dag` classes, and those in exported arrays and plain objects. */
  #exportedDags(module: Module): TaskClass[] {
    const { machine, modules } = this.evaluation;
    const { heap } = machine;
    const dags: TaskClass[] = [];
    const seen = new Set<object>();
    const visit = (value: unknown, name: string): void => {
      if (!isObject(value) || seen.has(value)) return;
      seen.add(value);
      const known = heap.see(value, module.source);
      if (known instanceof Unknown) {
        if ([...heap.reachable([known])].some(isDag))
          machine.fail(new Stop(known, exportSite(module, name), "This export of DAGs"));
      } else if (isDag(value)) dags.push(value);
      else if (typeof value !== "function") for (const [, item] of heap.contents(value)) visit(item, name);
    };
    for (const [name, { value }] of modules.exportsOf(module)) visit(value, name);
    if (module.commonjs) visit(module.commonjs.exports, "default");
    return dags;
  }

  #warnOfUnexported(files: Module[], exported: TaskClass[]): void {
    for (const { scope, links } of files) {
      for (const [name, { value }] of scope.bindings) {
        if (links.imports.has(name) || !isDag(value)) continue;
        if (exported.some((Class) => Class === value || Class.prototype instanceof value)) continue;
        const message = `The DAG "${dagMetadata(value)!.id}" is not exported, so it is not part of the build.`;
        const span = spanOf(this.evaluation.root, nameOf(this.#declarationOf(value)!));
        this.evaluation.diagnostics.push(
          diagnose(EXTRACTION.unexportedDag, { message, span, fix: "Add `export` before it." }),
        );
      }
    }
  }

  #refuseDuplicates(dags: TaskClass[]): void {
    const { root, diagnostics } = this.evaluation;
    const places = new Map<string, ts.Node>();
    for (const Class of dags) {
      const { id } = dagMetadata(Class)!;
      const declaration = this.#declarationOf(Class)!;
      const decorator = unwrap(this.#dagDecorator(declaration).expression);
      const options = ts.isCallExpression(decorator) ? decorator.arguments[0] : undefined;
      const place = (options && findOption(options, ["id"])?.initializer) ?? nameOf(declaration);
      const first = places.get(id);
      places.set(id, first ?? place);
      if (!first || this.evaluation.sdk.isUnknown(dagMetadata(Class)!.options)) continue;
      const fix =
        first === place
          ? "Give each DAG that this factory makes its own id: @dag({ id: ... })."
          : "Give one of the two another id: @dag({ id: ... }).";
      const trail = first === place ? [] : [{ message: "It is first used here.", span: spanOf(root, first) }];
      diagnostics.push(
        diagnose(EXTRACTION.duplicateDag, {
          message: `The DAG id "${id}" is used twice.`,
          span: spanOf(root, place),
          trail,
          fix,
        }),
      );
    }
  }

  #extract(Class: TaskClass, module: Module): ExtractedDag | undefined {
    const { machine, diagnostics } = this.evaluation;
    const declaration = this.#declarationOf(Class)!;
    const { length: failed } = machine.failures;
    const built = this.#build(Class, declaration);
    if (!built) return undefined;
    for (const problem of built.problems) diagnostics.push(this.#positions.explain(problem, declaration));
    const classes = built.classes.flatMap((each) => this.#refer(each, each === Class ? module : undefined) ?? []);
    if (machine.failures.length > failed || built.problems.length > 0 || classes.length < built.classes.length)
      return undefined;
    const tasks = new Map<string, TaskSyntax>();
    for (const task of built.dag.tasks) {
      const method = "code" in task ? this.#positions.nodeAt(task.source) : undefined;
      const call = this.#positions.nodeAt(built.calls.get(task.id)) as ts.CallExpression;
      tasks.set(task.id, { method: method && ts.isMethodDeclaration(method) ? method : undefined, call });
    }
    return { manifest: { ...built.dag, classes }, declaration, decorator: this.#dagDecorator(declaration), tasks };
  }

  #build(Class: TaskClass, declaration: ts.Node): BuiltDag | undefined {
    const { machine, sdk } = this.evaluation;
    const flow = machine.heap.code.get((Class.prototype as { flow?: object }).flow ?? Class)?.node;
    if (this.#endless.has(flow)) return undefined;
    const hooks: BuildHooks = {
      position: () => this.#positions.of(machine.calls.findLast(ts.isCallExpression) ?? flow ?? declaration),
      declaration: (declared) => {
        sdk.requireKnown((dagMetadata(declared) ?? methodMetadata(declared))?.options);
        const node = machine.members.get(declared) ?? machine.heap.code.get(declared)?.node;
        return node && this.#positions.of(node);
      },
      isWiring: (method) => {
        const node = machine.members.get(method) ?? machine.heap.code.get(method)?.node;
        // What an unknown decorator left is called, so that it can say why it cannot be.
        if (!machine.heap.code.has(method)) return true;
        return !!node && ts.isMethodDeclaration(node) && parametersOf(node).length < node.parameters.length;
      },
    };
    try {
      return machine.budgeted(() => machine.within(false, () => buildDag(Class, hooks)));
    } catch (error) {
      const failure = asThrown(error, nameOf(flow ?? declaration));
      if (failure instanceof Stop && isFatal(failure)) this.#endless.add(flow);
      machine.fail(failure);
      return undefined;
    }
  }

  #refer(Class: TaskClass, exporter: Module | undefined): ReturnType<ClassRefs["refer"]> {
    const { modules, root, diagnostics } = this.evaluation;
    const declaration = this.#declarationOf(Class);
    const source = declaration?.getSourceFile();
    const ref = this.#refs.refer(Class, [exporter ?? modules.loaded.find((module) => module.source === source)]);
    if (!ref) {
      diagnostics.push(
        diagnose(EXTRACTION.unreachableClass, {
          message: `A worker cannot reach the class ${Class.name} to run its tasks: no top-level variable, array or object holds it.`,
          span: declaration && spanOf(root, nameOf(declaration)),
          fix: "Keep the class in a top-level constant, as in `const Loader = makeLoader(...)`, and use that in wiring.",
        }),
      );
    }
    return ref;
  }

  #declarationOf(value: object): ts.ClassLikeDeclaration | undefined {
    const node = this.evaluation.machine.heap.code.get(value)?.node;
    return node && ts.isClassLike(node) ? node : undefined;
  }

  #dagDecorator(declaration: ts.ClassLikeDeclaration): ts.Decorator {
    const decorators = decoratorsOf(declaration);
    return decorators.find(({ expression }) => this.evaluation.sdk.dagCalls.has(unwrap(expression))) ?? decorators[0]!;
  }
}

/** The statement, or the name in it, that exports `name`. */
function exportSite({ source, links }: Module, name: string): ts.Node {
  const local = links.exports.get(name);
  const visit = (node: ts.Node): ts.Node | undefined => {
    if (ts.isVariableDeclaration(node)) return node.name.getText() === local ? node.name : undefined;
    if (ts.isExportAssignment(node)) return name === "default" ? node.expression : undefined;
    if (ts.isExportSpecifier(node)) return node.name.text === name ? node : undefined;
    return ts.isFunctionLike(node) || ts.isClassLike(node) ? undefined : ts.forEachChild(node, visit);
  };
  return visit(source) ?? source.statements[0] ?? source;
}
