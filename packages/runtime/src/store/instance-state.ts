/** What an instance keeps across its attempts: the values of `context().state`, and the records of its outside jobs. */
import { TaskflowError, type ErrorInfo } from "@taskflow/sdk/errors";
import type { MapIndex } from "@taskflow/sdk/states";
import { mapKey } from "../graph/map-key.js";
import type { DagPlan } from "../graph/plan.js";
import type { Database, Queries, Statement } from "./database.js";
import type { InstanceRow, RunRow } from "./rows.js";
import { sharedCommits } from "./shared-commits.js";

export interface StateEntry {
  kind: "value" | "job";
  key: string;
  /** In the XCom encoding. */
  value: string;
  /** A clear deletes values. It only marks a job's record, so that the next attempt can still cancel that job. */
  cleared: 0 | 1;
}

interface Writer {
  runId: string;
  taskId: string;
  mapIndex: MapIndex;
  attempt: number;
}

export interface StateStore {
  readState(instance: Omit<Writer, "attempt">): Promise<StateEntry[]>;
  /** A null `value` deletes the entry. Rejects if the attempt is no longer the instance's running one. */
  writeState(attempt: Writer, kind: StateEntry["kind"], key: string, value: string | null): Promise<void>;
}

const INSTANCE = "run_id = ? AND task_id = ? AND map_key = ?";
const RUNNING = `FROM instances WHERE ${INSTANCE} AND attempt = ? AND state = 'running'`;

export function stateStore(db: Database): StateStore {
  const write = sharedCommits(db);
  return {
    readState: ({ runId, taskId, mapIndex }) =>
      db.all(`SELECT kind, key, value, cleared FROM instance_state WHERE ${INSTANCE}`, [
        runId,
        taskId,
        mapKey(mapIndex),
      ]),
    async writeState({ runId, taskId, mapIndex, attempt }, kind, key, value) {
      const instance = [runId, taskId, mapKey(mapIndex)];
      const running = [...instance, attempt];
      const accepted = await write(async (tx) => {
        if (value !== null) {
          return tx.run(
            `INSERT INTO instance_state (run_id, task_id, map_key, kind, key, value, cleared)
             SELECT run_id, task_id, map_key, ?, ?, ?, 0 ${RUNNING}
             ON CONFLICT (run_id, task_id, map_key, kind, key) DO UPDATE SET value = excluded.value, cleared = 0`,
            [kind, key, value, ...running],
          );
        }
        const sql = `DELETE FROM instance_state WHERE ${INSTANCE} AND kind = ? AND key = ? AND EXISTS (SELECT 1 ${RUNNING})`;
        await tx.run(sql, [...instance, kind, key, ...running]);
        return (await tx.all(`SELECT 1 ${RUNNING}`, running)).length;
      });
      if (accepted > 0) return;
      throw new TaskflowError(
        "conflict",
        `Attempt ${attempt} of "${taskId}" has ended, so "${key}" was not changed in its state. Await each change.`,
      );
    },
  };
}

/**
 * The statements that drop the state of the instances that a command resets. `rows` has those that had not ended.
 *
 * Resuming a run that has not ended only continues an instance that was interrupted or waits for a retry. So that one
 * keeps its state, unless a task before it runs again too.
 */
export async function dropState(
  db: Queries,
  { row: run, plan }: { row: RunRow; plan: DagPlan },
  reset: readonly { taskId: string; key: string }[],
  rows: Iterable<InstanceRow>,
): Promise<Statement[]> {
  const sql = "SELECT DISTINCT task_id, map_key FROM instance_state WHERE run_id = ?";
  const dropped = new Set((await db.all<InstanceRow>(sql, [run.run_id])).map((row) => `${row.map_key} ${row.task_id}`));
  if (dropped.size === 0) return [];
  // A clear has moved `slas_from` by now, and so has any command on a run that had ended.
  const stored = await db.get<RunRow>("SELECT slas_from FROM runs WHERE run_id = ?", [run.run_id]);
  if (stored!.slas_from === run.slas_from) {
    const resetTasks = [...new Set(reset.map(({ taskId }) => taskId))];
    const followsReset = new Set(resetTasks.flatMap((id) => plan.find(id)?.downstream.map((task) => task.id) ?? []));
    for (const row of rows) {
      if (wasCutShort(row) && !followsReset.has(row.task_id)) dropped.delete(`${row.map_key} ${row.task_id}`);
    }
  }
  return reset
    .filter(({ taskId, key }) => dropped.has(`${key} ${taskId}`))
    .flatMap(({ taskId, key }): Statement[] => [
      [`DELETE FROM instance_state WHERE ${INSTANCE} AND kind = 'value'`, [run.run_id, taskId, key]],
      [`UPDATE instance_state SET cleared = 1 WHERE ${INSTANCE}`, [run.run_id, taskId, key]],
    ]);
}

function wasCutShort({ state, error }: InstanceRow): boolean {
  return state === "up_for_retry" || (error !== null && (JSON.parse(error) as ErrorInfo).name === "Interrupted");
}
