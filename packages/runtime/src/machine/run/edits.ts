/**
 * What a clear, a resume or a mark does to a run's rows. An edit is planned on spans, stored as steps in the commit that
 * reopens the run, and then applied a step to a commit. So it takes neither long turns nor much memory, and whoever
 * owns the run after a crash finishes it before anything runs.
 */
import { TaskflowError, type ErrorInfo } from "@taskflow/sdk/errors";
import type { TaskState } from "@taskflow/sdk/states";
import { type Lookup, resetForClear, resetForMark, resetForResume, type Resets } from "../../graph/clearing.js";
import { instanceName, mapKey } from "../../graph/map-key.js";
import type { DagPlan } from "../../graph/plan.js";
import { advance, chunksOf, offsetFrom, type Span, type StoredSpan, type StoredSpans } from "../../graph/spans.js";
import type { InstanceId } from "../../graph/types.js";
import type { EditStepRow } from "../../store/rows.js";
import { ask, nextCommit, operate, type Routine } from "../routines.js";
import type { Command, CommandResult } from "../types.js";
import { instanceOf } from "./history.js";
import { blankRow } from "./instance.js";
import type { Ending } from "./next-step.js";
import type { RunRecord } from "./record.js";

export type EditCommand = Extract<Command, { type: "resume" | "clear" | "mark" }>;

export interface Edit {
  /** The instances that go back to `pending`. */
  reset: Span[];
  /** The instances that a mark ends. */
  marked: Span[];
}

/** What `EditStepRow.step` holds. `continued` is as in `Operations.resetInstances`. */
type Step = { reset: Span[]; continued: string[] } | { marked: Span[]; ending: Ending };

const MOST_LISTED = 1000;
const UNFINISHED: readonly TaskState[] = ["running", "waiting", "queued", "pending"];

/** It only reads. Throws if the command names a task or an item that the run does not have. */
export function* planEdit(runId: string, plan: DagPlan, command: EditCommand, slice: number): Routine<Edit> {
  const selected = command.type === "resume" ? [] : yield* select(runId, plan, command);
  // Most clears and marks stay within their item, so of the large tasks only that is read at first.
  for (let near = command.type === "resume" ? undefined : command; ; near = undefined) {
    const stored = yield* ask("spans", runId, near);
    const resets = resetsOf(plan, stored, command);
    let step = resets.next();
    for (let count = 1; !step.done; step = resets.next()) if (count++ % slice === 0) yield* nextCommit();
    const reset = step.value.filter(({ state }) => state !== "pending");
    if (!stored.fellShort) return { reset, marked: command.type === "mark" ? selected : [] };
  }
}

function* resetsOf(plan: DagPlan, stored: StoredSpans, command: EditCommand): Resets {
  const lookup: Lookup = (span) => stored.overlapping(span);
  if (command.type === "clear") return yield* resetForClear(plan, lookup, command);
  if (command.type === "mark") return yield* resetForMark(plan, lookup, command);
  function* ended(span: Span): Generator<StoredSpan> {
    for (const each of lookup(span)) if (!UNFINISHED.includes(each.state) && !isMisfit(plan, each)) yield each;
  }
  return [...(yield* resetForResume(plan, ended)), ...[...stored.all()].filter((span) => isMisfit(plan, span))];
}

/** In another build a task may be mapped differently. What it did before then stands for nothing. */
function isMisfit(plan: DagPlan, { taskId, mapIndex, state, reason }: StoredSpan): boolean {
  const depth = plan.find(taskId)?.depth ?? mapIndex.length;
  return mapIndex.length > depth || (mapIndex.length < depth && state === "success" && reason !== "marked");
}

/** A task's instances at or below an index, with or without rows. Throws if there is no such task or item. */
export function* select(runId: string, plan: DagPlan, { taskId, mapIndex }: InstanceId): Routine<Span[]> {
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

function holds(span: Span, mapIndex: InstanceId["mapIndex"]): boolean {
  const offset = offsetFrom(span.mapIndex, mapIndex) ?? -1;
  return offset >= 0 && offset < span.count;
}

export function touches({ reset, marked }: Edit, taskId: string, mapIndex: InstanceId["mapIndex"]): boolean {
  return [reset, marked].some((spans) => spans.some((span) => span.taskId === taskId && holds(span, mapIndex)));
}

/** Counts the instances, and lists the first in the order of the plan's tasks. */
export function resultOf(plan: DagPlan, spans: readonly Span[]): CommandResult {
  const position = ({ taskId }: Span): number => plan.find(taskId)?.index ?? plan.tasks.length;
  const result: CommandResult = { total: 0, affected: [] };
  for (const { taskId, mapIndex, count } of spans.toSorted((a, b) => position(a) - position(b))) {
    result.total += count;
    for (let offset = 0; offset < count && result.affected.length < MOST_LISTED; offset++)
      result.affected.push({ taskId, mapIndex: advance(mapIndex, offset) });
  }
  return result;
}

/**
 * Resuming a run that has not ended only continues an instance that was interrupted or waits for a retry. So the tasks
 * that follow no other reset task are `continued`.
 */
export function stepsOf({ row, plan }: RunRecord, command: EditCommand, edit: Edit, slice: number): EditStepRow[] {
  const resetTasks = new Set(edit.reset.map(({ taskId }) => taskId));
  const continues = (taskId: string): boolean =>
    command.type === "resume" &&
    row.ended_at === null &&
    !plan.find(taskId)?.upstream.some(({ id }) => resetTasks.has(id));
  const steps: Step[] = [];
  for (const reset of chunksOf(edit.reset, slice))
    steps.push({ reset, continued: reset.map(({ taskId }) => taskId).filter(continues) });
  if (command.type === "mark") {
    const ending = { state: command.state, reason: { type: "marked", by: command.by } } as const;
    for (const marked of chunksOf(edit.marked, slice)) steps.push({ marked, ending });
  }
  return steps.map((step, seq) => ({ run_id: row.run_id, seq, step: JSON.stringify(step) }));
}

/** Applies stored steps. Each is removed in the commit that does it. */
export function* applySteps(record: RunRecord, rows: readonly EditStepRow[]): Routine {
  for (const row of rows) {
    const step = JSON.parse(row.step) as Step;
    if ("marked" in step) yield* mark(record, step.marked, step.ending);
    record.output.remove("editSteps", row);
    if ("reset" in step) yield* operate("resetInstances", record.id, step.reset, step.continued);
  }
}

function* mark(record: RunRecord, spans: readonly Span[], ending: Ending): Routine {
  const stored = new Map((yield* ask("rows", record.id, spans)).map((row) => [row.map_key, row]));
  for (const { taskId, mapIndex, count } of spans) {
    for (let offset = 0; offset < count; offset++) {
      const key = mapKey(advance(mapIndex, offset));
      const row = stored.get(key) ?? blankRow(record.id, taskId, key);
      // Marking a success as one keeps its result, and marking a failure keeps what went wrong.
      const error = row.error === null ? undefined : (JSON.parse(row.error) as ErrorInfo);
      instanceOf(record, row)!.end(
        row.state === ending.state ? { value: row.value ?? undefined, error, ...ending } : ending,
      );
    }
  }
}
