import { setImmediate as nextTurn } from "node:timers/promises";

const ITEMS_PER_SLICE = 10_000;

/** For an exclusive step: goes through a great many items, while the lease is renewed and requests are answered. */
export async function inSlices<T>(items: Iterable<T>, work: (item: T) => void): Promise<void> {
  let done = 0;
  for (const item of items) {
    work(item);
    if (++done % ITEMS_PER_SLICE === 0) await nextTurn();
  }
}
