/** What a cancel and an edit do to the runs that `triggerDag` started. */
import { wholeTask } from "../../graph/clearing.js";
import type { DagPlan } from "../../graph/plan.js";
import type { Span, StoredSpan } from "../../graph/spans.js";
import type { TriggerSpan } from "../ports.js";
import { ask, type Routine } from "../routines.js";
import type { Command } from "../types.js";
import type { RunRecord } from "./record.js";

/** A step of an edit: the instances whose children are cancelled, and those that are to start new ones. */
export interface ChildrenStep {
  cancelled: TriggerSpan[];
  released: TriggerSpan[];
}

function triggersAmong(plan: DagPlan, spans: readonly Span[], mustWait: boolean): TriggerSpan[] {
  return spans.flatMap(({ taskId, mapIndex, count }) => {
    const node = plan.find(taskId)?.manifest;
    return node?.kind === "triggerDag" && (node.wait || !mustWait)
      ? [{ taskId, mapIndex, count, dagId: node.dagId }]
      : [];
  });
}

/** For a run that is winding down. A teardown's child goes on. */
export function* cancelChildren(record: RunRecord): Routine {
  const tasks = record.plan.tasks.filter(({ manifest }) => manifest.role !== "teardown");
  yield* cancelChildrenOf(
    record,
    tasks.map(({ id }) => wholeTask(id)),
  );
}

export function* cancelChildrenOf({ id, plan }: RunRecord, spans: readonly Span[]): Routine {
  const nodes = triggersAmong(plan, spans, true);
  if (nodes.length > 0) yield* ask("cancelChildren", id, nodes);
}

/**
 * Only a clear makes a node start a new child; in a rerun of only the failures, a failed node keeps its child. Other edits
 * reset a waiting node only when its params are being replaced, so they cancel its child. A node waits by the plan
 * from `before` the edit, and `plan` may lack it.
 */
export function childrenStep(
  before: DagPlan,
  plan: DagPlan,
  reset: readonly StoredSpan[],
  command: Command,
): ChildrenStep | undefined {
  const isClear = command.type === "clear";
  const repairs = isClear && command.rerunId !== undefined && command.onlyState === "failed";
  const cleared = isClear ? reset.filter(({ state }) => !repairs || state !== "failed") : [];
  const cancelled = triggersAmong(before, isClear ? cleared : reset.filter(({ state }) => state === "waiting"), true);
  const released = triggersAmong(plan, cleared, false);
  return cancelled.length + released.length > 0 ? { cancelled, released } : undefined;
}
