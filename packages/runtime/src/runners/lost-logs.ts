/** A journal can prove a result whose output died with its scheduler or remote worker, on the way to the store. */
import { messageOf } from "@taskflow/sdk/errors";
import { mapKey } from "../graph/map-key.js";
import type { LogId, LogStore } from "../logs/types.js";
import type { Database, Queries } from "../store/database.js";
import { DatabaseLogStore } from "../store/logs.js";
import { readRunningAttempts } from "../store/recovery.js";
import type { Printed, Recovered } from "./types.js";

const MAY_BE_CUT = Buffer.from("\n[The scheduler or worker died as this attempt ended, so output may be missing.]\n");
/** How much of a log's end is compared with the journal, in bytes. It is more than a journal has of any log. */
const COMPARED_BYTES = 32 << 10;

/** Adds what their logs lack, for the attempts whose results the store has yet to record. It is safe to repeat. */
export async function completeLogs(db: Database, logs: LogStore, recovered: readonly Recovered[]): Promise<void> {
  const printing = recovered.filter(({ printed }) => printed !== undefined);
  if (printing.length === 0) return;
  // On PostgreSQL, a reaper and other survivors may read the same journals at once.
  const completing =
    db.dialect.name === "postgres"
      ? db.transaction((tx) => completeRunning(tx, new DatabaseLogStore(tx), printing))
      : completeRunning(db, logs, printing);
  // A log that the store refuses is no reason to hold a result back.
  await completing.catch((error: unknown) => process.emitWarning(`Output is being lost. ${messageOf(error)}`));
}

async function completeRunning(db: Queries, logs: LogStore, recovered: readonly Recovered[]): Promise<void> {
  const rows = await readRunningAttempts(db);
  const running = new Set(rows.map((row) => JSON.stringify([row.run_id, row.task_id, row.map_key, row.attempt])));
  for (const { runId, taskId, mapIndex, attempt, printed } of recovered) {
    if (running.has(JSON.stringify([runId, taskId, mapKey(mapIndex), attempt])))
      await complete(logs, { runId, taskId, mapIndex, attempt }, printed!);
  }
}

async function complete(logs: LogStore, id: LogId, printed: Printed): Promise<void> {
  const size = await logs.size(id);
  const stored = Buffer.from(await logs.read(id, Math.max(0, size - COMPARED_BYTES), size));
  const whole = printed === true ? undefined : Buffer.from(printed);
  if (stored.includes(MAY_BE_CUT) || (whole && stored.includes(whole))) return;
  const isStart = whole?.subarray(0, size).equals(stored);
  await logs.append(id, whole && isStart ? whole.subarray(size) : MAY_BE_CUT);
}
