import { isFinal } from "@taskflow/sdk/states";
import { operate, type Routine } from "../routines.js";
import type { EditCommand } from "./edits.js";
import type { RunRecord } from "./record.js";
import type { Target } from "./target.js";

/** What a clear, a resume or a mark does to the run's own row: it moves to the target's build and, if it had ended, is queued. */
export function reopen(record: RunRecord, target: Target, command: EditCommand): void {
  const { row } = record;
  const timeoutBefore = record.plan.dag.timeout;
  Object.assign(record, { plan: target.plan, config: target.config });
  if (command.type === "clear") row.keeps_build = command.original ? 1 : null;
  else if (isFinal(row.state) || target.build !== row.build) row.keeps_build = null;
  row.build = target.build;
  if (isFinal(row.state) || command.type === "clear") row.slas_from = record.facts.now;
  if (isFinal(row.state)) {
    row.reopenings = (row.reopenings ?? 0) + 1;
    Object.assign(row, { state: "queued", ended_at: null, result: null, error: null, deadline: null });
  }
  if (command.type !== "mark") row.stopping = null;
  if (row.stopping === null) moveDeadline(record, timeoutBefore);
  record.save();
  const computesAgain = command.type === "clear" || (command.type === "resume" && command.rerunId !== undefined);
  if (computesAgain) record.output.put("cacheBypasses", { run_id: record.id });
  if (command.type !== "mark" && command.rerunId !== undefined)
    record.output.put("rerunRuns", {
      rerun_id: command.rerunId,
      run_id: record.id,
      logical_date: row.logical_date,
      stage: "started",
    });
}

/**
 * Gives a running run the timeout of its present build. One that has passed starts afresh, or it would cancel the repair
 * at once, and with it the teardown of a setup that the repair has reset.
 */
function moveDeadline({ row, plan, facts: { now } }: RunRecord, before: number | undefined): void {
  // A deadline of 0 stands for a run that has been given room and has not started.
  if (row.state !== "running" || row.deadline === 0) return;
  const { timeout } = plan.dag;
  if (timeout === undefined) row.deadline = null;
  else {
    const moved = row.deadline === null || before === undefined ? now : row.deadline - before + timeout;
    row.deadline = moved > now ? moved : now + timeout;
  }
}

/** Gives the run the DAG id and the params of its new build, in the commit of `reopen`. */
export function* takeNamesOf({ row, info, id }: RunRecord, { plan, params = row.params }: Target): Routine {
  if (plan.dag.id === row.dag_id && params === row.params) return;
  const to = {
    dag_id: plan.dag.id,
    params,
    given_params: row.given_params ?? (params === row.params ? null : row.params),
  };
  Object.assign(row, to);
  Object.assign(info, { dagId: to.dag_id, params });
  yield* operate("moveRun", id, to);
}
