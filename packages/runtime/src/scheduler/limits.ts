/**
 * Pools and `maxActive` limits, across every process that shares the store. Each owner publishes one claim per limit:
 * what it holds, and what its first blocked task wants. A claim grows only inside a transaction that has read the
 * others', and goes when its owner's processes are gone, so there is no counter to leak.
 */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Queries } from "../store/database.js";
import { CLAIMS, type ClaimRow } from "../store/rows.js";
import type { Entry } from "./live-run.js";
import type { Writes } from "./writes.js";

export class Limit {
  held = 0;
  /** The first entry that this limit blocked in the last dispatch. Nothing behind it may pass. */
  blocked: { entry: Entry; amount: number } | undefined;
  others: ClaimRow[] = [];
  /** The claim as it is stored. */
  published: ClaimRow | undefined;

  /** `owner` is absent for a limit that only this process counts. */
  constructor(
    public size: number,
    readonly owner?: string,
  ) {}

  /** Whether `entry` may take `amount` now. If not, it becomes the one that the limit makes room for. */
  admits(entry: Entry, amount: number): boolean {
    // What can never fit must not hold up the rest.
    if (amount > this.size || this.blocked) return false;
    let taken = this.held;
    for (const claim of this.others) taken += claim.held + (this.#isAhead(claim, entry) ? claim.wanted : 0);
    if (taken + amount <= this.size) return true;
    this.blocked = { entry, amount };
    return false;
  }

  /** Whether a task that came now would not have to wait for what is held or wanted. */
  get hasRoom(): boolean {
    return this.others.reduce((taken, claim) => taken + claim.held + claim.wanted, this.held) < this.size;
  }

  #isAhead(claim: ClaimRow, entry: Entry): boolean {
    const order = entry.priority - claim.wanted_priority || claim.wanted_since - entry.queuedAt;
    return order < 0 || (order === 0 && claim.owner < this.owner!);
  }
}

/** Owner, pools and claims in one round trip. */
const SNAPSHOT = `
  SELECT owner, resource, held, wanted, wanted_priority, wanted_since FROM claims WHERE owner <> ?
  UNION ALL SELECT '', 'pool:' || name, slots, 0, 0, 0 FROM pools
  UNION ALL SELECT id, '', 0, 0, 0, 0 FROM owners WHERE id = ?`;

export function lostOwnership(): TaskflowError {
  return new TaskflowError(
    "conflict",
    "This scheduler was unresponsive for longer than its lease, so others took its runs over and it has stopped. Start it again.",
  );
}

export class Limits {
  readonly #shared = new Map<string, Limit>();
  #pools = new Map<string, number>();

  constructor(private readonly owner: string) {}

  pool(name: string): Limit {
    return this.#limit(`pool:${name}`);
  }

  /** The sizes of the pools, as of the last `refresh`. */
  get pools(): ReadonlyMap<string, number> {
    return this.#pools;
  }

  task(dagId: string, taskId: string, size: number): Limit {
    const limit = this.#limit(`task:${JSON.stringify([dagId, taskId])}`);
    limit.size = size;
    return limit;
  }

  #limit(resource: string): Limit {
    const limit = this.#shared.get(resource) ?? new Limit(0, this.owner);
    this.#shared.set(resource, limit);
    return limit;
  }

  /** Whether a task waits for something that another process holds or wants. */
  get contended(): boolean {
    return [...this.#shared.values()].some((limit) => limit.blocked && limit.others.length > 0);
  }

  /** Reads the pools' sizes and the other owners' claims. Throws if this owner has been fenced off. */
  async refresh(queries: Queries): Promise<void> {
    const rows = await queries.all<ClaimRow>(SNAPSHOT, [this.owner, this.owner]);
    if (!rows.some((row) => row.owner === this.owner)) throw lostOwnership();
    for (const name of this.#pools.keys()) this.pool(name).size = 0;
    for (const limit of this.#shared.values()) limit.others = [];
    this.#pools = new Map();
    for (const row of rows) {
      if (row.owner === "") {
        this.#limit(row.resource).size = row.held;
        this.#pools.set(row.resource.slice("pool:".length), row.held);
      } else if (row.owner !== this.owner) this.#limit(row.resource).others.push(row);
    }
  }

  /** Starts a dispatch. */
  unblock(): void {
    for (const limit of this.#shared.values()) limit.blocked = undefined;
  }

  /** Buffers the claims that differ from the stored ones. A chain takes back the slot that it freed, and writes none. */
  publish(writes: Writes): void {
    for (const [resource, limit] of this.#shared) {
      const { held, blocked, published } = limit;
      const wanted = blocked?.amount ?? 0;
      const [priority, since] = blocked ? [blocked.entry.priority, blocked.entry.queuedAt] : [0, 0];
      const same = published
        ? published.held === held &&
          published.wanted === wanted &&
          published.wanted_priority === priority &&
          published.wanted_since === since
        : held + wanted === 0;
      if (same) continue;
      const claim = { owner: this.owner, resource, held, wanted, wanted_priority: priority, wanted_since: since };
      limit.published = held + wanted > 0 ? claim : undefined;
      if (limit.published) writes.put(CLAIMS, claim);
      else writes.remove(CLAIMS, claim);
    }
  }
}
