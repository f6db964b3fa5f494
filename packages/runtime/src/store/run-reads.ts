/** The reads of runs that a scheduler needs. */
import { mapKey } from "../graph/map-key.js";
import type { InstanceId } from "../graph/types.js";
import type { Inheritance } from "../machine/ports.js";
import type { ChangedRun } from "../machine/types.js";
import { LATEST_FIRST, ofDag, standsForDate } from "./dag-history.js";
import { placeholders, type Queries } from "./database.js";
import { mustSpread } from "./readers.js";
import {
  type AssetEventRow,
  AWAITS_OWNER,
  type EditStepRow,
  type ExpansionRow,
  type GroupRetryRow,
  type HeldUpdateRow,
  type InstanceRow,
  type InstanceTimes,
  type LeftRow,
  type OutboxRow,
  type PoolRow,
  type RecoveredRow,
  type RunRow,
} from "./rows.js";

export function readRun(db: Queries, runId: string): Promise<RunRow | undefined> {
  return db.get("SELECT * FROM runs WHERE run_id = ?", [runId]);
}

export async function readRunOn(db: Queries, dagId: string, logicalDate: number): Promise<RunRow | undefined> {
  const [dag, ...ids] = await ofDag(db, dagId);
  return db.get(`SELECT * FROM runs WHERE ${dag} AND logical_date = ? ORDER BY run_id DESC LIMIT 1`, [
    ...ids,
    logicalDate,
  ]);
}

/** The DAG's run with the latest logical date. */
export async function readLatestRun(db: Queries, dagId: string): Promise<RunRow | undefined> {
  const [dag, ...ids] = await ofDag(db, dagId);
  return db.get(`SELECT * FROM runs WHERE ${dag} ORDER BY ${LATEST_FIRST} LIMIT 1`, ids);
}

export async function readRunBefore(
  db: Queries,
  dagId: string,
  logicalDate: number,
  taskIds: readonly string[],
): Promise<RunRow | undefined> {
  const [dag, ...ids] = await ofDag(db, dagId);
  const rows = `SELECT 1 FROM instances WHERE run_id = runs.run_id AND task_id IN (${placeholders(taskIds)})`;
  // Until its run ends, a mapped task may have items that have no row yet.
  const skipped = `EXISTS (${rows} AND (map_key = '' OR runs.ended_at IS NOT NULL))
    AND NOT EXISTS (${rows} AND state <> 'skipped') AND NOT EXISTS (SELECT 1 FROM edit_steps WHERE run_id = runs.run_id)`;
  return db.get(
    `SELECT * FROM runs WHERE ${dag} AND logical_date < ? AND ${standsForDate(dag)} AND NOT (${skipped})
     ORDER BY ${LATEST_FIRST} LIMIT 1`,
    [...ids, logicalDate, ...ids, ...taskIds, ...taskIds],
  );
}

export async function readInheritance(db: Queries, runId: string): Promise<Inheritance> {
  const [events, seq, steps, recovered, left, isOutdated] = await Promise.all([
    db.all<OutboxRow>("SELECT * FROM outbox WHERE run_id = ? AND state = 'pending' ORDER BY seq", [runId]),
    lastEventSeq(db, runId),
    db.all<EditStepRow>("SELECT * FROM edit_steps WHERE run_id = ? ORDER BY seq", [runId]),
    rowsOfRun(db, "recovered", runId),
    rowsOfRun(db, "left_attempts", runId),
    mustSpread(db, runId),
  ]);
  return { events, seq, steps, recovered, left, isOutdated };
}

export function readGivenUp(db: Queries, runId: string, eventId: string | undefined): Promise<OutboxRow[]> {
  const one = eventId === undefined ? "" : "AND run_id || '-' || seq = ?";
  const sql = `SELECT * FROM outbox WHERE run_id = ? AND state = 'failed' ${one} ORDER BY seq`;
  return db.all(sql, eventId === undefined ? [runId] : [runId, eventId]);
}

interface RunTables {
  instances: InstanceRow;
  expansions: ExpansionRow;
  group_retries: GroupRetryRow;
  held_updates: HeldUpdateRow;
  recovered: RecoveredRow;
  left_attempts: LeftRow;
  xcoms: Pick<InstanceRow, "task_id" | "map_key" | "value"> & { key: string };
  outbox: OutboxRow;
  asset_events: AssetEventRow & { id: number };
}

