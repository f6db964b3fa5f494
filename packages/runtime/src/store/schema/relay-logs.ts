/**
 * The migration that takes in the relay logs of a SQLite store of format 1. Such a log, `journals/<owner>/*.relay`, has
 * steps of a chain that were synced there and that the database may lack. Each line is a checksum and a `Step`.
 */
import { readFileSync } from "node:fs";
import path from "node:path";
import { crc32 } from "node:zlib";
import { TaskflowError } from "@taskflow/sdk/errors";
import { globSync } from "tinyglobby";
import type { Transaction } from "../database.js";
import { isLocked } from "../lock-files.js";

/** An attempt's success, and the task that was started upon it. */
interface Step {
  runId: string;
  taskId: string;
  attempt: number;
  follower: string;
  result: { outcome: { value?: string }; endedAt: number; notes?: unknown };
}

const SUCCEED = `UPDATE instances SET state = 'success', ended_at = ?, value = ?, notes = coalesce(?, notes), progress = NULL
  WHERE run_id = ? AND task_id = ? AND map_key = '' AND attempt = ? AND state = 'running'
  AND run_id IN (SELECT run_id FROM runs WHERE owner = ?)`;
const BEGIN_FOLLOWER = `
  INSERT OR REPLACE INTO instances (run_id, task_id, map_key, state, attempt, pool, slots, queued_at, started_at)
  SELECT run_id, ?, '', 'running', 1, pool, slots, ended_at, ended_at FROM instances
  WHERE run_id = ? AND task_id = ? AND map_key = ''`;

export async function takeInRelayLogs(tx: Transaction, home: string): Promise<void> {
  for (const { id } of await tx.all<{ id: string }>("SELECT id FROM owners")) {
    if (!isLocked(home, id)) continue;
    const problem = "An older Taskflow is using this store, so it cannot be upgraded. Nothing was changed.";
    throw new TaskflowError("conflict", `${problem} Stop that \`taskflow run\` or \`taskflow serve\` first.`);
  }
  for (const file of globSync("journals/*/*.relay", { cwd: home })) {
    const owner = path.basename(path.dirname(file));
    // Each job wrote over the last one's steps, in order. Any that are left of earlier jobs match no running row.
    for (const line of readFileSync(path.join(home, file), "utf8").split("\n")) {
      const text = line.slice(line.indexOf(" ") + 1);
      if (!text || line !== `${crc32(text)} ${text}`) continue;
      const { runId, taskId, attempt, follower, result } = JSON.parse(text) as Step;
      const { outcome, endedAt, notes } = result;
      const written = [endedAt, outcome.value ?? null, notes ? JSON.stringify(notes) : null];
      if (await tx.run(SUCCEED, [...written, runId, taskId, attempt, owner]))
        await tx.run(BEGIN_FOLLOWER, [follower, runId, taskId]);
    }
  }
}
