import { TaskflowError } from "@taskflow/sdk/errors";
import { poolProblem, type Rate } from "@taskflow/sdk/pools";
import { DEFAULT_POOL } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import { liveOwnerIds } from "../store/owners.js";
import { readRunningJobs } from "../store/recovery.js";
import type { Store } from "../store.js";
import { placeholders, type Queries } from "../store/database.js";
import { checkExpected, type Expected } from "../store/expected.js";
import type { ClaimRow, InstanceRow, PoolRow } from "../store/rows.js";
import type { Pool, PoolDetail, SlotHolder } from "./shapes/pools.js";
import { allOf, isoTime, toInstanceRef, UNFINISHED } from "./sql.js";
import { countWaiters, listWaits, sumWaiters, type TaskWait } from "./waits.js";

const MOST_LISTED = 200;

/** A pool whose waiting tasks are known, and whose waiting instances have not been counted. */
export type PoolUsage = Omit<Pool, "waiting"> & { waits: TaskWait[] };

type PoolSettings = Pick<Pool, "name" | "slots" | "rate" | "description">;

function settingsOf({ name, slots, description, rate_limit: limit, rate_per: per }: PoolRow): PoolSettings {
  return { name, slots, rate: limit === null ? null : { limit, per: per! }, description };
}

/** The pools that an attempt's row names, each with its slots. */
export function poolsOfRow({ pool, slots }: Pick<InstanceRow, "pool" | "slots">): [name: string, slots: number][] {
  if (pool === null) return [];
  return slots === null && pool.startsWith("[[") ? (JSON.parse(pool) as [string, number][]) : [[pool, slots ?? 1]];
}

/** Every pool with its usage, by name. Unlike `listPools`, it costs the same however large the runs are. */
export async function listPoolUsage(store: Store): Promise<PoolUsage[]> {
  const { db } = store;
  const rows = await db.all<PoolRow>("SELECT * FROM pools ORDER BY name");
  const pools = new Map<string, PoolUsage>(
    rows.map((row) => [
      `pool:${row.name}`,
      { ...settingsOf(row), used: 0, queued: 0, declared: row.declared !== null, waits: [] },
    ]),
  );
  const claims = await db.all<ClaimRow>("SELECT owner, resource, held FROM claims WHERE held > 0");
  const live =
    claims.length > 0 ? [...(await liveOwnerIds(db, store.project.home)), ...(await readRunningJobs(db))] : [];
  for (const { owner, resource, held } of claims) {
    const pool = live.includes(owner) && pools.get(resource);
    if (pool) pool.used += held;
  }
  for (const wait of await listWaits(db)) {
    const pool = "pool" in wait.reason && pools.get(`pool:${wait.reason.pool}`);
    if (pool) pool.queued = pool.waits.push(wait);
  }
  return [...pools.values()];
}

async function toPool(store: Store, { waits, ...pool }: PoolUsage): Promise<Pool> {
  return { ...pool, waiting: sumWaiters(await countWaiters(store, waits)) };
}

/** Every pool with its usage, by name. */
export async function listPools(store: Store): Promise<Pool[]> {
  return Promise.all((await listPoolUsage(store)).map((pool) => toPool(store, pool)));
}

/** Rejects with `not_found`, naming the nearest pool. */
async function findPool(store: Store, name: string): Promise<PoolUsage> {
  const pools = await listPoolUsage(store);
  const pool = pools.find((each) => each.name === name);
  if (pool) return pool;
  const names = pools.map((each) => each.name);
  throw new TaskflowError("not_found", `There is no pool "${name}". ${suggest(name, names)}`);
}

/** The running instances that hold a pool's slots, or count towards a limit of a run or of a task. */
export async function listHolders(
  db: Queries,
  { pool, runId, dagIds, taskIds }: { pool?: string; runId?: string; dagIds?: string[]; taskIds?: string[] },
  limit: number,
): Promise<SlotHolder[]> {
  const among = (column: string, ids: string[] | undefined): [string, ...string[]] =>
    ids ? [`${column} IN (${placeholders(ids)})`, ...ids] : ["1 = 1"];
  const runs = allOf(among("dag_id", dagIds), ["run_id = ?", runId]);
  const inPool = "(pool = ? OR (slots IS NULL AND replace(pool, ?, '') <> pool))";
  const where = allOf(["state = 'running'"], [inPool, pool, `[${JSON.stringify(pool)},`], among("task_id", taskIds));
  const rows = await db.all<InstanceRow & { dag_id: string }>(
    `SELECT run_id, task_id, map_key, pool, slots, started_at,
       (SELECT dag_id FROM runs WHERE runs.run_id = instances.run_id) AS dag_id
     FROM instances WHERE run_id IN (${UNFINISHED} AND ${runs.sql}) AND ${where.sql}
     ORDER BY run_id, task_id, map_key LIMIT ?`,
    [...runs.params, ...where.params, limit],
  );
  return rows.map((row) => ({
    ...toInstanceRef(row),
    slots: poolsOfRow(row).find(([name]) => name === pool)?.[1] ?? 1,
    startedAt: isoTime(row.started_at),
  }));
}

/** A pool, with up to 200 of the instances that hold its slots and of the tasks that wait for them. */
export async function getPool(store: Store, name: string): Promise<PoolDetail> {
  const { waits, ...pool } = await findPool(store, name);
  const waiters = await countWaiters(store, waits);
  const holders = await listHolders(store.db, { pool: name }, MOST_LISTED);
  return { ...pool, waiting: sumWaiters(waiters), holders, waiters: waiters.slice(0, MOST_LISTED) };
}

/** What `setPool` changes. A field that is left out stays as it is. */
export interface PoolChange {
  slots?: number | undefined;
  description?: string | undefined;
  /** `null` removes it. */
  rate?: Rate | null | undefined;
  expected?: Expected<Omit<PoolSettings, "name">>;
}

/** Creates or changes a pool. */
export async function setPool(
  store: Store,
  name: string,
  { slots, description, rate, expected }: PoolChange,
): Promise<Pool> {
  const problem = poolProblem(name, { slots, description });
  if (problem) throw new TaskflowError("invalid", problem);
  await store.db.transaction(async (tx) => {
    const row = await tx.get<PoolRow>("SELECT * FROM pools WHERE name = ?", [name]);
    const present = row && settingsOf(row);
    checkExpected(`The pool ${name}`, present, expected);
    const size = slots ?? present?.slots;
    if (size === undefined) throw new TaskflowError("invalid", `There is no pool "${name}" yet. Give its slots.`);
    await tx.run(
      `INSERT INTO pools (name, slots, description) VALUES (?, ?, ?) ON CONFLICT (name)
       DO UPDATE SET slots = excluded.slots, description = coalesce(excluded.description, pools.description)`,
      [name, size, description ?? null],
    );
    if (rate !== undefined)
      await tx.run("UPDATE pools SET rate_limit = ?, rate_per = ? WHERE name = ?", [
        rate?.limit ?? null,
        rate?.per ?? null,
        name,
      ]);
  });
  return toPool(store, await findPool(store, name));
}

/** Deletes a pool that nothing holds or waits for. */
export async function deletePool(store: Store, name: string): Promise<void> {
  if (name === DEFAULT_POOL) throw new TaskflowError("invalid", `${name} can be resized, but not deleted.`);
  const { used, queued } = await findPool(store, name);
  if (used > 0 || queued > 0) {
    throw new TaskflowError("conflict", `Pool "${name}" is in use. Wait for its tasks, or cancel their runs.`);
  }
  await store.db.run("DELETE FROM pools WHERE name = ?", [name]);
}
