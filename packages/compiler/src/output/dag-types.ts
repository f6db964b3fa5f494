/** What a manifest records of types, so that the runtime can tell which stored results may serve which readers. */
import { createHash } from "node:crypto";
import { partsOf } from "@taskflow/sdk/graph/values";
import type { DagManifest, Expr } from "@taskflow/sdk/manifest";
import { type Shape, unionOf, UNKNOWN } from "@taskflow/sdk/shape";
import { type Gap, GapFinder, ITEM } from "../checks/gaps.js";
import { placeOf } from "../checks/places.js";
import { partsAt, refusal } from "../checks/type-checks.js";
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
      const places = finder.placesOf(task, true);
      if (!method || places.every((each) => each.length === 0)) return [];
      return [{ dag, id: task.id, gaps, places, place: { ...placeOf(method.name), count: gaps.length } }];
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
  for (const [at, { dag, id, gaps, places }] of readers.entries()) {
    const allows = new Map<string, boolean>();
    for (const [index, shape] of parameters[at]!.entries()) {
      for (const { task, path } of gaps[index]!) allows.set(task, (allows.get(task) ?? true) && !refusal(shape, path));
      for (const place of places[index]!) {
        const taken = takenAt(shape, place);
        if (taken) (found.get(dag)!.taken ??= []).push([place.task, id, JSON.stringify(taken)]);
      }
    }
    for (const [input, isAllowed] of allows) if (isAllowed) found.get(dag)!.optional.push([input, id]);
  }
  return [...found].map(([{ manifest }, own]) =>
    own.results.length + own.optional.length > 0 || own.taken ? { ...manifest, types: own } : manifest,
  );
}

/** A shape may share parts, which its JSON would repeat. Beyond this many, a part counts as unknown. */
const MOST_PARTS = 200;

/** What a result must be for its part to fit a place in a parameter, unless anything will do. */
function takenAt(parameter: Shape, { path, part }: Gap): Shape | undefined {
  const shapes = path.reduce((found, step) => found.flatMap((each) => partsAt(each, step, false)), [parameter]);
  // An array and a string have such keys too.
  if (shapes.length === 0 || part.some((step) => step !== ITEM && /^(\d+|length)$/.test(step))) return undefined;
  let room = MOST_PARTS;
  const cut = (shape: Shape): Shape => {
    if (room-- <= 0 || shape.kind === "live") return UNKNOWN;
    if (shape.kind === "union") return unionOf(shape.members.map(cut));
    if (shape.kind === "array") return { ...shape, item: cut(shape.item) };
    if (shape.kind === "tuple") return { ...shape, items: shape.items.map(cut) };
    if (shape.kind === "collection") return { ...shape, of: shape.of.map(cut) };
    if (shape.kind === "plain") return shape;
    const fields = shape.fields.map((field) => ({ ...field, shape: cut(field.shape) }));
    return { kind: "object", fields, rest: shape.rest && cut(shape.rest) };
  };
  const taken = part.reduceRight<Shape>(
    (shape, step) =>
      step === ITEM
        ? { kind: "array", item: shape }
        : { kind: "object", fields: [{ name: step, optional: false, shape }] },
    cut(unionOf(shapes)),
  );
  return taken.kind === "plain" && taken.text === "unknown" ? undefined : taken;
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
