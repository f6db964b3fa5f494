/** Updates of assets that no task made. */
import type { Database, Queries, Transaction } from "./database.js";
import { UNTRIED } from "../machine/run/notices.js";
import { type AssetEventRow, NO_PRODUCER, type OutboxRow, TABLES } from "./rows.js";

type Update = Pick<AssetEventRow, "uri" | "logical_date" | "interval_start" | "metadata" | "created_at">;

/** In the outbox, an update's `run_id` is this, followed by the id of the owner that delivers it. Its `seq` is its id. */
const MAILBOX = "updates:";
const IN_MAILBOX = `run_id >= '${MAILBOX}' AND run_id < '${MAILBOX}~'`;
const HAS_NO_OWNER = `${IN_MAILBOX} AND state = 'pending' AND run_id NOT IN (SELECT '${MAILBOX}' || id FROM owners)`;

/** Stores an update, unless the asset has one with this key. With `isHeard`, listeners get it too. Resolves with its id. */
export function saveUpdate(
  db: Database,
  key: string,
  update: Update,
  isHeard: boolean = false,
): Promise<{ id: number; created: boolean }> {
  const row = { ...update, dag_id: NO_PRODUCER, run_id: `update:${key}`, task_id: NO_PRODUCER, map_key: "" };
  const sql = "SELECT id FROM asset_events WHERE run_id = ? AND task_id = ? AND map_key = '' AND uri = ?";
  return db.transaction(async (tx) => {
    const find = (): Promise<{ id: number } | undefined> => tx.get(sql, [row.run_id, row.task_id, row.uri]);
    const created = !(await find());
    if (created) await tx.upsert(TABLES.assetEvents, [row]);
    const { id } = (await find())!;
    if (created && isHeard) await tx.upsert(TABLES.outbox, [eventOf(id, update)]);
    return { id, created };
  });
}

function eventOf(id: number, { uri, logical_date, interval_start, created_at }: Update): OutboxRow {
  const dates = { logicalDate: logical_date, intervalStart: interval_start };
  const event = JSON.stringify({
    eventId: `update-${id}`,
    type: "onAssetUpdated",
    state: "success",
    asset: uri,
    ...dates,
  });
  return {
    ...UNTRIED,
    run_id: MAILBOX,
    seq: id,
    task_id: null,
    map_key: null,
    receiver: "listener",
    event,
    created_at,
  };
}

export async function hasUpdateEventsToTake(db: Queries): Promise<boolean> {
  return (await db.get(`SELECT 1 FROM outbox WHERE ${HAS_NO_OWNER} LIMIT 1`)) !== undefined;
}

/** As `Operations.takeUpdateEvents`. It also deletes the finished rows, since no removal of a run ever would. */
export function takeUpdateEvents(tx: Transaction, owner: string): Promise<OutboxRow[]> {
  tx.send(`DELETE FROM outbox WHERE ${IN_MAILBOX} AND state <> 'pending'`, []);
  tx.send(`UPDATE outbox SET run_id = ? WHERE ${HAS_NO_OWNER}`, [MAILBOX + owner]);
  return tx.all("SELECT * FROM outbox WHERE run_id = ? ORDER BY seq", [MAILBOX + owner]);
}
