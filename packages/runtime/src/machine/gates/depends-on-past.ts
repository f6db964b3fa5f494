import { findByAnyId, idsOf } from "../../graph/renames.js";
import type { RunRow } from "../../store/rows.js";
import { ask, type Routine } from "../routines.js";
import { endedWell } from "../run/waiters.js";
import type { Gate } from "./gate.js";

/** Waits until the task has succeeded in the DAG's last earlier run that did not skip it. */
export const dependsOnPast: Gate = {
  // A stopping run offers only teardowns, which must not wait for a repair.
  applies: ({ task, record }) => task.manifest.options.dependsOnPast === true && record.row.stopping === null,

  check({ task, record: { row, plan } }, { watches, showReason }) {
    const taskIds = idsOf(plan, task.id);
    let previous: RunRow | undefined;
    const concerns = (date: number): boolean =>
      date >= (previous?.logical_date ?? -Infinity) && date <= row.logical_date;
    return watches.until({ dagId: row.dag_id, taskId: task.id, concerns }, function* () {
      previous = yield* ask("runBefore", row.dag_id, row.logical_date, taskIds);
      if (!previous || row.stopping !== null) return "pass" as const;
      const isHeld = yield* holdsBack(previous, taskIds);
      // A rerun that has repaired the earlier run is about to clear this one, and the task would run twice.
      const rerunId = isHeld || previous.slas_from === null ? undefined : yield* ask("comingRerun", row.run_id);
      if (!isHeld && rerunId === undefined) return "pass" as const;
      showReason({ type: "depends_on_past", runId: previous.run_id, ...(rerunId && { rerunId }) });
      return undefined;
    });
  },
};

function* holdsBack({ run_id, dag_id, build }: RunRow, taskIds: string[]): Routine<boolean> {
  const task = findByAnyId((yield* ask("builtDag", build, dag_id)).plan, taskIds);
  return task !== undefined && !endedWell((yield* ask("taskState", run_id, task)).state);
}
