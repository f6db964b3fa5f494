/** SLAs and the run's timeout. Their deadlines follow from the run's row, so a new owner arms the same ones. */
import { isFinal } from "@taskflow/sdk/states";
import type { TaskPlan } from "../../graph/plan.js";
import { ask, type Routine, sleepUntil } from "../routines.js";
import { slaNotices } from "./notices.js";
import type { RunRecord } from "./record.js";

/** A routine for each deadline of the run. */
export function* deadlines(record: RunRecord, onTimeout: () => void): Generator<Routine> {
  const { row, plan, config } = record;
  if (row.deadline !== null) yield timeOut(row.deadline, onTimeout);
  const base = row.kind === "scheduled" ? row.logical_date : row.started_at;
  if (base === null || config.checkSlas === false) return;
  for (const task of [undefined, ...plan.tasks]) {
    const sla = task ? task.manifest.options.sla : plan.dag.sla;
    if (sla !== undefined && base + sla >= (row.slas_from ?? -Infinity)) yield checkSla(record, task, base + sla);
  }
}

function* timeOut(deadline: number, onTimeout: () => void): Routine {
  yield* sleepUntil(deadline);
  onTimeout();
}

function* checkSla(record: RunRecord, task: TaskPlan | undefined, deadline: number): Routine {
  const { run_id, dag_id } = record.row;
  const task_id = task?.id ?? "";
  yield* sleepUntil(deadline);
  const { state, attempt } = task ? yield* ask("taskState", run_id, task) : { state: record.row.state, attempt: 0 };
  if (isFinal(state) || (yield* ask("hasMissedSla", run_id, task_id))) return;
  record.output.put("slaMisses", { run_id, task_id, dag_id, deadline, state });
  record.emit(slaNotices(record, task, task ? { taskId: task.id, mapIndex: [], attempt, state } : { state }));
  record.touched = true;
}
