/**
 * Frees what a dead owner had, and keeps what its journals prove until its runs' next owners have acted on that.
 *
 * A job that still runs on a remote worker becomes an owner of its own: its row and its claims take the job's id as
 * their `owner`, and its open attempts are listed in `left_attempts` until their results are recorded. Once the job is
 * over, that owner counts as dead like any other.
 */
import { mapKey } from "../graph/map-key.js";
import type { Recovered } from "../runners/types.js";
import { dropCommitNumbers } from "./commit-numbers.js";
import type { Database, Queries, Transaction } from "./database.js";
import { AWAITS_OWNER, type InstanceRow } from "./rows.js";

const RUNNING_JOBS = "SELECT id FROM jobs WHERE done = 0 AND worker IN (SELECT id FROM owners)";
const IS_AWAITED = "id IN (SELECT job FROM left_attempts)";

/** The ids of the jobs that workers are running. */
export async function readRunningJobs(db: Queries): Promise<string[]> {
  return (await db.all<{ id: string }>(RUNNING_JOBS)).map(({ id }) => id);
}

/** The attempts that are recorded as running, in the runs that have an owner. */
export function readRunningAttempts(db: Queries): Promise<(InstanceRow & { owner: string })[]> {
  return db.all(`SELECT instances.*, owner FROM runs JOIN instances USING (run_id)
    WHERE owner IS NOT NULL AND instances.state = 'running'`);
}

/** The owners that are fenced off and still have runs, claims or jobs. */
export async function readDeadOwners(db: Queries): Promise<string[]> {
  const sql = `SELECT owner FROM (SELECT owner FROM runs WHERE owner IS NOT NULL UNION SELECT owner FROM claims
      UNION SELECT owner FROM jobs WHERE NOT ${IS_AWAITED}) named
    WHERE owner <> '${AWAITS_OWNER}' AND owner NOT IN (SELECT id FROM owners) AND owner NOT IN (${RUNNING_JOBS})`;
  return (await db.all<{ owner: string }>(sql)).map(({ owner }) => owner);
}

/** Stores what the journals prove. The first result for an attempt stands, since a later reader may lack some journals. */
export function keepRecovered(tx: Transaction, owner: string, recovered: readonly Recovered[]): void {
  const insert = (table: string, columns: string, values: string): string =>
    `INSERT INTO ${table} (run_id, task_id, map_key, attempt, ${columns})
    SELECT run_id, task_id, map_key, attempt, ${values} FROM instances
    WHERE run_id = ? AND task_id = ? AND map_key = ? AND attempt = ? AND state = 'running'
    AND EXISTS (SELECT 1 FROM runs WHERE runs.run_id = instances.run_id AND owner = ?) ON CONFLICT DO NOTHING`;
  const [ended, running] = [insert("recovered", "result", "?"), insert("left_attempts", "job, place", "?, ?")];
  // A job gives its share of a rate back when it starts, and the owner's claim then no longer has it.
  const claim = `INSERT INTO claims (owner, resource, held, wanted, wanted_priority, wanted_since)
    SELECT id, ?, ?, 0, 0, 0 FROM jobs WHERE id = ? AND owner = ?
    AND (? NOT LIKE 'rate:%' OR EXISTS (SELECT 1 FROM claims WHERE claims.owner = jobs.owner AND resource = ? AND held > 0))
    ON CONFLICT DO NOTHING`;
  for (const { runId, taskId, mapIndex, attempt, result } of recovered) {
    const where = [runId, taskId, mapKey(mapIndex), attempt, owner];
    if ("outcome" in result) tx.send(ended, [JSON.stringify(result), ...where]);
    else {
      tx.send(running, [result.job, result.place, ...where]);
      for (const { resource, amount } of result.needs)
        tx.send(claim, [resource, amount, result.job, owner, resource, resource]);
    }
  }
}

/** Leaves an owner's runs to others. Its local task processes must be gone. */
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
    tx.send(`UPDATE jobs SET owner = id WHERE owner = ? AND ${IS_AWAITED}`, [owner]);
    tx.send(`DELETE FROM jobs WHERE owner = ? AND NOT ${IS_AWAITED}`, [owner]);
    // The attempts that held a share of a rate may have started at any time until now.
    tx.send(
      `INSERT INTO starts (resource, started_by, owner, attempts) SELECT resource, ?, owner || ' left', held FROM claims
       WHERE owner = ? AND resource LIKE 'rate:%' AND held > 0 ON CONFLICT DO NOTHING`,
      [Date.now(), owner],
    );
    tx.send("DELETE FROM claims WHERE owner = ?", [owner]);
    tx.send("DELETE FROM owners WHERE id = ?", [owner]);
    dropCommitNumbers(tx);
  });
}
