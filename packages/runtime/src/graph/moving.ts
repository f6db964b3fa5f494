/** Whether what a run has stored under one build can serve the graph of another. */
import { decode, encode } from "@taskflow/sdk/codec";
import type { JsonSchema } from "@taskflow/sdk/json-schema";
import type { Expr, TaskManifest } from "@taskflow/sdk/manifest";
import type { DagPlan, TaskPlan } from "./plan.js";
import { inputsOf, listOf, mappedOver, readersOf } from "./reads.js";
import { findByAnyId, idsOf } from "./renames.js";
import type { StoredSpan } from "./spans.js";

const isSame = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

/** The tasks that read other tasks in `to` than they did in `from`. */
export function rewiredTasks(from: DagPlan, to: DagPlan): TaskPlan[] {
  if (from === to) return [];
  return to.tasks.filter((task) => {
    const before = from.find(task.id);
    return !before || !isSame([...inputsOf(from, before)], [...inputsOf(to, task)]);
  });
}

/** Whether the params' schema in `to` differs, and may have defaults that those of `from` lack. */
export function mayAddDefaults(from: DagPlan, to: DagPlan): boolean {
  return !isSame(from.dag.params, to.dag.params) && JSON.stringify(to.dag.params ?? {}).includes('"default":');
}

/** Why params that `from` parsed cannot serve `to`, if they cannot. */
export function paramsObstacle(from: DagPlan, to: DagPlan, params: object): string | undefined {
  const [before = {}, after = {}] = [from.dag.params, to.dag.params] as (JsonSchema | undefined)[];
  const typeOf = ({ type, "x-date": date }: JsonSchema): unknown => [type === "integer" ? "number" : type, !date];
  for (const [name, schema] of Object.entries(after.properties ?? {})) {
    const old = before.properties?.[name];
    if (Object.hasOwn(params, name)) {
      if (old?.type && schema.type && !isSame(typeOf(old), typeOf(schema)))
        return `the param "${name}" has another type`;
    } else if (!isSame(old, schema) || !isSame(before.required?.includes(name), after.required?.includes(name))) {
      if (after.required?.includes(name) || "default" in schema) return `the run has no value for the param "${name}"`;
    }
  }
  return undefined;
}

/**
 * Finds the first kept success that `to` cannot use, and says why. A task that was renamed would run a second time
 * under its new id, which it may only if it is among those that a person `cleared`. `dagIds` gives each DAG that
 * either plan names its id in the build of `to`.
 */
export function resultObstacle(
  from: DagPlan,
  to: DagPlan,
  kept: Iterable<StoredSpan>,
  cleared: ReadonlySet<TaskPlan>,
  dagIds: ReadonlyMap<string, string | undefined>,
): { taskId: string; presentId: string; problem: string } | undefined {
  const [typesBefore, typesAfter] = [from, to].map(({ dag }) => new Map(dag.types?.results));
  const checks = new Map<string, (span: StoredSpan) => string | undefined>();
  const checkOf = (before: TaskPlan, after: TaskPlan): ((span: StoredSpan) => string | undefined) => {
    if (before.id !== after.id) return () => (cleared.has(after) ? undefined : `it is named "${after.id}"`);
    if (kindOf(before.manifest, dagIds) !== kindOf(after.manifest, dagIds)) return () => "it is another kind of task";
    if (!isSame(before.levels, after.levels)) return () => "it is mapped differently";
    const types = [typesBefore!.get(after.id), typesAfter!.get(after.id)];
    const hasOtherType = types[0] && types[1] && types[0] !== types[1];
    if (hasOtherType || before.manifest.options.pushXCom === false) {
      const reader = readersOf(to, after.id)[0]?.id ?? mappedOver(to, after.id)[0];
      if (reader)
        return () => `"${reader}" reads its result, which ${hasOtherType ? "has another type" : "was not stored"}`;
    }
    const levels = after.levels.map((id) => sameItems(listOf(from, id)!, listOf(to, id)!));
    return ({ mapIndex, count }) =>
      mapIndex.every((index, depth) => levels[depth]?.(index, depth === mapIndex.length - 1 ? count : 1) ?? true)
        ? undefined
        : "it is mapped over another list";
  };
  for (const span of kept) {
    const { taskId } = span;
    const [before, after] = [from.find(taskId), findByAnyId(to, idsOf(from, taskId))];
    if (span.state !== "success" || !before || !after) continue;
    if (!checks.has(taskId)) checks.set(taskId, checkOf(before, after));
    const problem = checks.get(taskId)!(span);
    if (problem) return { taskId, presentId: after.id, problem };
  }
  return undefined;
}

/** The DAG of this store that a `waitFor` or a `triggerDag` names. */
export function dagNamedBy(task: TaskManifest): string | undefined {
  return "dagId" in task && !("connection" in task && task.connection) ? task.dagId : undefined;
}

function kindOf(task: TaskManifest, dagIds?: ReadonlyMap<string, string | undefined>): string {
  return [
    task.kind,
    "dagId" in task && (dagIds?.get(dagNamedBy(task)!) ?? task.dagId),
    "wait" in task && task.wait,
    "connection" in task && task.connection,
  ].join();
}

/** Gives a test of whether two lists agree in `count` items from `first`. Written lists are compared item by item. */
function sameItems(before: Expr, after: Expr): (first: number, count: number) => boolean {
  if (isSame(before, after)) return () => true;
  const [old, now] = [before, after].map(writtenItems);
  // An item beyond the new list's end would be shown as a part of the run.
  return (first, count) => !!old && !!now && isSame(old.slice(first, first + count), now.slice(first, first + count));
}

function writtenItems(list: Expr): unknown[] | undefined {
  if (list.kind === "array") return list.items;
  const items = list.kind === "value" && decode(list.value);
  return Array.isArray(items) ? items.map((item): Expr => ({ kind: "value", value: encode(item) })) : undefined;
}
