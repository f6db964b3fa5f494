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

/** The DAG that has, or once had, this id. */
export function findDag(manifest: Manifest | undefined, dagId: string): DagManifest | undefined {
  const dags = manifest?.dags ?? [];
  return dags.find(({ id }) => id === dagId) ?? dags.find(({ formerly }) => formerly?.includes(dagId));
}
