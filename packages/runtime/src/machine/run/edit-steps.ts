/**
 * An edit is stored as steps in the commit that reopens the run, and then applied a step to a commit. So it takes no long
 * turn, and whoever owns the run after a crash finishes it before anything runs.
 */
import { mapKey } from "../../graph/map-key.js";
import type { DagPlan } from "../../graph/plan.js";
import { idsOf } from "../../graph/renames.js";
import { advance, chunksOf, type Span, taskIdsOf } from "../../graph/spans.js";
import type { Ending } from "../../graph/types.js";
import type { EditStepRow } from "../../store/rows.js";
import { ask, nextCommit, operate, type Routine } from "../routines.js";
import type { Command, NewRun } from "../types.js";
import { type ChildrenStep, childrenStep } from "./children.js";
import type { Changes } from "./edits.js";
import { instanceOf } from "./history.js";
import { blankRow } from "./instance.js";
import type { RunRecord } from "./record.js";
import { storeValue } from "./values.js";

/** What `EditStepRow.step` holds. `continued` is as in `Operations.resetInstances`. */
type Step =
  | { reset: Span[]; continued: string[] }
  | { stale: Span[]; isStale: boolean }
  | { marked: Span[]; ending: Ending }
  | { dropPushed: Span[] }
  | { replaced: string[] }
  | ChildrenStep;

/**
 * Resuming a run that has not ended only continues an instance that was interrupted or waits for a retry. So the tasks
 * that follow no other reset task are `continued`.
 */
export function continuedTasks({ row }: NewRun, plan: DagPlan, command: Command, { reset }: Changes): string[] {
  if (command.type !== "resume" || row.ended_at !== null) return [];
  const resetTasks = new Set(taskIdsOf(reset));
  return [...resetTasks].filter((id) => plan.find(id)?.upstream.every((upstream) => !resetTasks.has(upstream.id)));
}

/** `run` is as it was before the edit, and `plan` is the one with which it goes on. */
export function* stepsOf(
  run: NewRun,
  plan: DagPlan,
  command: Command,
  edit: Changes,
  slice: number,
): Routine<EditStepRow[]> {
  const { row } = run;
  const continued = new Set(continuedTasks(run, plan, command, edit));
  const continues = (taskId: string): boolean => continued.has(taskId);
  const children = childrenStep(run.plan, plan, edit.reset, command);
  const rows: EditStepRow[] = [];
  const add = (step: Step): unknown => rows.push({ run_id: row.run_id, seq: rows.length, step: JSON.stringify(step) });
  function* addChunks(spans: Span[], stepOf: (chunk: Span[]) => Step): Routine {
    for (const chunk of chunksOf(spans, slice)) {
      add(stepOf(chunk));
      if (rows.length % STEPS_PER_TURN === 0) yield* nextCommit();
    }
  }
  if (children) add(children);
  yield* addChunks(edit.reset, (reset) => ({ reset, continued: taskIdsOf(reset).filter(continues) }));
  yield* addChunks(edit.stale, (stale) => ({ stale, isStale: true }));
  yield* addChunks(edit.removed, (stale) => ({ stale, isStale: false }));
  if (command.type === "resume") yield* addChunks(edit.marked, (dropPushed) => ({ dropPushed }));
  // Another run that takes a result from now on takes the new one, which a mark may give at once.
  const replaced = taskIdsOf(edit.reset, edit.marked, edit.stale, edit.renamed ?? []);
  add({ replaced: replaced.flatMap((id) => idsOf(plan, id)) });
  if (command.type === "mark") {
    const value = yield* storeValue(row, edit.value);
    const ending = { state: command.state, value, reason: { type: "marked", by: command.by } } as const;
    yield* addChunks(edit.marked, (marked) => ({ marked, ending }));
  }
  return rows;
}

const STEPS_PER_TURN = 50;

/** Stores the steps, in the commit that does `first`, and applies them. */
export function* rewrite(record: RunRecord, steps: readonly EditStepRow[], first?: Routine): Routine {
  for (const step of steps) record.output.put("editSteps", step);
  if (first) yield* first;
  yield* applySteps(record, steps);
}

/** Applies stored steps. Each is removed in the commit that does it. */
export function* applySteps(record: RunRecord, rows: readonly EditStepRow[]): Routine {
  for (const row of rows) {
    const step = JSON.parse(row.step) as Step;
    if ("marked" in step) yield* mark(record, step.marked, step.ending);
    if ("cancelled" in step) yield* ask("cancelChildren", record.id, step.cancelled);
    record.output.remove("editSteps", row);
    if ("released" in step) yield* operate("releaseChildren", record.id, step.released);
    if ("reset" in step) yield* operate("resetInstances", record.id, step.reset, step.continued);
    if ("stale" in step) yield* operate("setStale", record.id, step.stale, step.isStale);
    if ("dropPushed" in step) yield* operate("dropPushed", record.id, step.dropPushed);
    if ("replaced" in step && (yield* operate("outdateReaders", record.id, step.replaced))) yield* ask("tellReaders");
  }
}

/** Removes the steps that mark instances, and gives the others. */
export function dropMarks(record: RunRecord, rows: readonly EditStepRow[]): EditStepRow[] {
  return rows.filter((row) => {
    const isMark = "marked" in (JSON.parse(row.step) as Step);
    if (isMark) record.output.remove("editSteps", row);
    return !isMark;
  });
}

function* mark(record: RunRecord, spans: readonly Span[], ending: Ending): Routine {
  const stored = new Map((yield* ask("rows", record.id, spans)).map((row) => [row.map_key, row]));
  for (const { taskId, mapIndex, count } of spans) {
    for (let offset = 0; offset < count; offset++) {
      const key = mapKey(advance(mapIndex, offset));
      const row = stored.get(key) ?? blankRow(record.id, taskId, key);
      instanceOf(record, { ...row })!.mark(ending);
    }
  }
}
