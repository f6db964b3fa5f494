/** What an instance keeps across its attempts: the values of `context().state`, and the records of its outside jobs. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { mapKey } from "../graph/map-key.js";
import type { AttemptId } from "../runners/types.js";
import type { Database, SqlValue, Transaction } from "./database.js";
import { INSTANCE, RUNNING } from "./instance-conditions.js";
import { IN_SPAN } from "./instance-pages.js";
import { WAS_CUT_SHORT } from "./remains.js";
import { type SharedCommits, sharedCommits } from "./shared-commits.js";

export interface StateEntry {
  kind: "value" | "job";
  key: string;
  /** In the XCom encoding. */
  value: string;
  /** A clear deletes values. It only marks a job's record, so that the next attempt can still cancel that job. */
  cleared: 0 | 1;
}

export interface StateStore {
  readState(instance: Omit<AttemptId, "attempt">): Promise<StateEntry[]>;
  /** A null `value` deletes the entry. Rejects if the attempt is no longer the instance's running one. */
  writeState(attempt: AttemptId, kind: StateEntry["kind"], key: string, value: string | null): Promise<void>;
  /** Marks the instance's jobs as `cleared`, if it is still `failed` by this attempt. Gives whether it marked any. */
  giveUpJobs(attempt: AttemptId): Promise<boolean>;
}

export function stateStore(db: Database, write: SharedCommits = sharedCommits(db)): StateStore {
  return {
    readState: ({ runId, taskId, mapIndex }) =>
      db.all(`SELECT kind, key, value, cleared FROM instance_state WHERE ${INSTANCE}`, [
        runId,
        taskId,
        mapKey(mapIndex),
      ]),
    async giveUpJobs({ runId, taskId, mapIndex, attempt }) {
      const instance = [runId, taskId, mapKey(mapIndex)];
      const sql = `UPDATE instance_state SET cleared = 1 WHERE ${INSTANCE} AND kind = 'job'
        AND EXISTS (SELECT 1 FROM instances WHERE ${INSTANCE} AND attempt = ? AND state = 'failed')`;
      return (await write((tx) => tx.run(sql, [...instance, ...instance, attempt]), runId)) > 0;
    },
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
        tx.send(sql, [...instance, kind, key, ...running]);
        return (await tx.all(`SELECT 1 ${RUNNING}`, running)).length;
      }, runId);
      if (accepted > 0) return;
      throw new TaskflowError(
        "conflict",
        `Attempt ${attempt} of "${taskId}" has ended, so "${key}" was not changed in its state. Await each change.`,
      );
    },
  };
}

/** Drops the state of a span's instances before they are reset. With `continued`, those that were cut short keep it, unless they are stale. */
export function dropState(tx: Transaction, span: SqlValue[], continued: boolean): void {
  const kept = `AND map_key NOT IN (SELECT map_key FROM instances WHERE ${IN_SPAN} AND stale IS NULL AND (${WAS_CUT_SHORT}))`;
  const [dropped, params] = continued ? [`${IN_SPAN} ${kept}`, [...span, ...span]] : [IN_SPAN, span];
  tx.send(`DELETE FROM instance_state WHERE ${dropped} AND kind = 'value'`, params);
  tx.send(`UPDATE instance_state SET cleared = 1 WHERE ${dropped}`, params);
}
