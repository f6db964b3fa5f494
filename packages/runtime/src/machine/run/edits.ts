/** What a clear, a resume or a mark does to a run's rows. An edit is planned on spans, so it takes little memory. */
import { isFinal } from "@taskflow/sdk/states";
import {
  type Cleared,
  type Lookup,
  type Past,
  resetForClear,
  resetForMark,
  resetForResume,
  resetForStale,
  type Resets,
  wholeTask,
} from "../../graph/clearing.js";
import { dagNamedBy, resultObstacle, rewiredTasks } from "../../graph/moving.js";
import { type DagPlan, reach, type TaskPlan } from "../../graph/plan.js";
import type { Pulls } from "../../graph/pulls.js";
import { findByAnyId, idsOf } from "../../graph/renames.js";
import { gather, type Span, type StoredSpan, type StoredSpans, subtract } from "../../graph/spans.js";
import { ask, nextCommit, type Routine } from "../routines.js";
import type { Command, CommandResult, NewRun } from "../types.js";
import { markedResult } from "./marks.js";
import { inState, listed, select } from "./selection.js";
import { cannotMove, type Target } from "./target.js";

export type EditCommand = Extract<Command, { type: "resume" | "clear" | "mark" }>;

export const NO_CHANGE: CommandResult = { total: 0, affected: [] };

export interface Changes extends Cleared {
  /** The instances that a mark ends, and the result that it gives them. For a resume, as in `resetForResume`. */
  marked: Span[];
  value: unknown;
  /** The instances of the tasks that the new build lacks. Nobody could clear them, so they stop being stale. */
  removed: Span[];
  /** Those of `removed` whose task runs again under another id. */
  renamed?: Span[];
}

export interface Edit extends Changes {
  /** Whether there is nothing to do. The run then keeps its build. */
  isEmpty: boolean;
  result: CommandResult;
}

/** It only reads. Throws if the run has no such item, or if what it keeps cannot serve the target's graph. */
export function* planEdit(run: NewRun, target: Target, command: EditCommand, slice: number): Routine<Edit> {
  const { row } = run;
  const { plan } = target;
  const moves = target.build !== row.build;
  const selected = command.type === "resume" ? [] : yield* select(row.run_id, plan, command);
  const past = {
    rewired: moves ? rewiredTasks(run.plan, plan) : [],
    pulls: yield* ask("pulls", row.run_id),
    hasSucceeded: row.state === "success",
  };
  const refreshes = command.type === "resume" ? yield* refreshedBy(run) : undefined;
  // Most clears and marks stay within their item, so of the large tasks only that is read at first.
  const isWide = command.type === "resume" || moves || (command.type === "clear" && command.also !== undefined);
  for (let near = isWide ? undefined : command; ; near = undefined) {
    const stored = yield* ask("spans", row.run_id, near);
    const changes = yield* inSlices(changesOf(plan, stored, command, selected, past, refreshes), slice);
    if (stored.fellShort) continue;

    const { marked, stale } = changes;
    let reset = changes.reset.filter(({ state }) => state !== "pending");
    const goesOn = command.type === "resume" ? row.state !== "success" : moves && isAhead(run, command);
    if (marked.length + reset.length === 0 && !goesOn) {
      const result = { ...NO_CHANGE, stale: NO_CHANGE, build: row.build };
      return { reset, stale: [], removed: [], marked, value: undefined, isEmpty: true, result };
    }
    const kept = moves ? yield* inSlices(gather(subtract(stored.all(), reset)), slice) : [];
    if (moves) reset = [...reset, ...(yield* misfits(run, target, command, kept))];
    const value = command.type === "mark" ? yield* markedResult(plan, command, marked) : undefined;
    const result: CommandResult = {
      ...listed(plan, [...marked, ...reset.filter(({ taskId }) => plan.find(taskId))]),
      ...((command.type === "mark" || marked.length > 0) && { marked: listed(plan, marked).total }),
      stale: listed(plan, stale),
      build: target.build,
      ...(moves && {
        previousBuild: row.build,
        changes: yield* ask("buildChanges", row.build, target.build, row.dag_id),
      }),
    };
    const removed = moves ? [...stored.all()].filter(({ taskId }) => !plan.find(taskId) && run.plan.find(taskId)) : [];
    const renamed = removed.filter(({ taskId }) => findByAnyId(plan, idsOf(run.plan, taskId)));
    return { reset, stale, removed, renamed, marked, value, isEmpty: false, result };
  }
}

/** What a `spread` does. In a run that has ended, a stale approval asks again only once a command opens the run. */
export function* planSpread(run: NewRun, slice: number): Routine<Changes> {
  const tasks = (yield* ask("outdatedTasks", run.row.run_id)).flatMap((id) => run.plan.find(id) ?? []);
  const hasEnded = isFinal(run.row.state);
  return yield* planResets(run.row.run_id, slice, (stored, pulls) =>
    resetForStale(run.plan, stored, tasks, { pulls, hasEnded }),
  );
}

