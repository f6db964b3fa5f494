import { TaskflowError } from "@taskflow/sdk/errors";
import type { Manifest } from "@taskflow/sdk/manifest";
import type { DagPlan } from "../graph/plan.js";
import type { Store } from "../store.js";

/** The build that new runs use. Rejects with `not_found` before the first. */
export async function currentBuild(store: Store): Promise<Manifest> {
  const manifest = await store.builds.current();
  if (manifest) return manifest;
  throw new TaskflowError("not_found", "The store has no DAGs yet. Start `taskflow serve`, or use `taskflow run`.");
}

/** A DAG of the current build. */
export async function currentPlan(store: Store, dagId: string): Promise<DagPlan> {
  return store.builds.plan((await currentBuild(store)).hash, dagId);
}
