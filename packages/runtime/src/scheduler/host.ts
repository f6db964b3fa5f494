import { TaskflowError } from "@taskflow/sdk/errors";
import { mapKey } from "../graph/map-key.js";
import type { DagPlan } from "../graph/plan.js";
import type { Host } from "../runners/types.js";
import { listRunInstances } from "../queries/layout.js";
import type { Secrets } from "../secrets/secrets.js";
import { stateStore } from "../store/instance-state.js";
import { patient } from "../store/patience.js";
import type { RunRow } from "../store/rows.js";
import { sharedCommits } from "../store/shared-commits.js";
import type { SchedulerStore } from "./types.js";

/** Answers running code from the store. */
export function createHost({ db, builds, secrets }: SchedulerStore & { secrets: Secrets }): Host {
  async function planOf(runId: string): Promise<DagPlan> {
    const run = (await db.get<RunRow>("SELECT build, dag_id FROM runs WHERE run_id = ?", [runId]))!;
    return builds.plan(run.build, run.dag_id);
  }

  const write = sharedCommits(db);
  return patient<Host>({
    ...stateStore(db),
    async pushXCom({ runId, taskId, mapIndex, attempt }, key, value) {
      const written = await write((tx) =>
        tx.run(
          `INSERT INTO xcoms (run_id, task_id, map_key, key, value, created_at)
           SELECT run_id, task_id, map_key, ?, ?, ? FROM instances
           WHERE run_id = ? AND task_id = ? AND map_key = ? AND attempt = ? AND state = 'running'
           ON CONFLICT (run_id, task_id, map_key, key) DO UPDATE SET value = excluded.value, created_at = excluded.created_at`,
          [key, value, Date.now(), runId, taskId, mapKey(mapIndex), attempt],
        ),
      );
      if (written === 0) {
        throw new TaskflowError(
          "conflict",
          `Attempt ${attempt} of "${taskId}" has ended, so "${key}" was not stored. Await each push.`,
        );
      }
    },
    async pullXCom(runId, taskId, mapIndex, key) {
      const { pullXCom } = await import("../queries/xcoms.js");
      return pullXCom(db, (await planOf(runId)).task(taskId), runId, mapIndex, key);
    },
    async taskStates(runId) {
      const instances = await listRunInstances(db, await planOf(runId), runId);
      return instances.map(({ id, mapIndex, state }) => ({ id, mapIndex, state }));
    },
    getVariable: async (key) => (await secrets.getVariable(key)) ?? null,
    setVariable: (key, value) => secrets.setVariable(key, value),
    getConnection: async (id) => (await secrets.getConnection(id)) ?? null,
  });
}
