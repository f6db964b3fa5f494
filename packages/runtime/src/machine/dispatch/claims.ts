/**
 * What this owner holds and wants of each resource, beside what the others do. A claim grows only in a commit that has
 * checked the others', and the stored claims are derived anew in every commit, so none can leak.
 *
 * Room is saved for a refused range in all its pools at once, so it cannot starve. Other owners hear of that only if the
 * range is this owner's first in each of those pools. The oldest `Wish` among all owners then waits only for running
 * jobs, so no ranges wait for each other in a circle.
 */
import type { Reason } from "../../graph/types.js";
import type { ClaimRow } from "../../store/rows.js";
import type { Need } from "../limits/limit.js";
import type { Output } from "../output.js";
import type { ReadyRange } from "./range.js";
import type { Starts } from "./starts.js";

type Wish = Pick<ClaimRow, "wanted" | "wanted_priority" | "wanted_since">;

const NO_WISH: Wish = { wanted: 0, wanted_priority: 0, wanted_since: 0 };

interface Resource {
  shared: boolean;
  /** The sum of what this owner's jobs need. */
  held: number;
  /** How much is saved for the ranges that were refused in the last dispatch. */
  saved: number;
  /** Whether a refused range found too little room in this very resource. No range behind it may then take any. */
  isClosed: boolean;
  /** What other owners are asked to leave free. */
  wish: Wish;
  stored: ClaimRow | undefined;
}

export class Claims {
  readonly #resources = new Map<string, Resource>();
  #others = new Map<string, ClaimRow[]>();

  constructor(
    private readonly owner: string,
    readonly starts: Starts,
  ) {}

  /** Whether a range waits for something that another owner holds or wants. */
  get contended(): boolean {
    for (const [name, { saved }] of this.#resources) if (saved > 0 && this.#others.has(name)) return true;
    return false;
  }

  /** Whether the store has a claim that `publish` might now change. */
  get mayBeOutdated(): boolean {
    for (const { held, stored } of this.#resources.values())
      if (stored && (stored.wanted > 0 || stored.held !== held)) return true;
    return false;
  }

  setOthers(claims: readonly ClaimRow[]): void {
    this.#others = new Map();
    for (const claim of claims) this.#others.set(claim.resource, [...(this.#others.get(claim.resource) ?? []), claim]);
  }

  /** Starts a dispatch. */
  forgetWishes(): void {
    this.starts.wakeAt = Infinity;
    for (const resource of this.#resources.values()) {
      resource.saved = 0;
      resource.isClosed = false;
      resource.wish = NO_WISH;
    }
  }

  /** Why `range` may not take all that it needs now. Room is then saved for it. */
  refusal(needs: readonly Need[], range: ReadyRange): Reason | undefined {
    for (const need of needs) {
      if (this.#fits(need, range)) continue;
      this.#save(need.ofPool ? needs.filter(({ ofPool }) => ofPool) : [need], range);
      return need.reason;
    }
    return undefined;
  }

  #fits(need: Need, range: ReadyRange): boolean {
    const { held, saved, isClosed } = this.#resource(need);
    if (isClosed) return false;
    let room = need.size - need.amount - held - saved;
    for (const claim of this.#others.get(need.resource) ?? []) {
      const order = range.priority - claim.wanted_priority || claim.wanted_since - range.queuedAt;
      const isAhead = order < 0 || (order === 0 && claim.owner < this.owner);
      room -= claim.held + (isAhead ? claim.wanted : 0);
    }
    return need.per === undefined ? room >= 0 : this.starts.areWithin(need, room);
  }

  #save(needs: readonly Need[], range: ReadyRange): void {
    // What can never fit, or is not yet at the front of a full pool's line, must not hold up the rest.
    if (needs.some((need) => need.amount > need.size || this.#resource(need).isClosed)) return;
    const isFirst = needs.every((need) => this.#resource(need).saved === 0);
    for (const need of needs) {
      const resource = this.#resource(need);
      resource.isClosed = !this.#fits(need, range);
      const wanted = (resource.saved = Math.min(resource.saved + need.amount, need.size));
      if (isFirst) resource.wish = { wanted, wanted_priority: range.priority, wanted_since: range.queuedAt };
      else if (resource.wish !== NO_WISH) resource.wish.wanted = wanted;
    }
  }

  take(needs: readonly Need[]): void {
    for (const need of needs) this.#resource(need).held += need.amount;
  }

  giveBack(needs: readonly Need[]): void {
    for (const need of needs) this.#resource(need).held -= need.amount;
  }

  /** Buffers the claims that differ from the stored ones. A chain takes back the slot that it freed, and writes none. */
  publish(output: Output): void {
    this.starts.publish(output);
    for (const [name, resource] of this.#resources) {
      const { shared, held, saved, wish, stored } = resource;
      if (held === 0 && wish === NO_WISH) {
        if (stored) output.remove("claims", stored);
        resource.stored = undefined;
        if (saved === 0) this.#resources.delete(name);
      } else if (shared && !(stored?.held === held && isSame(stored, wish))) {
        output.put("claims", (resource.stored = { owner: this.owner, resource: name, held, ...wish }));
      }
    }
  }

  #resource({ resource: name, shared }: Need): Resource {
    let resource = this.#resources.get(name);
    if (!resource)
      this.#resources.set(
        name,
        (resource = { shared, held: 0, saved: 0, isClosed: false, wish: NO_WISH, stored: undefined }),
      );
    return resource;
  }
}

function isSame(a: Wish, b: Wish): boolean {
  return a.wanted === b.wanted && a.wanted_priority === b.wanted_priority && a.wanted_since === b.wanted_since;
}
