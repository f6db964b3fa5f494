/**
 * Keeps the keys of `maxActiveBy` from holding each other up. Instances wait in one line whatever their keys. Those that
 * reach its front while their key is busy are set aside, so a dispatch looks at the busy keys and at no others.
 */
import TinyQueue from "tinyqueue";
import type { Need } from "../limits/limit.js";
import type { Claims } from "./claims.js";
import { byRank, firstOf, type ReadyRange } from "./range.js";

/** The keys that one job holds, each with how many of its attempts have not ended. */
export type HeldKeys = Map<string, { needs: readonly Need[]; left: number }>;

export class BusyKeys {
  /** By key. */
  readonly aside = new Map<string, TinyQueue<ReadyRange>>();

  /** @param prefixes The line's needs that are `byKey`. */
  constructor(
    private readonly line: { readonly ranges: TinyQueue<ReadyRange>; reason: Need["reason"] | undefined },
    private readonly prefixes: readonly Need[],
  ) {}

  /** Starts a dispatch: each key that has room again gets its first range back in line. */
  recallFree(claims: Claims): void {
    for (const [key, ranges] of this.aside) {
      const first = firstOf(ranges);
      if (!first || !claims.refusal(this.#needsOf(key), first)) this.#recall(key);
    }
  }

  /** Sets aside the line's first instances, up to one whose key has room or is `held` by the job that is being filled. */
  skip(claims: Claims, held?: HeldKeys): void {
    const { ranges } = this.line;
    for (let range = firstOf(ranges); range; range = firstOf(ranges)) {
      const key = range.keyAt(0);
      const reason = held?.has(key) ? undefined : claims.refusal(this.#needsOf(key), range);
      if (!reason) return;
      let count = 1;
      while (count < range.count && range.keyAt(count) === key) count++;
      const busy = count < range.count ? range.splitOff(count) : ranges.pop()!;
      busy.holder = { reason };
      if (!this.aside.has(key)) this.aside.set(key, new TinyQueue([], byRank));
      this.aside.get(key)!.push(busy);
    }
  }

  /** Takes a key for one more attempt of a job. Its attempts run one after another, so they share one claim on it. */
  take(key: string, claims: Claims, held: HeldKeys): void {
    if (!held.has(key)) {
      held.set(key, { needs: this.#needsOf(key), left: 0 });
      claims.take(held.get(key)!.needs);
    }
    held.get(key)!.left++;
    this.#recall(key);
  }

  #recall(key: string): void {
    const ranges = this.aside.get(key);
    if (!ranges) return;
    if (firstOf(ranges)) {
      ranges.peek()!.holder = this.line;
      this.line.ranges.push(ranges.pop()!);
    }
    if (ranges.length === 0) this.aside.delete(key);
  }

  #needsOf(key: string): Need[] {
    return this.prefixes.map(({ resource, amount, size, shared, reason }) => ({
      resource: resource + key,
      amount,
      size,
      shared,
      reason,
    }));
  }
}
