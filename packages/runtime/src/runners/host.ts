import type { Builds } from "../builds/builds.js";
import type { DagPlan } from "../graph/plan.js";
import { listRunInstances } from "../queries/layout.js";
import { previousSuccess } from "../queries/previous-success.js";
import type { Secrets } from "../secrets/secrets.js";
import { readTriggers } from "../store/asset-cursor.js";
import { cacheStore } from "../store/cache.js";
import type { Database } from "../store/database.js";
import { stateStore } from "../store/instance-state.js";
import { patient } from "../store/patience.js";
import { readRun } from "../store/run-reads.js";
import { valueStore } from "../store/values.js";
import type { Host } from "./types.js";

/** Answers running code from the store. */
export function createHost({
  db,
  builds,
  secrets,
}: {
  db: Database;
  builds: Pick<Builds, "plan">;
  secrets: Secrets;
}): Host {
  async function planOf(runId: string): Promise<DagPlan> {
    const run = (await readRun(db, runId))!;
    return builds.plan(run.build, run.dag_id);
  }

  return patient<Host>({
    ...stateStore(db),
    ...valueStore(db),
    ...cacheStore(db),
    async pullXCom(runId, taskId, mapIndex, key) {
      const { pullXCom } = await import("../queries/pull-xcom.js");
      return pullXCom(db, (await planOf(runId)).task(taskId), runId, mapIndex, key);
    },
    async taskStates(runId) {
      const instances = await listRunInstances(db, await planOf(runId), runId);
      return instances.map(({ id, mapIndex, state }) => ({ id, mapIndex, state }));
    },
    readTriggers: (runId) => readTriggers(db, runId),
    previousSuccess: (dagId, logicalDate) => previousSuccess(db, dagId, logicalDate),
    paramsKey: () => secrets.paramsKeyText(),
    knownSecrets: () => secrets.knownSecrets(),
    keepSecrets: (texts) => secrets.keepSecrets(texts),
    async getVariable(key) {
      const found = await secrets.readVariable(key);
      return found ? { ...found.value, secretsVersion: found.version } : null;
    },
    setVariable: (key, value) => secrets.setVariable(key, value),
    getConnection: async (id) => (await secrets.getConnection(id)) ?? null,
  });
}
