/** What instances have read outside the wiring: by `xcom.pull`, and from other runs. `RunLinkRow` explains the columns. */
import { parseMapKey } from "../graph/map-key.js";
import { Pulls } from "../graph/pulls.js";
import { dagIdParams, newestRun } from "./dag-history.js";
import type { Queries, SqlValue, Transaction } from "./database.js";
import { IN_SPAN, type Slicing } from "./instance-pages.js";
import { hasState } from "./remains.js";
import { type PullRow, type RunLinkRow, type RunRow, TABLES } from "./rows.js";

const TO_SPREAD = "outdated <> 'spread'";
const PULL_KEY = TABLES.pulls.key.slice(1);

export async function readPulls(db: Queries, runId: string, slicing: Slicing): Promise<Pulls> {
  const pulls = new Pulls();
  const sql = `SELECT * FROM pulls WHERE run_id = ? AND (${PULL_KEY.join()}) > (?, ?, ?, ?) ORDER BY ${PULL_KEY.join()} LIMIT ?`;
  for (let after = ["", "", "", ""]; ; await slicing.pause()) {
    const rows = await db.all<PullRow>(sql, [runId, ...after, slicing.size]);
    for (const { task_id, map_key, source_id, source_key } of rows)
      pulls.add(
        { taskId: task_id, mapIndex: parseMapKey(map_key) },
        { taskId: source_id, mapIndex: parseMapKey(source_key) },
      );
    if (rows.length < slicing.size) return pulls;
    after = PULL_KEY.map((column) => rows.at(-1)![column]);
  }
}

/** Forgets what a span's instances have read, unless `dropState` has left them a state. It takes `spanParams`. */
export function forgetReads(tx: Transaction, params: SqlValue[]): void {
  tx.send(`DELETE FROM pulls WHERE ${IN_SPAN} AND NOT ${hasState("pulls")}`, params);
  tx.send(`UPDATE run_links SET taken = NULL, outdated = NULL WHERE ${IN_SPAN}`, params);
}

/** Makes stale the instances of the links that pass `condition`, unless a person has marked them. */
function staleNodes(tx: Transaction, condition: string, runId: string): void {
  tx.send(
    `UPDATE instances SET stale = 1 WHERE state = 'success' AND reason IS NULL AND (run_id, task_id, map_key) IN (
       SELECT run_id, task_id, map_key FROM run_links WHERE ${condition} AND ${TO_SPREAD})`,
    [runId],
  );
}

/** As `Operations.outdateReaders`. */
export async function outdateReaders(tx: Transaction, runId: string, taskIds: readonly string[]): Promise<boolean> {
  const taken = await tx.all<RunLinkRow>("SELECT DISTINCT taken FROM run_links WHERE other_run_id = ?", [runId]);
  if (taken.length === 0) return false;
  for (const { taken: id } of taken)
    if (id === "" || taskIds.includes(id!))
      tx.send("UPDATE run_links SET taken = NULL, outdated = 'new' WHERE other_run_id = ? AND taken = ?", [runId, id]);
  staleNodes(tx, "other_run_id = ?", runId);
  return (
    (await tx.get(`SELECT 1 FROM run_links WHERE other_run_id = ? AND ${TO_SPREAD} LIMIT 1`, [runId])) !== undefined
  );
}

const AWAITED_BEFORE = `SELECT other_run_id FROM run_links WHERE kind = 'awaited' AND (taken IS NOT NULL OR ${TO_SPREAD})
  AND other_run_id = ${newestRun("dated.logical_date = ? AND dated.run_id <> ?", "?")} LIMIT 1`;

/** The id of the newest other run of this run's logical date, if a `waitFor` has taken its result. */
export async function readAwaitedBefore(
  db: Queries,
  { run_id, dag_id, logical_date }: RunRow,
): Promise<string | undefined> {
  return (await db.get<RunLinkRow>(AWAITED_BEFORE, [logical_date, run_id, ...dagIdParams(dag_id)]))?.other_run_id;
}

/** Makes stale each `waitFor` that took this run. A `triggerDag` reads its own child, whichever run stands for the date. */
export function outdateWaiters(tx: Transaction, runId: string): void {
  const waiters = "other_run_id = ? AND kind = 'awaited'";
  tx.send(`UPDATE run_links SET taken = NULL, outdated = 'new' WHERE ${waiters} AND taken IS NOT NULL`, [runId]);
  staleNodes(tx, waiters, runId);
}

/** As `Operations.beginSpreading`. It also catches an instance that had not yet succeeded when `outdateReaders` ran. */
export function beginSpreading(tx: Transaction, runId: string): void {
  staleNodes(tx, "run_id = ?", runId);
  tx.send("UPDATE run_links SET outdated = 'spreading' WHERE run_id = ? AND outdated = 'new'", [runId]);
}

export function endSpreading(tx: Transaction, runId: string): void {
  tx.send("UPDATE run_links SET outdated = 'spread' WHERE run_id = ? AND outdated = 'spreading'", [runId]);
}

export async function mustSpread(db: Queries, runId: string): Promise<boolean> {
  return (await db.get(`SELECT 1 FROM run_links WHERE run_id = ? AND ${TO_SPREAD} LIMIT 1`, [runId])) !== undefined;
}

/** The ids of the runs that `mustSpread`. Without `andOrphans`, it leaves out the unfinished ones that have no owner. */
export async function readRunsToSpread(db: Queries, andOrphans: boolean): Promise<string[]> {
  const sql = `SELECT run_id FROM runs WHERE run_id IN (SELECT run_id FROM run_links WHERE ${TO_SPREAD})
    ${andOrphans ? "" : "AND (ended_at IS NOT NULL OR owner IN (SELECT id FROM owners))"} ORDER BY run_id`;
  return (await db.all<RunLinkRow>(sql)).map((row) => row.run_id);
}

export async function readOutdatedTasks(db: Queries, runId: string): Promise<string[]> {
  const sql = "SELECT DISTINCT task_id FROM run_links WHERE run_id = ? AND outdated IS NOT NULL";
  return (await db.all<RunLinkRow>(sql, [runId])).map((row) => row.task_id);
}
