import { TaskflowError } from "@taskflow/sdk/errors";
import { DEFAULT_POOL } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import type { Reason } from "../graph/types.js";
import { liveOwnerIds } from "../scheduler/owner.js";
import type { Store } from "../store.js";
import type { Queries } from "../store/database.js";
import type { ClaimRow, InstanceRow, PoolRow, WaitRow } from "../store/rows.js";
import type { Pool, PoolDetail, SlotHolder } from "./shapes/pools.js";
import { allOf, isoTime, toInstanceRef } from "./sql.js";

const MOST_HOLDERS = 200;
const MOST_SLOTS = 2 ** 31 - 1;
const LONGEST_NAME = 256;
const UNFINISHED = "SELECT run_id FROM runs WHERE ended_at IS NULL";

/** Every pool with its usage, by name. */
export async function listPools(store: Store): Promise<Pool[]> {
  const { db } = store;
  const rows = await db.all<PoolRow>("SELECT * FROM pools ORDER BY name");
  const pools = new Map(
    rows.map(({ name, slots, description, declared }) => [
      `pool:${name}`,
      { name, slots, description, used: 0, queued: 0, declared: declared !== null },
    ]),
  );
  const claims = await db.all<ClaimRow>("SELECT owner, resource, held FROM claims WHERE held > 0");
  const live = claims.length > 0 ? await liveOwnerIds(db, store.project.home) : [];
  for (const { owner, resource, held } of claims) {
    const pool = live.includes(owner) && pools.get(resource);
    if (pool) pool.used += held;
  }
  for (const wait of await db.all<WaitRow>(`SELECT reason FROM waits WHERE run_id IN (${UNFINISHED})`)) {
    const reason = JSON.parse(wait.reason) as Reason;
    const pool = reason.type === "pool" && pools.get(`pool:${reason.pool}`);
    if (pool) pool.queued++;
  }
  return [...pools.values()];
}

/** Rejects with `not_found`, naming the nearest pool. */
async function findPool(store: Store, name: string): Promise<Pool> {
  const pools = await listPools(store);
  const pool = pools.find((each) => each.name === name);
  if (pool) return pool;
  const names = pools.map((each) => each.name);
  throw new TaskflowError("not_found", `There is no pool "${name}". ${suggest(name, names)}`);
}

/** The running instances that hold a pool's slots, or count towards a limit of a DAG or of one of its tasks. */
export async function listHolders(
  db: Queries,
  { pool, dagId, taskId }: { pool?: string; dagId?: string; taskId?: string },
  limit: number,
): Promise<SlotHolder[]> {
  const runs = allOf(["dag_id = ?", dagId]);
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

/** A pool, with up to 200 of the instances that hold its slots. */
export async function getPool(store: Store, name: string): Promise<PoolDetail> {
  return { ...(await findPool(store, name)), holders: await listHolders(store.db, { pool: name }, MOST_HOLDERS) };
}

/** Creates or resizes a pool. It keeps its description unless one is given. */
export async function setPool(
  store: Store,
  name: string,
  { slots, description }: { slots: number; description?: string | undefined },
): Promise<Pool> {
  if (!Number.isInteger(slots) || slots < 0 || slots > MOST_SLOTS) {
    throw new TaskflowError("invalid", `A pool's slots are a whole number from 0 to ${MOST_SLOTS}, not ${slots}.`);
  }
  if (name.length > LONGEST_NAME || !/^\P{Cc}+$/u.test(name)) {
    throw new TaskflowError("invalid", `A pool's name is 1 to ${LONGEST_NAME} printable characters.`);
  }
  await store.db.run(
    `INSERT INTO pools (name, slots, description) VALUES (?, ?, ?) ON CONFLICT (name)
     DO UPDATE SET slots = excluded.slots, description = coalesce(excluded.description, pools.description)`,
    [name, slots, description ?? null],
  );
  return findPool(store, name);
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
