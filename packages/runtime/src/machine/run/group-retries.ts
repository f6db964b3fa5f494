/**
 * A group's `retries`. An instance that would fail is `up_for_retry` instead, and counts as failed only within its item,
 * whose cleanups and teardowns run. Nothing outside the group hears of it. Once the item has ended, its rows are reset
 * as by a clear, and the run gets a new graph.
 */
import { resetForRetry } from "../../graph/clearing.js";
import type { StoredSpan } from "../../graph/spans.js";
import type { Routine } from "../routines.js";
import { type Changes, planResets } from "./edits.js";
import type { FailedItem } from "./group-items.js";
import type { RunRecord } from "./record.js";
import { itemKey, itemKeysAround } from "./spent-retries.js";

/** What must be reset for these items to run again. It only reads. */
export function planRetry(run: RunRecord, items: readonly FailedItem[], slice: number): Routine<Changes> {
  const chosen = items.flatMap(({ group, item }) =>
    [...group.tasks].map(({ id }) => ({ taskId: id, mapIndex: item, count: 1 })),
  );
  return planResets(run.id, slice, (stored, pulls) => resetForRetry(run.plan, stored, chosen, { pulls }));
}

/** Spends a retry of each item. The groups inside it start afresh, and those around it go on counting. */
export function countRetry(
  { plan, spentRetries }: RunRecord,
  items: readonly FailedItem[],
  reset: readonly StoredSpan[],
): void {
  const counting = new Set(items.flatMap(({ group, item }) => itemKeysAround(plan, group, item)));
  spentRetries.forget(reset, (group, item) => counting.has(itemKey(group.id, item)));
  for (const { group, item } of items) spentRetries.spend(group, item);
}
