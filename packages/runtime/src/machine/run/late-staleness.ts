/** The stale results that no edit can foresee, and that show only when a run is about to end. */
import { resetForOverruled, resetForStale } from "../../graph/clearing.js";
import { chunksOf } from "../../graph/spans.js";
import type { InstanceId, RunGraph } from "../../graph/types.js";
import { ask, nextCommit, operate, type Routine } from "../routines.js";
import { rewrite, stepsOf } from "./edit-steps.js";
import { planResets } from "./edits.js";
import type { RunRecord } from "./record.js";
import { readEncoded } from "./values.js";

/** Makes stale the instances that started after a result which they read had become so. */
export function* staleLateReaders({ id, plan }: RunRecord, slice: number): Routine {
  yield* nextCommit();
  const { stale } = yield* planResets(id, slice, (stored, pulls) =>
    resetForStale(plan, stored, plan.tasks, { pulls, hasEnded: true }),
  );
  for (const spans of chunksOf(stale, slice)) yield* operate("setStale", id, spans, true);
}

/** Makes stale what succeeded on a path that is no longer chosen, and all that read it. */
export function* staleOverruled(record: RunRecord, graph: RunGraph, slice: number): Routine {
  const { id, plan, row } = record;
  yield* nextCommit();
  const stored = yield* ask("spans", id);
  const isMarked = (at: InstanceId): boolean =>
    [...stored.overlapping({ ...at, count: 1 })].some(({ reason }) => reason === "marked");
  const search = graph.overruled(isMarked);
  let step = search.next();
  for (let count = 1; !step.done; count++) {
    if (count % slice === 0) yield* nextCommit();
    step = search.next(step.value && (yield* readEncoded(row.build, step.value)));
  }
  const overruled = step.value;
  if (overruled.length === 0) return;
  const changes = yield* planResets(id, slice, (lookup, pulls) => resetForOverruled(plan, lookup, overruled, pulls));
  if (changes.stale.length === 0) return;
  record.sawStale = true;
  yield* rewrite(record, yield* stepsOf(record, { type: "spread" }, changes, slice));
}
