/** The instances that a command names. */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { TaskState } from "@taskflow/sdk/states";
import { instanceName } from "../../graph/map-key.js";
import type { DagPlan, TaskPlan } from "../../graph/plan.js";
import { advance, gather, holds, type Span, type StoredSpan, type StoredSpans, subtract } from "../../graph/spans.js";
import { ask, type Routine } from "../routines.js";
import type { Listed, Selection } from "../types.js";
import type { Instance } from "./instance.js";

const MOST_LISTED = 1000;

/** A task's instances at or below an index, with or without rows. Throws if there is no such task or item. */
export function* select(runId: string, plan: DagPlan, { taskId, mapIndex, label }: Selection): Routine<Span[]> {
  if (label) return yield* ask("labelledSpans", runId, { taskId, mapIndex }, label);
  const all = yield* ask("expandedSpans", runId, plan.task(taskId));
  const selected = all.flatMap((span) => {
    if (span.mapIndex.length === mapIndex.length) return holds(span, mapIndex) ? [{ taskId, mapIndex, count: 1 }] : [];
    return mapIndex.every((index, depth) => index === span.mapIndex[depth]) ? [span] : [];
  });
  if (selected.length > 0 || mapIndex.length === 0) return selected;
  const last = all.at(-1);
  const has = last?.mapIndex.length
    ? `Its last is ${instanceName(taskId, advance(last.mapIndex, last.count - 1))}.`
    : "It has no mapped instances, so leave the map index out.";
  throw new TaskflowError("not_found", `Task "${taskId}" has no instance ${instanceName(taskId, mapIndex)}. ${has}`);
}

/** The selected instances that are in a state. One that has not started counts as its run's pages show it. */
export function* inState(
  task: TaskPlan,
  selected: Span[],
  stored: StoredSpans,
  state: TaskState,
): Generator<void, Span[]> {
  function* rows(): Generator<StoredSpan> {
    for (const span of selected)
      for (const row of stored.overlapping(span)) if (row.mapIndex.length === span.mapIndex.length) yield row;
  }
  const takesUnstarted = state === "pending" || (state === "queued" && !task.inMappedGroup);
  if (!takesUnstarted) return yield* gather(rows(), (row) => row.state === state);
  const others = yield* gather(rows(), (row) => row.state !== state && row.state !== "pending");
  return yield* gather(subtract(selected, others));
}

/** The instances that one of the spans holds. */
export function among(instances: Iterable<Instance>, spans: readonly Span[]): Set<Instance> {
  const own = [...instances].map((one) => ({ taskId: one.task.id, mapIndex: one.mapIndex, count: 1, one }));
  const found = new Set(own.map(({ one }) => one));
  if (own.length > 0) for (const { one } of subtract(own, spans)) found.delete(one);
  return found;
}

/** Counts the instances, and lists the first in the order of the plan's tasks. */
export function listed(plan: DagPlan, spans: readonly Span[]): Listed {
  const position = ({ taskId }: Span): number => plan.find(taskId)?.index ?? plan.tasks.length;
  const result: Listed = { total: 0, affected: [] };
  const byTask: Span[][] = [];
  for (const span of spans) {
    result.total += span.count;
    const own = (byTask[position(span)] ??= []);
    if (own.length < MOST_LISTED) own.push(span);
  }
  for (const { taskId, mapIndex, count } of byTask.flat()) {
    for (let offset = 0; offset < count && result.affected.length < MOST_LISTED; offset++)
      result.affected.push({ taskId, mapIndex: advance(mapIndex, offset) });
  }
  return result;
}
