import type { Store } from "../../store.js";
import type { Database } from "../../store/database.js";
import { OwnerJobs, REVOKED, type Report } from "../../store/jobs.js";
import { channelOf } from "../../store/channel.js";
import { Listener } from "../../store/signals.js";
import { interrupted, type LeftJob, recoveredFrom, unstarted } from "../recovered.js";
import type { Job, Recovered, Runner, RunnerContext } from "../types.js";
import { AdoptedAttempts } from "./adopted-attempts.js";
import { WORKER_LOST } from "./remote-lane.js";
import { RemoteLanes } from "./remote-lanes.js";
import { salvageJournals } from "./salvage.js";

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
  const broker = project.broker && (await (await import("./broker.js")).openBroker(project.broker, db, warn));
  const listener = new Listener(project.database!, db, {
    [channelOf(context.ownerId)]: (signal) => remote?.hear(signal),
  });
  const remote: RemoteLanes | undefined = broker
    ? new RemoteLanes(db, broker, context, () => listener.hears)
    : undefined;
  if (remote) await listener.start();
  const adopted = new AdoptedAttempts(db, context.ownerId);
  // A salvage that fails is repeated by the next.
  const timer = setInterval(() => void salvageJournals(db, project.home).catch(() => {}), SALVAGE_INTERVAL).unref();
  return {
    acquire: (placement, isQuick) => (remote ? remote.acquire(placement) : local.acquire(placement, isQuick)),
    recover: async (owner) => (await Promise.all([local.recover(owner), recoverJobs(db, owner)])).flat(),
    adopt: (where, heard) => adopted.adopt(where, heard),
    holdsOnlyCopy: () => local.holdsOnlyCopy?.() ?? false,
    forget: (owner) => local.forget(owner),
    async close() {
      clearInterval(timer);
      adopted.close();
      await Promise.all([local.close(), remote?.close()]);
      await listener.close();
    },
  };
}

/** Takes back the jobs of a fenced owner that no worker has claimed. The others go on. */
async function recoverJobs(db: Database, owner: string): Promise<Recovered[]> {
  const jobs = new OwnerJobs(db, owner);
  await jobs.revoke();
  const left = (await jobs.withContent()).map((row): LeftJob<Recovered["result"]> => {
    const job = JSON.parse(row.job) as Job;
    const { ended } = JSON.parse(row.report ?? '{"ended":{}}') as Report;
    const resultOf = (place: number): Recovered["result"] => {
      if (row.worker === REVOKED) return unstarted();
      return (
        ended[place] ??
        (row.done || row.lost ? interrupted(WORKER_LOST) : { job: row.id, place, needs: job.needs ?? [] })
      );
    };
    return { ...job, order: job.id, resultOf };
  });
  return recoveredFrom(left);
}
