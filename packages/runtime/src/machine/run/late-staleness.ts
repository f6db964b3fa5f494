/** The stale results that no edit can foresee, and that show only when a run is about to end. */
import { resetForOverruled, resetForStale } from "../../graph/clearing.js";
import { chunksOf, type StoredSpans } from "../../graph/spans.js";
import type { InstanceId, RunGraph, StoredValue } from "../../graph/types.js";
import { ask, operate, type Routine } from "../routines.js";
import { rewrite, stepsOf } from "./edit-steps.js";
import { changesIn, inSlices } from "./edits.js";
import type { RunRecord } from "./record.js";
import { readEncoded } from "./values.js";

/**
 * Makes stale what succeeded on a path that is no longer chosen, the instances that started after a result which they
 * read had become stale, and all that read those. Gives the spans from before that, if it had to read them.
 */
export function* staleLate(record: RunRecord, graph: RunGraph, slice: number): Routine<StoredSpans | undefined> {
  const { id, plan, sawStale } = record;
  if (!graph.mayBeOverruled && !sawStale) return undefined;
  const stored = yield* ask("spans", id);
  const overruled = graph.mayBeOverruled ? yield* overruledIn(record, graph, stored, slice) : [];
  if (overruled.length === 0 && !sawStale) return stored;
  const pulls = yield* ask("pulls", id);

  const changes = yield* changesIn(stored, (lookup) => resetForOverruled(plan, lookup, overruled, pulls), slice);
  if (changes.stale.length > 0) {
    record.sawStale = true;
    yield* rewrite(record, yield* stepsOf(record, record.plan, { type: "spread" }, changes, slice));
  }
  if (!sawStale) return stored;
  const past = { pulls, hasEnded: true };
  const { stale } = yield* changesIn(stored, (lookup) => resetForStale(plan, lookup, plan.tasks, past), slice);
  const late = stale.filter(({ isStale }) => !isStale);
  for (const spans of chunksOf(late, slice)) yield* operate("setStale", id, spans, true);
  return stored;
}

function overruledIn({ row }: RunRecord, graph: RunGraph, stored: StoredSpans, slice: number): Routine<InstanceId[]> {
  const isMarked = (at: InstanceId): boolean =>
    [...stored.overlapping({ ...at, count: 1 })].some(({ reason }) => reason === "marked");
  return inSlices(graph.overruled(isMarked), slice, (handle: StoredValue) => readEncoded(row.build, handle));
}