/** The changes that `resets` finds in all of a run's stored rows. It only reads. */
export function* planResets(
  runId: string,
  slice: number,
  resets: (stored: Lookup, pulls: Pulls) => Resets,
): Routine<Changes> {
  const [pulls, stored] = [yield* ask("pulls", runId), yield* ask("spans", runId)];
  return yield* changesIn(stored, (lookup) => resets(lookup, pulls), slice);
}

/** As `planResets`, for rows that have been read. */
export function* changesIn(stored: StoredSpans, resets: (stored: Lookup) => Resets, slice: number): Routine<Changes> {
  const lookup: Lookup = (span) => stored.overlapping(span);
  const { reset, stale } = yield* inSlices(resets(lookup), slice);
  return { reset: reset.filter(({ state }) => state !== "pending"), stale, marked: [], value: undefined, removed: [] };
}

/** Lets other runs go on after each `slice` steps. A step that yields something gets what `answer` makes of it. */
export function* inSlices<T, Question, Answer>(
  steps: Generator<Question | void, T, Answer | undefined>,
  slice: number,
  answer?: (question: Question) => Routine<Answer>,
): Routine<T> {
  let step = steps.next();
  for (let count = 1; !step.done; count++) {
    if (count % slice === 0) yield* nextCommit();
    step = steps.next(answer && step.value ? yield* answer(step.value) : undefined);
  }
  return step.value;
}

/**
 * Gives a test of whether a resume runs a task's stale instances again. Unless the run has succeeded, it keeps what a
 * person's clear or mark left stale, since a resume is also how such a run is taken up.
 */
function* refreshedBy({ row, plan }: NewRun): Routine<(task: TaskPlan) => boolean> {
  if (row.state === "success") return () => true;
  const readsOthers = plan.tasks.some(({ manifest }) => manifest.kind === "waitFor" || manifest.kind === "triggerDag");
  const outdated = readsOthers ? yield* ask("outdatedTasks", row.run_id) : [];
  return ({ id }) => outdated.includes(id);
}

/** Whether a clear names a task that has yet to run, so that it has nothing to reset and must still move the run. */
function isAhead({ row, plan }: NewRun, command: Exclude<EditCommand, { type: "resume" }>): boolean {
  return !command.onlyState && !command.label && (row.ended_at === null || !plan.find(command.taskId));
}

function* changesOf(
  plan: DagPlan,
  stored: StoredSpans,
  command: EditCommand,
  selected: Span[],
  past: Past,
  refreshes: ((task: TaskPlan) => boolean) | undefined,
): Generator<void, Cleared & Pick<Edit, "marked">> {
  const lookup: Lookup = (span) => stored.overlapping(span);
  if (command.type === "resume") return yield* resetForResume(plan, lookup, past, refreshes);
  const { taskId, mapIndex, onlyState } = command;
  const task = plan.task(taskId);
  const filtered = onlyState ? yield* inState(task, selected, stored, onlyState) : command.label ? selected : undefined;
  if (command.type === "clear") {
    const others = (command.also ?? []).map((id) => wholeTask(plan.task(id).id));
    const chosen = [
      ...(filtered ?? [{ taskId, mapIndex, count: 1 }]),
      ...(onlyState ? others.flatMap((span) => [...lookup(span)].filter(({ state }) => state === onlyState)) : others),
    ];
    return { ...(yield* resetForClear(plan, lookup, chosen, command.downstream, past)), marked: [] };
  }
  const alike = yield* inState(task, selected, stored, command.state);
  const marked = yield* gather(subtract(filtered ?? selected, alike));
  return { ...(yield* resetForMark(plan, lookup, marked, command.state, past)), marked };
}

/** The kept rows that stand for nothing in the target, whose task is mapped differently. Throws if a result would be lost. */
function* misfits(
  { row, plan: before }: NewRun,
  { build, plan }: Target,
  command: EditCommand,
  kept: StoredSpan[],
): Routine<StoredSpan[]> {
  const named = command.type === "clear" ? [command.taskId, ...(command.also ?? [])].map((id) => plan.task(id)) : [];
  const cleared = new Set([
    ...named,
    ...(command.type === "clear" && command.downstream ? reach(named, "downstream") : []),
  ]);
  const dagIds = new Map<string, string | undefined>();
  for (const id of new Set([...before.tasks, ...plan.tasks].flatMap(({ manifest }) => dagNamedBy(manifest) ?? [])))
    dagIds.set(id, yield* ask("dagIdInBuild", build, id));
  const obstacle = resultObstacle(before, plan, kept, cleared, dagIds);
  if (obstacle) {
    const { taskId, presentId, problem } = obstacle;
    const cause = `it keeps what "${taskId}" gave, and in that build ${problem}`;
    throw cannotMove(row, build, cause, `clear "${presentId}" with --downstream, `);
  }
  return kept.filter(({ taskId, mapIndex, state }) => {
    if (state === "pending") return false;
    const depth = plan.find(taskId)?.depth;
    // Nothing would ever end an instance of a task that the target lacks.
    if (depth === undefined) return !isFinal(state);
    return mapIndex.length > depth || (mapIndex.length < depth && !before.find(taskId));
  });
}
