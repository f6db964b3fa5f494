/** SLAs and the run's timeout. Their deadlines follow from the run's row, so a new owner arms the same ones. */
import { isFinal } from "@taskflow/sdk/states";
import type { TaskPlan } from "../graph/plan.js";
import { SLA_MISSES } from "../store/rows.js";
import type { Engine } from "./engine.js";
import { emitSlaMiss } from "./events.js";
import type { LiveRun } from "./live-run.js";
import { stopRun } from "./progress.js";
import { isRelaying } from "./relay.js";
import { storedTaskState } from "./stored-task.js";

export function armDeadlines(engine: Engine, run: LiveRun): void {
  run.disarm?.();
  if (engine.kind === "edit") return;
  const { row, plan, config } = run;
  const timers: (() => void)[] = [];
  const timeOut = (): void => {
    if (isRelaying(run)) timers.push(engine.timer(engine.clock.now() + 1, timeOut));
    else stopRun(engine, run, "timeout");
  };
  if (row.deadline !== null) timers.push(engine.timer(row.deadline, timeOut));

  const base = row.kind === "scheduled" ? row.logical_date : row.started_at;
  if (base !== null && config.checkSlas !== false) {
    const arm = (sla: number | undefined, task?: TaskPlan): void => {
      if (sla === undefined) return;
      const deadline = base + sla;
      if (row.slas_from !== null && deadline < row.slas_from) return;
      const check = (): void => engine.insist(() => checkSla(engine, run, task, deadline));
      timers.push(engine.timer(deadline, check));
    };
    arm(plan.dag.sla);
    for (const task of plan.tasks) arm(task.manifest.options.sla, task);
  }
  run.disarm = timers.length > 0 ? () => timers.forEach((cancel) => cancel()) : undefined;
}

async function checkSla(engine: Engine, run: LiveRun, task: TaskPlan | undefined, deadline: number): Promise<void> {
  const { db } = engine.store;
  const { run_id, dag_id } = run.row;
  const task_id = task?.id ?? "";
  if (engine.runs.get(run_id) !== run) return;
  if (await db.get("SELECT 1 FROM sla_misses WHERE run_id = ? AND task_id = ?", [run_id, task_id])) return;
  const { state, attempt } = task ? await storedTaskState(db, run_id, task) : { state: run.row.state, attempt: 0 };
  if (isFinal(state)) return;
  engine.loop.writes.put(SLA_MISSES, { run_id, task_id, dag_id, deadline, state });
  emitSlaMiss(engine, run, task, task ? { taskId: task.id, mapIndex: [], attempt, state } : { state });
  run.touched = true;
}
