/** Finds a DAG or a task in another build, where `formerly` says that it has another id. */
import type { DagManifest, Manifest } from "@taskflow/sdk/manifest";
import type { DagPlan, TaskPlan } from "./plan.js";

/** The task's id in `plan`, and then those that it had before. */
export function idsOf(plan: DagPlan | undefined, taskId: string): string[] {
  const former = plan?.find(taskId)?.manifest.options.formerly ?? [];
  return [taskId, ...former.filter((id) => !plan!.find(id))];
}

/** The task of `plan` that has, or once had, the first of these ids that fits. */
export function findByAnyId(plan: DagPlan, ids: readonly string[]): TaskPlan | undefined {
  for (const id of ids) {
    const task = plan.find(id) ?? plan.tasks.find(({ manifest }) => manifest.options.formerly?.includes(id));
    if (task) return task;
  }
  return undefined;
}

const dagsById = new WeakMap<Manifest, Map<string, DagManifest>>();

/** The DAG that has, or once had, this id. */
export function findDag(manifest: Manifest | undefined, dagId: string): DagManifest | undefined {
  if (!manifest) return undefined;
  let dags = dagsById.get(manifest);
  if (!dags) {
    dagsById.set(manifest, (dags = new Map(manifest.dags.map((dag) => [dag.id, dag]))));
    for (const dag of manifest.dags) for (const id of dag.formerly ?? []) if (!dags.has(id)) dags.set(id, dag);
  }
  return dags.get(dagId);
}

/** The DAG's id, and the others that it has had in its own build or has in the `current` one. */
export function dagIdsOf(dag: DagManifest, current: Manifest | undefined): string[] {
  const present = findDag(current, dag.id);
  const others = [dag, present].flatMap((each) => (each ? [each.id, ...(each.formerly ?? [])] : []));
  const isOurs = (id: string): boolean => !present || (findDag(current, id) ?? present) === present;
  return [...new Set([dag.id, ...others.filter(isOurs)])];
}