/** All that one table holds of a run. A large run's `instances` need `instance-pages.ts` instead. */
export function rowsOfRun<Name extends keyof RunTables>(
  db: Queries,
  table: Name,
  runId: string,
): Promise<RunTables[Name][]> {
  return db.all(`SELECT * FROM ${table} WHERE run_id = ?`, [runId]);
}

/** The `seq` of the run's last event, or 0. */
export async function lastEventSeq(db: Queries, runId: string): Promise<number> {
  return (await db.get<OutboxRow>("SELECT max(seq) AS seq FROM outbox WHERE run_id = ?", [runId]))?.seq ?? 0;
}

export async function hasFailedOrCancelled(db: Queries, runId: string): Promise<boolean> {
  const sql =
    "SELECT 1 FROM instances WHERE run_id = ? AND state IN ('failed', 'upstream_failed', 'cancelled') LIMIT 1";
  return (await db.get(sql, [runId])) !== undefined;
}

export function readLateInstance(
  db: Queries,
  runId: string,
  taskId: string,
  deadline: number,
): Promise<InstanceTimes | undefined> {
  const sql = `SELECT attempt, queued_at, started_at FROM instances WHERE run_id = ? AND task_id = ? AND ended_at > ?
    AND coalesce(reason, '') NOT LIKE '{"type":"marked"%' ORDER BY started_at NULLS LAST LIMIT 1`;
  return db.get(sql, [runId, taskId, deadline]);
}

export async function hasMissedSla(db: Queries, runId: string, taskIds: readonly string[]): Promise<boolean> {
  const sql = `SELECT 1 FROM sla_misses WHERE run_id = ? AND task_id IN (${placeholders(taskIds)}) LIMIT 1`;
  return (await db.get(sql, [runId, ...taskIds])) !== undefined;
}

export async function readPoolSizes(db: Queries): Promise<Map<string, number>> {
  return new Map((await db.all<PoolRow>("SELECT name, slots FROM pools")).map(({ name, slots }) => [name, slots]));
}

export function readChangedRuns(db: Queries, since: number): Promise<ChangedRun[]> {
  return db.all("SELECT run_id, dag_id, logical_date, changed_at FROM runs WHERE changed_at > ?", [since]);
}

/** The ids of the runs that have no owner, and have not ended or have events to deliver. Oldest first. */
export async function readOrphans(db: Queries): Promise<string[]> {
  const sql = `SELECT run_id FROM runs WHERE owner = '${AWAITS_OWNER}'
    UNION ALL SELECT run_id FROM runs WHERE owner IS NULL AND ended_at IS NULL`;
  return (await db.all<RunRow>(sql)).map((row) => row.run_id).sort();
}

export async function hasChangedPrompt(db: Queries, runId: string, { taskId, mapIndex }: InstanceId): Promise<boolean> {
  const sql = `SELECT 1 FROM attempts a JOIN instances i USING (run_id, task_id, map_key)
    WHERE run_id = ? AND task_id = ? AND map_key LIKE ? AND i.state = 'waiting' AND a.state = 'waiting'
    AND a.attempt = i.attempt - 1 AND a.reason <> i.reason`;
  return (await db.get(sql, [runId, taskId, `${mapKey(mapIndex)}%`])) !== undefined;
}

export async function readStaleTask(
  db: Queries,
  runId: string,
  among: readonly InstanceId[] | undefined,
): Promise<string | undefined> {
  const stale = "SELECT task_id FROM instances WHERE run_id = ? AND stale = 1";
  const any = await db.get<{ task_id: string }>(`${stale} LIMIT 1`, [runId]);
  if (!any || !among) return any?.task_id;
  for (const { taskId, mapIndex } of among) {
    const params = [runId, taskId, `${mapKey(mapIndex)}%`];
    if (await db.get(`${stale} AND task_id = ? AND map_key LIKE ? LIMIT 1`, params)) return taskId;
  }
  return undefined;
}

/** The ids of the runs that have ended, and whose last owner left events undelivered. Oldest first. */
export async function readLeftDeliveries(db: Queries): Promise<string[]> {
  const sql = `SELECT run_id FROM runs WHERE owner = '${AWAITS_OWNER}' AND ended_at IS NOT NULL`;
  return (await db.all<RunRow>(sql)).map((row) => row.run_id).sort();
}
