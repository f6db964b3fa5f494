import { exactDuration } from "@taskflow/sdk/duration";
import { errorInfo, type ErrorInfo } from "@taskflow/sdk/errors";
import type { RunState } from "@taskflow/sdk/states";
import { parseRowHandle } from "../../graph/inputs.js";
import type { StoredSpans } from "../../graph/spans.js";
import type { RunGraph, StoredValue } from "../../graph/types.js";
import { ask, type Routine } from "../routines.js";
import type { Finished } from "./execution.js";
import type { RunRecord } from "./record.js";
import { computeValue } from "./values.js";

export interface RunEnding {
  state: RunState;
  result?: StoredValue | undefined;
  error?: ErrorInfo | undefined;
}

/** How a run ends once its graph has finished. A success has the value of what `flow` returned. `stored` saves a read. */
export function* endingOf(
  { row, plan }: RunRecord,
  graph: RunGraph,
  finished: Finished,
  stored: StoredSpans | undefined,
): Routine<RunEnding> {
  if (row.stopping === "cancelled") return { state: "cancelled" };
  if (
    row.stopping === "timeout" ||
    (finished.state === "cancelled" && hasTimedOutTasks(stored ?? (yield* ask("spans", row.run_id))))
  ) {
    const { timeout } = plan.dag;
    const message = `The run did not finish within its timeout${timeout === undefined ? "" : ` of ${exactDuration(timeout)}`}.`;
    return { state: "failed", error: { name: "RunTimeout", message } };
  }
  const expr = plan.dag.result;
  if (finished.state !== "success" || !expr) return finished;
  const inputs = graph.resultInputs();
  // An unmapped task's result is shared with the run, wherever it is kept.
  const shared = expr.kind === "result" && plan.task(expr.task).depth === 0 && (inputs[0] as StoredValue | null);
  if (shared === null || (shared && !parseRowHandle(shared))) return { state: "success", result: shared ?? undefined };
  try {
    return { state: "success", result: yield* computeValue(row, expr, inputs) };
  } catch (error) {
    return { state: "failed", error: errorInfo(error) };
  }
}

/** Whether a repair has left instances that the run's timeout had cancelled. */
function hasTimedOutTasks(stored: StoredSpans): boolean {
  for (const { reason } of stored.all()) if (reason === "run_timeout") return true;
  return false;
}
