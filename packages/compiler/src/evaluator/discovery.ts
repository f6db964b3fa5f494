/** Finds the DAGs that files export. */
import { dagMetadata, type TaskClass } from "@taskflow/sdk/metadata";
import { ts } from "ts-morph";
import { EXTRACTION } from "../diagnostics/catalogue.js";
import { diagnose } from "../diagnostics/diagnostic.js";
import { spanOf } from "../diagnostics/span.js";
import type { Evaluation } from "./evaluation.js";
import type { Module } from "./modules.js";
import { isDag } from "./decorated.js";
import { nameOf } from "./positions.js";
import { findOption, unwrap } from "./syntax.js";
import { isObject, Stop, Unknown } from "./unknown.js";

/** The exported `@dag` classes, also those in arrays and objects, each with the first file that exports it. */
export function discoverDags(files: Module[], evaluation: Evaluation): Map<TaskClass, Module> {
  const { machine, modules } = evaluation;
  const { heap } = machine;
  const found = new Map<TaskClass, Module>();
  const doubtful: { stop: Stop; dags: TaskClass[] }[] = [];
  const seen = new Set<object>();
  const visit = (value: unknown, module: Module, name: string): void => {
    if (!isObject(value) || seen.has(value)) return;
    seen.add(value);
    const known = heap.see(value, module.source);
    if (known instanceof Unknown) {
      const dags = [...heap.reachable([known])].filter(isDag);
      if (dags.length > 0)
        doubtful.push({ stop: new Stop(known, exportSite(module, name), "This export of DAGs"), dags });
    } else if (isDag(value)) found.set(value, module);
    else if (typeof value !== "function") for (const [, item] of heap.contents(value)) visit(item, module, name);
  };
  for (const module of files) {
    for (const [name, { value }] of modules.exports.all(module)) visit(value, module, name);
    if (module.commonjs) visit(module.commonjs.exports, module, "default");
    if (module.links.exports.has("=")) visit(module.scope.lookup("default")!.value, module, "default");
  }
  // An unknown export matters only if it may be a DAG that no other export is.
  for (const { stop, dags } of doubtful) if (dags.some((Class) => !found.has(Class))) machine.fail(stop);
  warnOfUnexported(files, [...found.keys(), ...doubtful.flatMap(({ dags }) => dags)], evaluation);
  refuseDuplicates([...found.keys()], evaluation);
  return found;
}

function warnOfUnexported(files: Module[], exported: TaskClass[], evaluation: Evaluation): void {
  const known = new Set<unknown>(exported);
  for (const Class of known) known.add(Object.getPrototypeOf(Class ?? Object));
  for (const { scope, links } of files) {
    for (const [name, { value }] of scope.bindings) {
      if (links.imports.has(name) || !isDag(value) || known.has(value)) continue;
      const message = `The DAG "${dagMetadata(value)!.id}" is not exported, so it is not part of the build.`;
      const span = spanOf(evaluation.root, nameOf(evaluation.classNode(value)!));
      evaluation.diagnostics.push(
        diagnose(EXTRACTION.unexportedDag, { message, span, fix: "Add `export` before it." }),
      );
    }
  }
}

function refuseDuplicates(dags: TaskClass[], evaluation: Evaluation): void {
  const { root, diagnostics, sdk } = evaluation;
  const places = new Map<string, ts.Node>();
  for (const Class of dags) {
    const { id, options } = dagMetadata(Class)!;
    const declaration = evaluation.classNode(Class)!;
    const decorator = evaluation.dagDecorator(declaration);
    const call = decorator && unwrap(decorator.expression);
    const written = call && ts.isCallExpression(call) ? call.arguments[0] : undefined;
    const place = (written && findOption(written, ["id"])?.initializer) ?? nameOf(declaration);
    const first = places.get(id);
    places.set(id, first ?? place);
    if (!first || sdk.isUnknown(options)) continue;
    const isFactory = first === place;
    diagnostics.push(
      diagnose(EXTRACTION.duplicateDag, {
        message: `The DAG id "${id}" is used twice.`,
        span: spanOf(root, place),
        trail: isFactory ? [] : [{ message: "It is first used here.", span: spanOf(root, first) }],
        fix: `Give ${isFactory ? "each DAG that this factory makes" : "one of the two"} an id of its own: @dag({ id: ... }).`,
      }),
    );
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
