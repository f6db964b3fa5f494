/**
 * What a backup says of the attempts that its snapshot has as running. Most belong to jobs of quick tasks, which are
 * reserved together and reported together, so it asks the store and the journals what became of each.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { mapKey, parseMapKey } from "../graph/map-key.js";
import { journalFolder, readJournals } from "../runners/process/journal.js";
import { interrupted, recoveredFrom, unstarted } from "../runners/recovered.js";
import type { AttemptResult, Recovered } from "../runners/types.js";
import type { Store } from "../store.js";
import type { Database } from "./database.js";
import { liveOwnerIds } from "./owners.js";
import { keepRecovered, readRunningAttempts } from "./recovery.js";
import type { InstanceRow, Progress } from "./rows.js";

/** All in milliseconds. */
const LONGEST_QUICK_ATTEMPT = 1000;
const LONGEST_WAIT = 2000;
const POLL = 25;

const INSTANCE = "run_id = ? AND task_id = ? AND map_key = ?";

const keyOf = (row: InstanceRow): string[] => [row.run_id, row.task_id, row.map_key];

const isUnchanged = (row: InstanceRow, now: InstanceRow | undefined): boolean =>
  now?.state === "running" && now.attempt === row.attempt && now.started_at === row.started_at;

/** Adds to `copy` a result for each running attempt. Its snapshot was taken no earlier than `takenAt`. */
export async function accountForRunning({ db, project }: Store, copy: Database, takenAt: number): Promise<void> {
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
    const journaled = new Map<string, AttemptResult>();
    for (const each of recoveredFrom(await readJournals(journalFolder(project.home, owner), { peek: true })))
      journaled.set(JSON.stringify([each.runId, each.taskId, mapKey(each.mapIndex), each.attempt]), each.result);
    const recovered: Recovered[] = [];
    const repeated: InstanceRow[] = [];
    for (const row of running.filter((each) => each.owner === owner)) {
      const proof = journaled.get(JSON.stringify([...keyOf(row), row.attempt])) ?? (await salvagedOf(row));
      const result = resultOf(row, await presentOf(row), proof, takenAt);
      const { run_id: runId, task_id: taskId, attempt } = row;
      recovered.push({ runId, taskId, mapIndex: parseMapKey(row.map_key), attempt, result });
      // A sensor's pushes may be those of its earlier checks.
      if (result.outcome.type === "unstarted" && !(JSON.parse(row.progress ?? "{}") as Progress).sensing)
        repeated.push(row);
    }
    await copy.transaction(async (tx) => {
      keepRecovered(tx, owner, recovered);
      for (const row of repeated) tx.send(`DELETE FROM xcoms WHERE ${INSTANCE}`, keyOf(row));
    });
  }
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
