import type { TaskManifest } from "@taskflow/sdk/manifest";
import { ts } from "ts-morph";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic } from "../diagnostics/diagnostic.js";
import type { ExtractedDag } from "../evaluator/types.js";
import { membersOf, printAccess, printShape, type Shape } from "@taskflow/sdk/shape";
import type { TypeChecker } from "../type-check/type-checker.js";
import { type Gap, GapFinder, ITEM, type Step } from "./gaps.js";
import { placeOf, type Places } from "./places.js";

/** Finds the tasks whose result, by its type, cannot be stored. */
export async function checkResults(
  dags: readonly ExtractedDag[],
  types: TypeChecker,
  places: Places,
): Promise<Diagnostic[]> {
  const stored = dags.flatMap((dag) =>
    dag.manifest.tasks.flatMap(({ id, options }) => (options.pushXCom !== false && dag.tasks.get(id)?.method) || []),
  );
  const methods = [...new Set(stored)];
  const shapes = await askOfResults(methods, types);
  return methods.flatMap((method, index) => {
    const shape = shapes[index];
    const live = shape && findLive(shape);
    if (!live) return [];
    return diagnose(BUILD_CODES.resultNotData, {
      message: `The task ${method.name.getText()} returns what cannot cross XCom: \`${live.field}\` is ${live.what}.`,
      span: places.of(method.type ?? method.name),
      fix: "Return plain objects, arrays, primitives, Date, Map, Set or bytes. If no task reads the result, set pushXCom: false.",
    });
  });
}

/** The result of each method, unless it is plainly data. */
export function askOfResults(
  methods: readonly ts.MethodDeclaration[],
  types: TypeChecker,
): Promise<(Shape | undefined)[]> {
  return types.ask(
    "doubtfulResults",
    methods.map(({ name }) => placeOf(name)),
  );
}

/** The least deeply nested part of a result that is not data. */
function findLive(result: Shape): { field: string; what: string } | undefined {
  const fields = new Map([[result, "result"]]);
  for (const [shape, field] of fields) {
    if (shape.kind === "live") return { field, what: shape.what };
    for (const [step, part] of partsOf(shape)) if (!fields.has(part)) fields.set(part, field + step);
  }
  return undefined;
}

function partsOf(shape: Shape): [string, Shape][] {
  switch (shape.kind) {
    case "union":
      return shape.members.map((member) => ["", member]);
    case "array":
      return [["[]", shape.item]];
    case "tuple":
      return shape.items.map((item, index) => [`[${index}]`, item]);
    case "collection":
      return shape.of.map((part, index) => [index < shape.of.length - 1 ? ".keys()" : ".values()", part]);
    case "object": {
      const fields = shape.fields.map(({ name, shape: part }): [string, Shape] => [printAccess(name), part]);
      return shape.rest ? [...fields, ["[key]", shape.rest]] : fields;
    }
    default:
      return [];
  }
}

interface Reader {
  dag: ExtractedDag;
  task: TaskManifest;
  method: ts.MethodDeclaration;
  gaps: Gap[][];
}

/** Finds the parameters that cannot take the `undefined` that a trigger rule may give them. */
export async function checkInputs(
  dags: readonly ExtractedDag[],
  types: TypeChecker,
  places: Places,
): Promise<Diagnostic[]> {
  const readers = dags.flatMap((dag) => {
    const lenient = dag.manifest.tasks.filter(
      ({ options }) => (options.triggerRule ?? "all_success") !== "all_success",
    );
    const finder = lenient.length > 0 ? new GapFinder(dag.manifest) : undefined;
    return lenient.flatMap((task): Reader[] => {
      const method = dag.tasks.get(task.id)?.method;
      const gaps = finder?.gapsOf(task) ?? [];
      return method && gaps.some((each) => each.length > 0) ? [{ dag, task, method, gaps }] : [];
    });
  });
  const questions = readers.map(({ method, gaps }) => ({ ...placeOf(method.name), count: gaps.length }));
  const parameters = await types.ask("parameters", questions);
  return readers.flatMap((reader, at) =>
    (parameters[at] ?? []).flatMap((shape, index) => {
      const gap = reader.gaps[index]?.find(({ path }) => refusal(shape, path));
      return gap ? [describeGap(reader, index, gap, refusal(shape, gap.path) ?? shape, places)] : [];
    }),
  );
}

/** The type at the end of the path, if it does not allow `undefined`. */
export function refusal(shape: Shape, [step, ...rest]: readonly Step[]): Shape | undefined {
  const members = membersOf(shape);
  if (step === undefined) {
    return members.some((each) => each.kind === "plain" && ["undefined", "unknown"].includes(each.text))
      ? undefined
      : shape;
  }
  const parts = partsAt(shape, step, rest.length === 0);
  const refusals = parts.map((part) => refusal(part, rest));
  return refusals.every(Boolean) ? refusals[0] : undefined;
}

/** The types that the members of a shape have one step down. With `onlyRequired`, an optional field gives none. */
export function partsAt(shape: Shape, step: Step, onlyRequired: boolean): Shape[] {
  return membersOf(shape).flatMap((member): Shape[] => {
    if (member.kind === "array") return [member.item];
    if (member.kind === "tuple") return member.items.filter((_, index) => step === ITEM || step === String(index));
    if (member.kind !== "object") return [];
    const field = member.fields.find(({ name }) => name === step);
    if (field?.optional && onlyRequired) return [];
    return [field?.shape ?? member.rest ?? []].flat();
  });
}

function describeGap({ dag, task, method }: Reader, index: number, gap: Gap, type: Shape, places: Places): Diagnostic {
  const parameter = method.parameters[index] ?? method.parameters.at(-1);
  const name = parameter && ts.isIdentifier(parameter.name) ? parameter.name.text : "";
  const input = (name + gap.path.map((step) => (step === ITEM ? "[]" : printAccess(step))).join("")).replace(/^\./, "");
  const why = task.role === "teardown" ? "As a teardown" : `With triggerRule "${task.options.triggerRule}"`;
  const source = gap.path.includes(ITEM) ? `an instance of "${gap.task}"` : `"${gap.task}"`;
  return diagnose(BUILD_CODES.inputMayBeMissing, {
    message: `${why}, "${task.id}" may start although ${source} gave no result, but ${input ? `\`${input}\`` : "its parameter"} cannot be undefined.`,
    span: places.of(parameter ?? method.name),
    trail: [{ message: `"${task.id}" is given that result here.`, span: places.call(dag, task.id) }],
    fix: `Declare ${input ? `\`${input}\`` : "it"} as ${printShape(type)} | undefined, and handle that case.`,
  });
}
