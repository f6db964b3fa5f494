/** Frees what dead owners had, and takes over the runs that have no owner. */
import { messageOf } from "@taskflow/sdk/errors";
import { completeLogs } from "../runners/lost-logs.js";
import type { Runner } from "../runners/types.js";
import type { Database } from "../store/database.js";
import type { Owner } from "../store/owners.js";
import { readDeadOwners, releaseOwner } from "../store/recovery.js";
import { readLeftDeliveries, readOrphans } from "../store/run-reads.js";
import type { Loop } from "./loop.js";
import type { SchedulerStore } from "./types.js";

/** How many runs are adopted at once, so that the scheduler's other work goes on meanwhile. */
const AT_ONCE = 100;
const RETRY_DELAY = 10_000;

/**
 * Fences dead owners off and, once their processes are gone, frees their runs and claims. What their journals prove is
 * stored in that same commit, so no later crash can lose it.
 */
export async function releaseDeadOwners({ db, logs }: SchedulerStore, owner: Owner, runner: Runner): Promise<void> {
  await owner.fenceDead();
  for (const dead of await readDeadOwners(db)) {
    const recovered = await runner.recover(dead);
    if (logs) await completeLogs(db, logs, recovered);
    await releaseOwner(db, dead, recovered);
    await runner.forget(dead);
  }
}

export class Adopter {
  /** Set while the scheduler drains. */
  isStopped = false;
  /** When each run that could not be adopted, such as for a build that cannot be read, may be tried again. */
  readonly #retryAt = new Map<string, number>();

  constructor(
    private readonly db: Database,
    private readonly loop: Loop,
    private readonly warn: (message: string) => void,
  ) {}

  adoptAll(): Promise<void> {
    return this.#adoptEach(readOrphans);
  }

  /** Takes over only the ended runs that have events to deliver. */
  adoptDeliveries(): Promise<void> {
    return this.#adoptEach(readLeftDeliveries);
  }

  async #adoptEach(read: (db: Database) => Promise<string[]>): Promise<void> {
    const orphans = (await read(this.db)).filter((runId) => (this.#retryAt.get(runId) ?? 0) <= Date.now());
    for (let next = 0; next < orphans.length && !this.isStopped; next += AT_ONCE)
      await Promise.all(orphans.slice(next, next + AT_ONCE).map((runId) => this.#adopt(runId)));
  }

  async #adopt(runId: string): Promise<void> {
    try {
      await this.loop.request("adopt", { runId });
      this.#retryAt.delete(runId);
    } catch (error) {
      if (this.loop.hasEnded) return;
      if (!this.#retryAt.has(runId)) this.warn(`Cannot adopt the run ${runId}: ${messageOf(error)}`);
      this.#retryAt.set(runId, Date.now() + RETRY_DELAY);
    }
  }
}
