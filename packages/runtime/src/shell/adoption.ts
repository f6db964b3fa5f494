/** Frees what dead owners had, and takes over the runs that have no owner. */
import { messageOf } from "@taskflow/sdk/errors";
import type { Runner } from "../runners/types.js";
import type { Database } from "../store/database.js";
import type { Owner } from "../store/owners.js";
import { readDeadOwners, releaseOwner } from "../store/recovery.js";
import { readOrphans } from "../store/run-reads.js";
import type { Loop } from "./loop.js";

/** How many runs are adopted at once, so that the scheduler's other work goes on meanwhile. */
const AT_ONCE = 100;

/**
 * Fences dead owners off and, once their processes are gone, frees their runs and claims. What their journals prove is
 * stored in that same commit, so no later crash can lose it.
 */
export async function releaseDeadOwners(db: Database, owner: Owner, runner: Runner): Promise<void> {
  await owner.fenceDead();
  for (const dead of await readDeadOwners(db)) {
    await releaseOwner(db, dead, await runner.recover(dead));
    await runner.forget(dead);
  }
}

export class Adopter {
  /** Set while the scheduler drains. */
  isStopped = false;
  /** The runs whose builds this process cannot read. They are reported once, and left to one that can. */
  readonly #unreadable = new Set<string>();

  constructor(
    private readonly db: Database,
    private readonly loop: Loop,
    private readonly warn: (message: string) => void,
  ) {}

  async adoptAll(): Promise<void> {
    const orphans = (await readOrphans(this.db)).filter((runId) => !this.#unreadable.has(runId));
    for (let next = 0; next < orphans.length && !this.isStopped; next += AT_ONCE)
      await Promise.all(orphans.slice(next, next + AT_ONCE).map((runId) => this.#adopt(runId)));
  }

  async #adopt(runId: string): Promise<void> {
    try {
      await this.loop.request("adopt", { runId });
    } catch (error) {
      if (this.loop.hasEnded) return;
      this.#unreadable.add(runId);
      this.warn(`Cannot adopt the run ${runId}: ${messageOf(error)}`);
    }
  }
}
