/** Frees what a dead owner had, and keeps what its journals prove until its runs' next owners have acted on that. */
import { mapKey } from "../graph/map-key.js";
import type { Recovered } from "../runners/types.js";
import type { Database, Queries, Transaction } from "./database.js";
import { AWAITS_OWNER } from "./rows.js";

/** The owners that are fenced off and still have runs or claims. */
export async function readDeadOwners(db: Queries): Promise<string[]> {
  const sql = `SELECT owner FROM (SELECT owner FROM runs WHERE owner IS NOT NULL UNION SELECT owner FROM claims) named
    WHERE owner <> '${AWAITS_OWNER}' AND owner NOT IN (SELECT id FROM owners)`;
  return (await db.all<{ owner: string }>(sql)).map(({ owner }) => owner);
}

/** Of two accounts of one attempt the first counts: a later reader may have found some of the journals removed. */
export function keepRecovered(tx: Transaction, owner: string, recovered: readonly Recovered[]): void {
  const sql = `INSERT INTO recovered (run_id, task_id, map_key, attempt, result)
    SELECT run_id, task_id, map_key, attempt, ? FROM instances
    WHERE run_id = ? AND task_id = ? AND map_key = ? AND attempt = ? AND state = 'running'
    AND EXISTS (SELECT 1 FROM runs WHERE runs.run_id = instances.run_id AND owner = ?) ON CONFLICT DO NOTHING`;
  for (const { runId, taskId, mapIndex, attempt, result } of recovered)
    tx.send(sql, [JSON.stringify(result), runId, taskId, mapKey(mapIndex), attempt, owner]);
}

/** Leaves an owner's runs to others. Its task processes must be gone. */
export function releaseOwner(db: Database, owner: string, recovered: readonly Recovered[]): Promise<void> {
  return db.transaction(async (tx) => {
    keepRecovered(tx, owner, recovered);
    // Whoever still waits for one of these commands sends it again.
    tx.send("DELETE FROM commands WHERE reply IS NULL AND run_id IN (SELECT run_id FROM runs WHERE owner = ?)", [
      owner,
    ]);
    tx.send(`UPDATE runs SET owner = CASE WHEN ended_at IS NOT NULL THEN '${AWAITS_OWNER}' END WHERE owner = ?`, [
      owner,
    ]);
    for (const table of ["claims", "jobs"]) tx.send(`DELETE FROM ${table} WHERE owner = ?`, [owner]);
    tx.send("DELETE FROM owners WHERE id = ?", [owner]);
  });
}
