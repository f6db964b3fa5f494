/**
 * What a backup says of the attempts that its snapshot has as running. Most belong to jobs of quick tasks, which are
 * reserved together and reported together, so it asks the store and the journals what became of each.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { mapKey, parseMapKey } from "../graph/map-key.js";
import type { LogId, LogStore } from "../logs/types.js";
import { completeLogs } from "../runners/lost-logs.js";
import { journalFolder, readJournals } from "../runners/process/journal.js";
import { interrupted, recoveredFrom, unstarted } from "../runners/recovered.js";
import type { AttemptResult, Recovered } from "../runners/types.js";
import type { Store } from "../store.js";
import type { Database } from "./database.js";
import { INSTANCE } from "./instance-conditions.js";
import { liveOwnerIds } from "./owners.js";
import { keepRecovered, readRunningAttempts } from "./recovery.js";
import type { InstanceRow, Progress } from "./rows.js";
import { SqliteLogStore } from "./sqlite-logs.js";

/** All in milliseconds. */
const LONGEST_QUICK_ATTEMPT = 1000;
const LONGEST_WAIT = 2000;
const POLL = 25;
/** In bytes. */
const LOG_PIECE = 4 << 20;

const keyOf = (row: InstanceRow): string[] => [row.run_id, row.task_id, row.map_key];

const isUnchanged = (row: InstanceRow, now: InstanceRow | undefined): boolean =>
  now?.state === "running" && now.attempt === row.attempt && now.started_at === row.started_at;

/**
 * Adds to `copy`, whose files are in `folder`, a result for each running attempt, and the whole log of each that had
 * ended. Its snapshot was taken no earlier than `takenAt`.
 */
export async function accountForRunning(
  { db, logs, project }: Store,
  copy: Database,
  folder: string,
  takenAt: number,
): Promise<void> {
  const copiedLogs = new SqliteLogStore(copy, folder);
  const running = await readRunningAttempts(copy);
  const presentOf = (row: InstanceRow): Promise<InstanceRow | undefined> =>
    db.get(`SELECT * FROM instances WHERE ${INSTANCE}`, keyOf(row));
  const salvagedOf = async (row: InstanceRow): Promise<AttemptResult | undefined> => {
    const sql = `SELECT result FROM recovered WHERE ${INSTANCE} AND attempt = ?`;
    const found = await db.get<{ result: string }>(sql, [...keyOf(row), row.attempt]);
    return found && (JSON.parse(found.result) as AttemptResult);
  };
  const alive = await liveOwnerIds(db, project.home);
  const deadline = Date.now() + LONGEST_WAIT;
  for (const row of running.filter(({ owner }) => alive.includes(owner)))
    while (Date.now() < deadline && isUnchanged(row, await presentOf(row))) await sleep(POLL);

  for (const owner of new Set(running.map((row) => row.owner))) {
    // The journals come first, since they keep a job only while its rows are unchanged.
    const journaled = new Map<string, Recovered<AttemptResult>>();
    for (const each of recoveredFrom(await readJournals(journalFolder(project.home, owner), { peek: true })))
      journaled.set(JSON.stringify([each.runId, each.taskId, mapKey(each.mapIndex), each.attempt]), each);
    const recovered: Recovered[] = [];
    const repeated: InstanceRow[] = [];
    for (const row of running.filter((each) => each.owner === owner)) {
      const noted = journaled.get(JSON.stringify([...keyOf(row), row.attempt]));
      const proof = noted?.result ?? (await salvagedOf(row));
      const present = await presentOf(row);
      const result = resultOf(row, present, proof, takenAt);
      const { run_id: runId, task_id: taskId, attempt } = row;
      const id = { runId, taskId, mapIndex: parseMapKey(row.map_key), attempt };
      const isProved = result === proof && result.outcome.type !== "unstarted";
      if (isProved) await copyRestOfLog(logs, copiedLogs, id);
      // Once the store has recorded a result, it has all of the log. Until then, only the journal may have the end.
      const printed = isProved && isUnchanged(row, present) ? noted?.printed : undefined;
      recovered.push({ ...id, result, ...(printed && { printed }) });
      // A sensor's pushes may be those of its earlier checks.
      if (result.outcome.type === "unstarted" && !(JSON.parse(row.progress ?? "{}") as Progress).sensing)
        repeated.push(row);
    }
    // It reads the logs, so their rows must be written first.
    await copiedLogs.flush();
    await completeLogs(copy, copiedLogs, recovered);
    // This commit carries the rows that it added.
    await copy.transaction(async (tx) => {
      keepRecovered(tx, owner, recovered);
      for (const row of repeated) tx.send(`DELETE FROM xcoms WHERE ${INSTANCE}`, keyOf(row));
    });
  }
}

async function copyRestOfLog(from: LogStore, to: LogStore, id: LogId): Promise<void> {
  const end = await from.size(id);
  for (let start = await to.size(id); start < end; start += LOG_PIECE)
    await to.append(id, await from.read(id, start, Math.min(end, start + LOG_PIECE)));
}

/**
 * A success after the snapshot is never taken, since the snapshot may lack what the attempt pushed or set. A quick one
 * counts as work that came after the backup.
 */
function resultOf(
  row: InstanceRow,
  now: InstanceRow | undefined,
  proof: AttemptResult | undefined,
  takenAt: number,
): AttemptResult {
  const cutShort = interrupted("store was restored from a backup that was taken while it ran");
  if (proof && proof.endedAt < takenAt) return proof;
  if (!now || now.attempt > row.attempt) return cutShort;
  if (isUnchanged(row, now)) return proof?.outcome.type === "unstarted" ? proof : cutShort;
  // It was given back, began later, or is a sensor that checks again anyway.
  if (now.attempt < row.attempt || now.started_at! > takenAt || ["running", "queued", "waiting"].includes(now.state))
    return unstarted();
  const endedWell = now.state === "success" || now.state === "skipped";
  return endedWell && now.ended_at! - now.started_at! < LONGEST_QUICK_ATTEMPT ? unstarted() : cutShort;
}
