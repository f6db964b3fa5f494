/**
 * What this owner holds and wants of each resource, beside what the others do. A claim grows only in a commit that has
 * read the others', and the stored claims are derived anew in every commit, so none can leak.
 */
import type { ClaimRow } from "../../store/rows.js";
import type { Need } from "../limits/limit.js";
import type { Output } from "../output.js";
import type { ReadyRange } from "./range.js";

type Wish = Pick<ClaimRow, "wanted" | "wanted_priority" | "wanted_since">;

const NO_WISH: Wish = { wanted: 0, wanted_priority: 0, wanted_since: 0 };

interface Resource {
  shared: boolean;
  /** The sum of what this owner's jobs need. */
  held: number;
  /** What the first range that was refused in the last dispatch needs. Nothing behind that range may pass. */
  wish: Wish;
  stored: ClaimRow | undefined;
}

export class Claims {
  readonly #resources = new Map<string, Resource>();
  #others = new Map<string, ClaimRow[]>();

  constructor(private readonly owner: string) {}

  /** Whether a range waits for something that another owner holds or wants. */
  get contended(): boolean {
    for (const [name, { wish }] of this.#resources) if (wish !== NO_WISH && this.#others.has(name)) return true;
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
    for (const resource of this.#resources.values()) resource.wish = NO_WISH;
  }

  /** Whether `range` may take what it needs now. If not, room is saved for it. */
  admits(need: Need, range: ReadyRange): boolean {
    const resource = this.#resource(need);
    // What can never fit must not hold up the rest.
    if (need.amount > need.size || resource.wish !== NO_WISH) return false;
    let taken = resource.held;
    for (const claim of this.#others.get(need.resource) ?? []) {
      const order = range.priority - claim.wanted_priority || claim.wanted_since - range.queuedAt;
      const isAhead = order < 0 || (order === 0 && claim.owner < this.owner);
      taken += claim.held + (isAhead ? claim.wanted : 0);
    }
    if (taken + need.amount <= need.size) return true;
    resource.wish = { wanted: need.amount, wanted_priority: range.priority, wanted_since: range.queuedAt };
    return false;
  }

  take(needs: readonly Need[]): void {
    for (const need of needs) this.#resource(need).held += need.amount;
  }

  giveBack(needs: readonly Need[]): void {
    for (const need of needs) this.#resource(need).held -= need.amount;
  }

  /** Buffers the claims that differ from the stored ones. A chain takes back the slot that it freed, and writes none. */
  publish(output: Output): void {
    for (const [name, resource] of this.#resources) {
      const { shared, held, wish, stored } = resource;
      if (held === 0 && wish === NO_WISH) {
        if (stored) output.remove("claims", stored);
        this.#resources.delete(name);
      } else if (shared && !(stored?.held === held && isSame(stored, wish))) {
        output.put("claims", (resource.stored = { owner: this.owner, resource: name, held, ...wish }));
      }
    }
  }

  #resource({ resource: name, shared }: Need): Resource {
    let resource = this.#resources.get(name);
    if (!resource) this.#resources.set(name, (resource = { shared, held: 0, wish: NO_WISH, stored: undefined }));
    return resource;
  }
}

function isSame(a: Wish, b: Wish): boolean {
  return a.wanted === b.wanted && a.wanted_priority === b.wanted_priority && a.wanted_since === b.wanted_since;
}
