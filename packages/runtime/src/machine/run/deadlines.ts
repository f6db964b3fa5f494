/** SLAs and the run's timeout. Their deadlines follow from the run's row, so a new owner arms the same ones. */
import { isFinal } from "@taskflow/sdk/states";
import type { DagPlan, TaskPlan } from "../../graph/plan.js";
import { ask, type Routine, sleepUntil } from "../routines.js";
import { slaNotices } from "./notices.js";
import type { RunRecord } from "./record.js";

const slasByPlan = new WeakMap<DagPlan, { task: TaskPlan | undefined; sla: number }[]>();

/** A routine for each deadline of the run. */
export function deadlines(record: RunRecord, onTimeout: () => void): Routine[] {
  const { row, plan, config } = record;
  const routines = row.deadline === null ? [] : [timeOut(row.deadline, onTimeout)];
  const base = row.kind === "scheduled" ? row.logical_date : row.started_at;
  if (base === null || config.checkSlas === false) return routines;
  if (!slasByPlan.has(plan)) slasByPlan.set(plan, slasOf(plan));
  for (const { task, sla } of slasByPlan.get(plan)!)
    if (base + sla >= (row.slas_from ?? -Infinity)) routines.push(checkSla(record, task, base + sla));
  return routines;
}

function slasOf({ dag, tasks }: DagPlan): { task: TaskPlan | undefined; sla: number }[] {
  return [undefined, ...tasks].flatMap((task) => {
    const { sla } = task?.manifest.options ?? dag;
    return sla === undefined ? [] : { task, sla };
  });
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
