import { TaskflowError } from "@taskflow/sdk/errors";
import { DEFAULT_POOL } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import { liveOwnerIds } from "../store/owners.js";
import { readRunningJobs } from "../store/recovery.js";
import type { Store } from "../store.js";
import type { Queries } from "../store/database.js";
import { checkExpected, type Expected } from "../store/expected.js";
import type { ClaimRow, InstanceRow, PoolRow } from "../store/rows.js";
import type { Pool, PoolDetail, SlotHolder } from "./shapes/pools.js";
import { allOf, isoTime, toInstanceRef, UNFINISHED } from "./sql.js";
import { countWaiters, listWaits, sumWaiters, type TaskWait } from "./waits.js";

const MOST_LISTED = 200;
const MOST_SLOTS = 2 ** 31 - 1;
const LONGEST_NAME = 256;

/** A pool whose waiting tasks are known, and whose waiting instances have not been counted. */
export type PoolUsage = Omit<Pool, "waiting"> & { waits: TaskWait[] };

/** Every pool with its usage, by name. Unlike `listPools`, it costs the same however large the runs are. */
export async function listPoolUsage(store: Store): Promise<PoolUsage[]> {
  const { db } = store;
  const rows = await db.all<PoolRow>("SELECT * FROM pools ORDER BY name");
  const pools = new Map<string, PoolUsage>(
    rows.map(({ name, slots, description, declared }) => [
      `pool:${name}`,
      { name, slots, description, used: 0, queued: 0, declared: declared !== null, waits: [] },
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
    const pool = wait.reason.type === "pool" && pools.get(`pool:${wait.reason.pool}`);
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
  { pool, dagId, runId, taskId }: { pool?: string; dagId?: string; runId?: string; taskId?: string },
  limit: number,
): Promise<SlotHolder[]> {
  const runs = allOf(["dag_id = ?", dagId], ["run_id = ?", runId]);
  const where = allOf(["state = 'running'"], ["pool = ?", pool], ["task_id = ?", taskId]);
  const rows = await db.all<InstanceRow & { dag_id: string }>(
    `SELECT run_id, task_id, map_key, slots, started_at,
       (SELECT dag_id FROM runs WHERE runs.run_id = instances.run_id) AS dag_id
     FROM instances WHERE run_id IN (${UNFINISHED} AND ${runs.sql}) AND ${where.sql}
     ORDER BY run_id, task_id, map_key LIMIT ?`,
    [...runs.params, ...where.params, limit],
  );
  return rows.map((row) => ({ ...toInstanceRef(row), slots: row.slots ?? 1, startedAt: isoTime(row.started_at) }));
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
  expected?: Expected<Pick<PoolRow, "slots" | "description">>;
}

/** Creates, resizes or describes a pool. */
export async function setPool(store: Store, name: string, { slots, description, expected }: PoolChange): Promise<Pool> {
  if (slots !== undefined && (!Number.isInteger(slots) || slots < 0 || slots > MOST_SLOTS)) {
    throw new TaskflowError("invalid", `A pool's slots are a whole number from 0 to ${MOST_SLOTS}, not ${slots}.`);
  }
  if (name.length > LONGEST_NAME || !/^\P{Cc}+$/u.test(name)) {
    throw new TaskflowError("invalid", `A pool's name is 1 to ${LONGEST_NAME} printable characters.`);
  }
  await store.db.transaction(async (tx) => {
    const present = await tx.get<PoolRow>("SELECT * FROM pools WHERE name = ?", [name]);
    checkExpected(`The pool ${name}`, present, expected);
    const size = slots ?? present?.slots;
    if (size === undefined) throw new TaskflowError("invalid", `There is no pool "${name}" yet. Give its slots.`);
    await tx.run(
      `INSERT INTO pools (name, slots, description) VALUES (?, ?, ?) ON CONFLICT (name)
       DO UPDATE SET slots = excluded.slots, description = coalesce(excluded.description, pools.description)`,
      [name, size, description ?? null],
    );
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
