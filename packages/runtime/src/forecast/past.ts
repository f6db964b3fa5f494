/** Joins a forecast to the present: it goes on with the unfinished runs, and sees those that have ended. */
import { isFinal } from "@taskflow/sdk/states";
import { mapKey, parseMapKey } from "../graph/map-key.js";
import type { Reason } from "../graph/types.js";
import type { Questions } from "../machine/ports.js";
import { blankRow } from "../machine/run/instance.js";
import { taskState } from "../queries/layout.js";
import { parsed } from "../queries/sql.js";
import type { Answers } from "../shell/types.js";
import type { Database } from "../store/database.js";
import { INSTANCES, RUNS, type RunRow } from "../store/rows.js";
import { readRun, readRunBefore, readRunOn } from "../store/run-reads.js";
import type { RecordedDag, AttemptReplay } from "./replay.js";

/** Stores the unfinished runs on `build`, with the instances that have ended, and gives their ids. */
export async function copyUnfinished(
  memory: Database,
  dags: Iterable<RecordedDag>,
  build: string,
  now: number,
): Promise<string[]> {
  const ids: string[] = [];
  for (const { plan, history } of dags) {
    for (const { run, rows } of history.unfinished) {
      const { run_id } = run;
      const ended = rows.filter(
        (row) => isFinal(row.state) && parseMapKey(row.map_key).length <= plan.task(row.task_id).depth,
      );
      await memory.upsert(RUNS, [{ ...run, dag_id: plan.dag.id, build, owner: null, slas_from: now }]);
      await memory.upsert(
        INSTANCES,
        ended.map((row) => ({ ...blankRow(run_id, row.task_id, row.map_key, 0), ...row })),
      );
      ids.push(run_id);
    }
  }
  return ids.sort();
}

/** The answers that turn to the real store for a run that the forecast does not have. */
export function pastAnswers(
  real: Database,
  own: Answers<Questions>,
  replay: AttemptReplay,
): Partial<Answers<Questions>> {
  const past = new Set<string>();
  const ended = (run: RunRow | undefined): RunRow | undefined => {
    if (!run || run.ended_at === null) return undefined;
    past.add(run.run_id);
    return { ...run, result: null };
  };
  return {
    run: async (runId) => (await own.run(runId)) ?? ended(await readRun(real, runId)),
    runOn: async (...args) => (await own.runOn(...args)) ?? ended(await readRunOn(real, ...args)),
    async runBefore(...args) {
      const [played, stored] = [await own.runBefore(...args), ended(await readRunBefore(real, ...args))];
      return played && played.logical_date >= (stored?.logical_date ?? -Infinity) ? played : stored;
    },
    taskState: (runId, task) => (past.has(runId) ? taskState(real, runId, task) : own.taskState(runId, task)),
    async triggerChild(parent, node, params) {
      const reason = parsed<Reason>(replay.begun(parent.run_id, node.taskId, mapKey(node.mapIndex))?.reason);
      return reason?.type === "triggered_run" ? reason.runId : own.triggerChild(parent, node, params);
    },
  };
}
