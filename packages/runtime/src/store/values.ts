/** The reads and writes of values that running code asks for. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { KEYS_PER_READ } from "../blobs/handles.js";
import { mapKey } from "../graph/map-key.js";
import type { Host } from "../runners/types.js";
import type { Database } from "./database.js";
import { RUNNING } from "./instance-conditions.js";
import type { InstanceRow } from "./rows.js";
import { type SharedCommits, sharedCommits } from "./shared-commits.js";

export function valueStore(
  db: Database,
  write: SharedCommits = sharedCommits(db),
): Pick<Host, "pushXCom" | "storePulls" | "readResults" | "noteBackendValue"> {
  return {
    async pushXCom({ runId, taskId, mapIndex, attempt }, key, value) {
      const written = await write(
        (tx) =>
          tx.run(
            `INSERT INTO xcoms (run_id, task_id, map_key, key, value, created_at)
           SELECT run_id, task_id, map_key, ?, ?, ? ${RUNNING}
           ON CONFLICT (run_id, task_id, map_key, key) DO UPDATE SET value = excluded.value, created_at = excluded.created_at`,
            [key, value, Date.now(), runId, taskId, mapKey(mapIndex), attempt],
          ),
        runId,
      );
      if (written > 0) return;
      const message = `Attempt ${attempt} of "${taskId}" has ended, so "${key}" was not stored. Await each push.`;
      throw new TaskflowError("conflict", message);
    },

    async storePulls({ runId, taskId, mapIndex, attempt }, sources) {
      const sql = `INSERT INTO pulls (run_id, task_id, map_key, source_id, source_key)
        SELECT run_id, task_id, map_key, ?, ? ${RUNNING} ON CONFLICT DO NOTHING`;
      const running = [runId, taskId, mapKey(mapIndex), attempt];
      await write(async (tx) => {
        for (const source of sources) tx.send(sql, [source.taskId, mapKey(source.mapIndex), ...running]);
        return sources.length;
      }, runId);
    },

    async readResults(runId, taskId, keys) {
      // The databases prepare each statement once, so there are only two.
      const padded = Array.from({ length: keys.length > 1 ? KEYS_PER_READ : 1 }, (_, at) => keys[at] ?? null);
      const sql = `SELECT map_key, value FROM instances
        WHERE run_id = ? AND task_id = ? AND map_key IN (${padded.map(() => "?").join()}) AND value IS NOT NULL`;
      const rows = await db.all<InstanceRow>(sql, [runId, taskId, ...padded]);
      if (rows.length === keys.length) return Object.fromEntries(rows.map((row) => [row.map_key, row.value!]));
      throw new TaskflowError("conflict", `A result of "${taskId}" was cleared before this task could read it.`);
    },

    async noteBackendValue(runId, handle) {
      await write((tx) => tx.run("INSERT INTO backend_values (run_id, handle) VALUES (?, ?)", [runId, handle]), runId);
    },
  };
}
