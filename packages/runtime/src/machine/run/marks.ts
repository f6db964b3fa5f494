/** The result that a mark gives. */
import { invalidField, isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import type { TaskManifest } from "@taskflow/sdk/manifest";
import type { DagPlan } from "../../graph/plan.js";
import { mappedOver, readersOf } from "../../graph/reads.js";
import type { Span } from "../../graph/spans.js";
import { ask, type Routine } from "../routines.js";
import type { Command } from "../types.js";

export type Mark = Extract<Command, { type: "mark" }>;

/** Throws if the result is missing although a reader needs one, or does not fit. */
export function* markedResult(
  plan: DagPlan,
  { taskId, state, result }: Mark,
  marked: readonly Span[],
): Routine<unknown> {
  const { manifest, depth } = plan.task(taskId);
  if (result !== undefined && state !== "success")
    throw invalidField("result", `A task that is marked ${state} has no result.`);
  if (state !== "success" || marked.length === 0) return undefined;
  const reader = strictReader(plan, taskId);
  if ((reader || result !== undefined) && marked.some(({ mapIndex }) => mapIndex.length < depth)) {
    const message = `The list of "${taskId}" is not known, so it has no items to give a result to. Repair or mark the task that makes the list.`;
    throw new TaskflowError("conflict", message);
  }
  if (result === undefined && reader) {
    const each = depth > 0 ? " Each marked item gets it." : "";
    throw invalidField(
      "result",
      `"${reader}" reads the result of "${taskId}", and cannot take undefined. Give one with --result JSON.${each}`,
    );
  }
  if (result === undefined) return undefined;
  if (manifest.kind === "approval" && manifest.form) return yield* answerOf(manifest, result);
  if (manifest.kind === "branch" || manifest.kind === "match" || manifest.kind === "shortCircuit")
    throw invalidField(
      "result",
      `"${taskId}" decides which tasks run, so it cannot be given a result. Mark those tasks instead.`,
    );
  for (const [input, reader, shape] of plan.dag.types?.taken ?? [])
    if (input === taskId) result = yield* ask("fitResult", result, shape, reader);
  return result;
}

/** Parses a result as an approval's answer. A refusal names its fields below `result`, where the person gave them. */
function* answerOf(approval: Extract<TaskManifest, { kind: "approval" }>, result: unknown): Routine<unknown> {
  try {
    return yield* ask("parseAnswer", approval, result);
  } catch (error) {
    if (!isTaskflowError(error)) throw error;
    const issues = error.issues.map((issue) => ({ ...issue, field: issue.field.replace(/^values/, "result") }));
    throw new TaskflowError(error.kind, error.message, issues);
  }
}

/** The id of something that reads the task's result, and whose type does not allow `undefined` for it. */
function strictReader(plan: DagPlan, taskId: string): string | undefined {
  const lenient = new Set(plan.dag.types?.optional.flatMap(([input, reader]) => (input === taskId ? [reader] : [])));
  return [...readersOf(plan, taskId).map(({ id }) => id), ...mappedOver(plan, taskId)].find((id) => !lenient.has(id));
}
