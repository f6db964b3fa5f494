import { setTimeout as sleep } from "node:timers/promises";
import type { Store } from "../../store.js";
import type { Database } from "../../store/database.js";
import { OwnerJobs, REVOKED, type Report } from "../../store/jobs.js";
import { channelOf, listen } from "../../store/signals.js";
import { interrupted, type LeftJob, recoveredFrom, unstarted } from "../recovered.js";
import type { Job, Recovered, Runner, RunnerContext } from "../types.js";
import { WORKER_LOST } from "./remote-lane.js";
import { RemoteLanes } from "./remote-lanes.js";
import { salvageJournals } from "./salvage.js";

const RECOVERY_POLL = 100;
const SALVAGE_INTERVAL = 1000;

/**
 * The runner of a PostgreSQL store. With a broker, attempts go to remote workers, and otherwise to `local`. Even without
 * one it recovers remote jobs, since the dead scheduler may have had one.
 */
export async function createClusterRunner(
  { db, project }: Store,
  local: Runner,
  context: RunnerContext,
  warn: (message: string) => void,
): Promise<Runner> {
  const broker = project.broker && (await (await import("./broker.js")).Broker.open(project.broker, db, warn));
  const remote = broker ? new RemoteLanes(db, broker, context) : undefined;
  const unlisten =
    remote && (await listen(project.database!, channelOf(context.ownerId), (signal) => remote.hear(signal)));
  // A salvage that fails is repeated by the next.
  const timer = setInterval(() => void salvageJournals(db, project.home).catch(() => {}), SALVAGE_INTERVAL).unref();
  return {
    acquire: (placement) => (remote ?? local).acquire(placement),
    recover: async (owner) => (await Promise.all([local.recover(owner), recoverJobs(db, owner)])).flat(),
    forget: (owner) => local.forget(owner),
    async close() {
      clearInterval(timer);
      await Promise.all([local.close(), remote?.close()]);
      await unlisten?.();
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
    const resultOf = (index: number): Recovered["result"] =>
      row.worker === REVOKED ? unstarted() : (ended[index] ?? interrupted(WORKER_LOST));
    return { ...job, order: job.id, resultOf };
  });
  return recoveredFrom(left);
}
