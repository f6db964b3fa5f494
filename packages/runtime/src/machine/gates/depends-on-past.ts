import type { RunRow } from "../../store/rows.js";
import { ask, type Routine } from "../routines.js";
import { endedWell } from "../run/waiters.js";
import type { Gate } from "./gate.js";

/** Waits until the task has succeeded or been skipped in the DAG's previous run. */
export const dependsOnPast: Gate = {
  // A stopping run offers only teardowns, which must not wait for a repair.
  applies: ({ task, record }) => task.manifest.options.dependsOnPast === true && record.row.stopping === null,

  check({ task, record: { row } }, { watches, showReason }) {
    let previous: RunRow | undefined;
    const concerns = (date: number): boolean =>
      date >= (previous?.logical_date ?? -Infinity) && date <= row.logical_date;
    return watches.until({ dagId: row.dag_id, taskId: task.id, concerns }, function* () {
      previous = yield* ask("runBefore", row.dag_id, row.logical_date);
      if (!previous || row.stopping !== null || !(yield* holdsBack(previous, task.id))) return "pass" as const;
      showReason({ type: "depends_on_past", runId: previous.run_id });
      return undefined;
    });
  },
};

function* holdsBack({ run_id, dag_id, build }: RunRow, taskId: string): Routine<boolean> {
  const task = (yield* ask("builtDag", build, dag_id)).plan.find(taskId);
  return task !== undefined && !endedWell((yield* ask("taskState", run_id, task)).state);
}
