/** How the runs of different builds find each other's share of a task's limit, also across a rename. */
import type { DagManifest, Manifest, TaskSettings } from "@taskflow/sdk/manifest";
import { dagIdsOf, findByAnyId, findDag } from "../../graph/renames.js";
import type { Reason } from "../../graph/types.js";
import type { ReadyRange } from "../dispatch/range.js";
import type { Need } from "./limit.js";

const optionsById = new WeakMap<DagManifest, Map<string, TaskSettings>>();

/** The task's options in the `current` build, where it or its DAG may have another id. */
export function presentOptions({ record, task }: ReadyRange, current: Manifest | undefined): TaskSettings | undefined {
  const dag = findDag(current, record.row.dag_id);
  if (!dag) return undefined;
  let byId = optionsById.get(dag);
  if (!byId) {
    optionsById.set(dag, (byId = new Map(dag.tasks.map(({ id, options }) => [id, options]))));
    for (const { options } of dag.tasks)
      for (const id of options.formerly ?? []) if (!byId.has(id)) byId.set(id, options);
  }
  return byId.get(task.id);
}

/** One need for each name that the task has or had, so that it competes with the runs of older builds too. */
export function needsByName(
  { record: { plan }, task }: ReadyRange,
  current: Manifest | undefined,
  prefix: string,
  reason: Extract<Reason, { limit: number }>,
): Need[] {
  const former = task.manifest.options.formerly?.filter((id) => findByAnyId(plan, [id]) === task) ?? [];
  const taskIds = [...new Set([task.id, ...former])];
  const names = dagIdsOf(plan.dag, current).flatMap((dagId) => taskIds.map((id) => JSON.stringify([dagId, id])));
  return names.map((name) => ({ resource: prefix + name, amount: 1, size: reason.limit, shared: true, reason }));
}
