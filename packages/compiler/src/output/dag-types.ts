/** What a manifest records of types, so that the runtime can tell which stored results may serve which readers. */
import { createHash } from "node:crypto";
import { partsOf } from "@taskflow/sdk/graph/values";
import type { DagManifest, Expr } from "@taskflow/sdk/manifest";
import type { Shape } from "@taskflow/sdk/shape";
import { GapFinder } from "../checks/gaps.js";
import { placeOf } from "../checks/places.js";
import { refusal } from "../checks/type-checks.js";
import type { ExtractedDag } from "../evaluator/types.js";
import type { TypeChecker } from "../type-check/type-checker.js";

/** Each DAG's manifest, with its `types` if any of its tasks reads another. */
export async function withTypes(dags: readonly ExtractedDag[], types: TypeChecker): Promise<DagManifest[]> {
  const givers = dags.flatMap((dag) =>
    [...tasksRead(dag.manifest)].flatMap((id) => {
      const method = dag.tasks.get(id)?.method;
      return method ? [{ dag, id, place: placeOf(method.name) }] : [];
    }),
  );
  const readers = dags.flatMap((dag) => {
    const finder = new GapFinder(dag.manifest);
    return dag.manifest.tasks.flatMap((task) => {
      const [method, gaps] = [dag.tasks.get(task.id)?.method, finder.gapsOf(task, true)];
      if (!method || gaps.every((each) => each.length === 0)) return [];
      return [{ dag, id: task.id, gaps, place: { ...placeOf(method.name), count: gaps.length } }];
    });
  });
  const [results, parameters] = await Promise.all([
    types.ask(
      "results",
      givers.map(({ place }) => place),
    ),
    types.ask(
      "parameters",
      readers.map(({ place }) => place),
    ),
  ]);

  const found = new Map(dags.map((dag) => [dag, { results: [], optional: [] } as NonNullable<DagManifest["types"]>]));
  const hashes = new Map<Shape, string>();
  for (const [at, { dag, id }] of givers.entries()) found.get(dag)!.results.push([id, hashOf(results[at]!, hashes)]);
  for (const [at, { dag, id, gaps }] of readers.entries()) {
    const allows = new Map<string, boolean>();
    for (const [index, shape] of parameters[at]!.entries()) {
      for (const { task, path } of gaps[index]!) allows.set(task, (allows.get(task) ?? true) && !refusal(shape, path));
    }
    for (const [input, isAllowed] of allows) if (isAllowed) found.get(dag)!.optional.push([input, id]);
  }
  return [...found].map(([{ manifest }, own]) =>
    own.results.length + own.optional.length > 0 ? { ...manifest, types: own } : manifest,
  );
}

function tasksRead({ tasks, groups }: DagManifest): Set<string> {
  const ids = new Set<string>();
  const visit = (expr: Expr | undefined): void => {
    if (expr?.kind === "result") ids.add(expr.task);
    if (expr) partsOf(expr).forEach(visit);
  };
  for (const { map, args } of tasks) [map, ...args].forEach(visit);
  for (const { map } of groups) visit(map);
  return ids;
}

/** The order of an object's fields and of a union's members does not count. */
function hashOf(shape: Shape, known: Map<Shape, string>): string {
  const hash = (part: Shape): string => hashOf(part, known);
  const describe = (): unknown => {
    switch (shape.kind) {
      case "union":
        return shape.members.map(hash).sort();
      case "array":
        return hash(shape.item);
      case "tuple":
        return shape.items.map(hash);
      case "collection":
        return shape.of.map(hash);
      case "object":
        return [
          shape.fields.map((field) => `${field.name} ${field.optional} ${hash(field.shape)}`).sort(),
          shape.rest && hash(shape.rest),
        ];
      default:
        return shape;
    }
  };
  if (!known.has(shape))
    known.set(
      shape,
      createHash("sha256")
        .update(JSON.stringify([shape.kind, describe()]))
        .digest("hex")
        .slice(0, 8),
    );
  return known.get(shape)!;
}
