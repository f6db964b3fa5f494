/** Has the SDK's builder run the wiring of each DAG, and joins the graph to its syntax. */
import { buildDag, type BuildHooks, type BuiltDag } from "@taskflow/sdk/graph/build-dag";
import { dagMetadata, methodMetadata, type TaskClass } from "@taskflow/sdk/metadata";
import { ts } from "ts-morph";
import { EXTRACTION } from "../diagnostics/catalogue.js";
import { diagnose } from "../diagnostics/diagnostic.js";
import { spanOf } from "../diagnostics/span.js";
import { ClassRefs } from "./class-refs.js";
import { discoverDags } from "./discovery.js";
import { skipTasks } from "./effects/skip.js";
import type { Evaluation, Wired } from "./evaluation.js";
import { asThrown, isFatal } from "./machine.js";
import type { Module } from "./modules.js";
import { isTask, methodsOf } from "./decorated.js";
import { nameOf, Positions } from "./positions.js";
import { parametersOf } from "./syntax.js";
import type { ExtractedDag, Extraction, OnTasks, TaskSyntax } from "./types.js";
import { Stop } from "./unknown.js";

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

  run(files: Module[], onTasks?: OnTasks): Pick<Extraction, "dags" | "modules"> {
    const { machine, sdk, modules, wired } = this.evaluation;
    const found = discoverDags(files, this.evaluation);
    onTasks?.(
      [...found.keys()]
        .flatMap((Class) => (wired.has(Class) ? [] : methodsOf(Class).filter(isTask)))
        .flatMap((method) => machine.members.get(method) ?? [])
        .filter(ts.isMethodDeclaration),
    );
    const values = modules.loaded.flatMap(({ scope }) => [...scope.bindings.values()].map(({ value }) => value));
    const classes = [...machine.heap.reachable(values)].filter(
      (value): value is Function => this.evaluation.classNode(value) !== undefined,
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

  #extract(Class: TaskClass, module: Module): ExtractedDag | undefined {
    const { machine, diagnostics, wired } = this.evaluation;
    const declaration = this.evaluation.classNode(Class)!;
    const flow = machine.heap.code.get((Class.prototype as { flow?: object }).flow ?? Class)?.node;
    if (this.#endless.has(flow)) return undefined;
    const { length: failed } = machine.failures;
    const built = wired.get(Class) ?? this.#build(Class, declaration, flow);
    if (!built) return undefined;
    for (const problem of built.problems) diagnostics.push(this.#positions.explain(problem, declaration));
    const classes = built.classes.flatMap((each) => this.#refer(each, each === Class ? module : undefined) ?? []);
    if (machine.failures.length > failed || built.problems.length > 0 || classes.length < built.classes.length)
      return undefined;
    wired.set(Class, built);
    return {
      manifest: { ...built.dag, classes },
      declaration,
      decorator: this.evaluation.dagDecorator(declaration) ?? declaration,
      tasks: built.tasks,
    };
  }

  #syntaxOf({ dag, calls }: BuiltDag): Map<string, TaskSyntax> {
    const tasks = new Map<string, TaskSyntax>();
    for (const task of dag.tasks) {
      const method = "code" in task ? this.#positions.nodeAt(task.source) : undefined;
      const call = this.#positions.nodeAt(calls.get(task.id)) as ts.CallExpression;
      tasks.set(task.id, { method: method && ts.isMethodDeclaration(method) ? method : undefined, call });
    }
    return tasks;
  }

  #build(Class: TaskClass, declaration: ts.Node, flow: ts.Node | undefined): Wired | undefined {
    const { machine, sdk } = this.evaluation;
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
      const built = machine.heap.journal.during(() =>
        machine.budgeted(() => machine.within(false, () => buildDag(Class, hooks))),
      );
      return { ...built, tasks: this.#syntaxOf(built) };
    } catch (error) {
      const failure = asThrown(error, nameOf(flow ?? declaration));
      if (failure instanceof Stop && isFatal(failure)) this.#endless.add(flow);
      machine.fail(failure);
      return undefined;
    }
  }

  #refer(Class: TaskClass, exporter: Module | undefined): ReturnType<ClassRefs["refer"]> {
    const { modules, root, diagnostics } = this.evaluation;
    const declaration = this.evaluation.classNode(Class);
    const source = declaration?.getSourceFile();
    const ref = this.#refs.refer(Class, [exporter ?? modules.loaded.find((module) => module.source === source)]);
    if (!ref) {
      diagnostics.push(
        diagnose(EXTRACTION.unreachableClass, {
          message: `A task process cannot reach the class ${Class.name} to run its tasks: no top-level variable, array or object holds it.`,
          span: declaration && spanOf(root, nameOf(declaration)),
          fix: "Keep the class in a top-level constant, as in `const Loader = makeLoader(...)`, and use that in wiring.",
        }),
      );
    }
    return ref;
  }
}
