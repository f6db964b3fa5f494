/**
 * A group's `retries`. An instance that would fail is `up_for_retry` instead, and counts as failed only within its item,
 * whose cleanups and teardowns run. Nothing outside the group hears of it. Once the item has ended, its rows are reset
 * as by a clear, and the run gets a new graph.
 */
import { resetForRetry } from "../../graph/clearing.js";
import { limitedGroupsOf } from "../../graph/limited-groups.js";
import type { StoredSpan } from "../../graph/spans.js";
import { ask, type Routine } from "../routines.js";
import { type Changes, inSlices } from "./edits.js";
import type { FailedItem } from "./group-items.js";
import type { RunRecord } from "./record.js";
import { itemKey } from "./spent-retries.js";

/** What must be reset for these items to run again. It only reads. */
export function* planRetry(
  { id: runId, plan }: RunRecord,
  items: readonly FailedItem[],
  slice: number,
): Routine<Changes> {
  const [pulls, stored] = [yield* ask("pulls", runId), yield* ask("spans", runId)];
  const chosen = items.flatMap(({ group, item }) =>
    [...group.tasks].map(({ id }) => ({ taskId: id, mapIndex: item, count: 1 })),
  );
  const { reset, stale } = yield* inSlices(
    resetForRetry(plan, (span) => stored.overlapping(span), chosen, { pulls }),
    slice,
  );
  return { reset: reset.filter(({ state }) => state !== "pending"), stale, removed: [], marked: [], value: undefined };
}

/** Spends a retry of each item. The groups inside it start afresh, and those around it go on counting. */
export function countRetry(
  { plan, spentRetries }: RunRecord,
  items: readonly FailedItem[],
  reset: readonly StoredSpan[],
): void {
  const counting = new Set<string>();
  for (const { group, item } of items) {
    const around = limitedGroupsOf(plan).around.get([...group.tasks][0]!)!;
    for (const { id, depth } of around.slice(0, around.indexOf(group) + 1))
      counting.add(itemKey(id, item.slice(0, depth)));
  }
  spentRetries.forget(reset, (group, item) => counting.has(itemKey(group.id, item)));
  for (const { group, item } of items) spentRetries.spend(group, item);
}
