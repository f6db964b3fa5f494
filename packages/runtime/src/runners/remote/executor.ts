import { setTimeout as sleep } from "node:timers/promises";
import { recoveredFrom, type LeftJob } from "../recovered.js";
import type { Executor, ExecutorContext, Job, Recovered } from "../types.js";
import type { Store } from "../../store.js";
import type { Database } from "../../store/database.js";
import { OwnerJobs, REVOKED, type Report } from "./jobs.js";
import { resultOf } from "./remote-lane.js";
import { RemoteLanes } from "./remote-lanes.js";
import { channelOf, listen } from "./signals.js";

const RECOVERY_POLL = 100;

/**
 * The executor of a PostgreSQL store. With a broker, attempts go to remote workers; callbacks, policies and params
 * schemas always run in `local`. Even without one it recovers jobs, since the dead scheduler may have had one.
 */
export async function createClusterExecutor(
  { db, project }: Store,
  local: Executor,
  context: ExecutorContext,
  warn: (message: string) => void,
): Promise<Executor> {
  const executor: Executor = {
    ...local,
    recover: async (owner) => (await Promise.all([local.recover(owner), recoverJobs(db, owner)])).flat(),
    async forget(owner) {
      await Promise.all([local.forget(owner), new OwnerJobs(db, owner).deleteAll()]);
    },
  };
  if (project.broker === undefined) return executor;

  const { Broker } = await import("./broker.js");
  const lanes = new RemoteLanes(db, await Broker.open(project.broker, db, warn), context);
  const unlisten = await listen(project.database!, channelOf(context.ownerId), (signal) => lanes.hear(signal));
  return {
    ...executor,
    acquire: (placement) => lanes.acquire(placement),
    refusal: ({ queue }) => ({ type: lanes.unserved(queue) ? "no_worker" : "worker", queue }),
    async close() {
      await Promise.all([local.close(), lanes.close()]);
      await unlisten();
    },
  };
}

/** Workers abort the jobs of a fenced owner. This waits until each has, or has been fenced off itself. */
async function recoverJobs(db: Database, owner: string): Promise<Recovered[]> {
  const jobs = new OwnerJobs(db, owner);
  await jobs.revoke();
  while ((await jobs.statuses()).some(({ done, lost }) => !done && !lost)) await sleep(RECOVERY_POLL);

  const left = (await jobs.withContent()).map((row): LeftJob => {
    const job = JSON.parse(row.job) as Job;
    const { ended } = JSON.parse(row.report ?? '{"ended":{}}') as Report;
    const unstarted = row.worker === REVOKED ? resultOf({ type: "unstarted" }) : undefined;
    return { ...job, results: job.attempts.map((_attempt, index) => unstarted ?? ended[index]) };
  });
  return recoveredFrom(left);
}
