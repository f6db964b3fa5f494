/** The places under a group's `maxActive`. They belong to runs and not to owners, so they outlast a restart. */
import { AWAITS_PLACE } from "../graph/map-key.js";
import type { PlaceRequest } from "../machine/ports.js";
import { placeholders, type Queries, type Transaction } from "./database.js";
import { type GroupPlaceRow, TABLES } from "./rows.js";

/** The places that unfinished runs hold or wait for, oldest run first. */
export function readPlaces(
  db: Queries,
  dagIds: readonly string[],
  groupId: string,
): Promise<(GroupPlaceRow & { is_owned: 0 | 1 })[]> {
  return db.all(
    `SELECT places.*, CASE WHEN owner IN (SELECT id FROM owners) THEN 1 ELSE 0 END AS is_owned
     FROM group_places places CROSS JOIN runs WHERE runs.run_id = places.run_id AND group_id = ?
     AND dag_id IN (${placeholders(dagIds)}) AND ended_at IS NULL ORDER BY places.run_id, map_key`,
    [groupId, ...dagIds],
  );
}

const RELEASE_INNER = "DELETE FROM group_places WHERE run_id = ? AND group_id = ? AND map_key LIKE ?";

export async function takePlaces(tx: Transaction, _owner: string, request: PlaceRequest): Promise<string[]> {
  const { runId, dagIds, groupId, innerIds, limit, wanted, countsOrphans } = request;
  const rows = await readPlaces(tx, dagIds, groupId);
  const held = rows.filter(({ map_key }) => map_key !== AWAITS_PLACE);
  const own = new Set(held.filter(({ run_id }) => run_id === runId).map(({ map_key }) => map_key));
  if (rows.some(({ run_id, map_key, is_owned }) => map_key === AWAITS_PLACE && is_owned && run_id < runId))
    return [...own];
  const fresh = wanted.filter((key) => !own.has(key));
  const orphans = countsOrphans ? [] : held.filter(({ is_owned }) => !is_owned);
  const taken = orphans.slice(0, Math.max(0, held.length + fresh.length - limit));
  const granted = fresh.slice(0, Math.max(0, limit - held.length + taken.length));
  if (granted.length === 0) return [...own];
  if (taken.length > 0) await tx.remove(TABLES.groupPlaces, taken);
  // An item that kept its inner places without this one would hold up the new item, and wait for it in turn.
  for (const { run_id, map_key } of taken)
    for (const innerId of innerIds) tx.send(RELEASE_INNER, [run_id, innerId, `${map_key}%`]);
  await tx.upsert(
    TABLES.groupPlaces,
    granted.map((map_key) => ({ run_id: runId, group_id: groupId, map_key })),
  );
  return [...own, ...granted];
}
