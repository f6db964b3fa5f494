/** What a DAG that is scheduled on assets still waits for. */
import { type AssetCondition, describeCondition, missingOf, urisOf } from "@taskflow/sdk/assets";
import type { DagManifest } from "@taskflow/sdk/manifest";
import type { Store } from "../store.js";
import { nextEvents } from "../store/asset-cursor.js";
import { type DateRow, unfinishedDates } from "../store/asset-dates.js";
import { placeholders } from "../store/database.js";
import { hasServer } from "../store/owners.js";
import { firstCursor, hasRoom, type ScheduleRow } from "../store/schedules.js";
import { readDate } from "./asset-date.js";
import { currentBuild, currentPlan } from "./current.js";
import type { AssetWait } from "./shapes/assets.js";
import type { Page } from "./shapes/common.js";
import { cursorKey, isoTime, onePast, type Paging, toPage } from "./sql.js";

interface Consumer {
  dag: DagManifest;
  assets: AssetCondition;
  cursor: number;
  /** Why a run that has all its updates has not started. */
  obstacle: string;
}

/** One wait or, with `perDate`, one for each date that has an update and lacks its run, latest first. */
export async function listAssetWaits(store: Store, dagId: string, paging: Paging = {}): Promise<Page<AssetWait>> {
  const { db } = store;
  const { dag } = await currentPlan(store, dagId);
  if (!dag.schedule || !("assets" in dag.schedule)) return { items: [], next: null };
  const { hash, config } = await currentBuild(store);
  const row = await db.get<ScheduleRow>("SELECT * FROM schedules WHERE dag_id = ?", [dag.id]);
  let obstacle = "its run is about to start";
  if (row ? row.paused : config.newDags === "paused") obstacle = "the DAG is paused";
  else if (!(await hasServer(db))) obstacle = "no server is running";
  else if (row?.error) obstacle = `its run cannot be started: ${row.error.replace(/\.$/, "")}`;
  else if (!(await hasRoom(db, dag, "asset"))) obstacle = "it waits for an earlier run to end";
  const { assets, perDate } = dag.schedule;
  const cursor = row?.asset_cursor ?? (await firstCursor(db, hash)) ?? 0;
  if (perDate) return dateWaits(store, { dag, assets, cursor, obstacle }, paging);

  const updated = await nextEvents(db, urisOf(assets), cursor);
  const missing = row?.asset_owed ? undefined : missingOf(assets, updated);
  const text = missing ? `Waits for an update of ${describeCondition(missing)}.` : `Has its updates, and ${obstacle}.`;
  return { items: [{ logicalDate: null, updated: [...updated.keys()], missing: urisOf(missing), text }], next: null };
}

async function dateWaits(
  store: Store,
  { dag, assets, cursor, obstacle }: Consumer,
  paging: Paging,
): Promise<Page<AssetWait>> {
  const uris = urisOf(assets);
  // The second half has the dates that no timetable has opened yet.
  const rows = await store.db.all<Pick<DateRow, "logical_date" | "used_id" | "used_uris"> & { stage: string | null }>(
    `SELECT waiting.logical_date, stage, coalesce(used_id, 0) AS used_id, coalesce(used_uris, '[]') AS used_uris FROM (
       SELECT logical_date FROM asset_dates WHERE consumer_id = ? AND (stage <> 'settled' OR used_id = 0)
       UNION SELECT logical_date FROM asset_events WHERE uri IN (${placeholders(uris)}) AND id > ?
     ) waiting LEFT JOIN asset_dates known ON consumer_id = ? AND known.logical_date = waiting.logical_date
     WHERE waiting.logical_date < ? ORDER BY waiting.logical_date DESC LIMIT ?`,
    [dag.id, ...uris, cursor, dag.id, cursorKey(paging, "number")[0] ?? Number.MAX_SAFE_INTEGER, onePast(paging)],
  );
  const page = await toPage(rows, paging, ["logical_date"], (row) => row);
  const unfinished = await unfinishedDates(store.db, dag.id);
  const items: AssetWait[] = [];
  for (const row of page.items) {
    const { events, updating, failed, missing, isNew } = await readDate(store, assets, row);
    if (!isNew && row.stage !== "owed") continue;
    const sentences = [
      ...(missing ? [`Waits for an update of ${describeCondition(missing)}.`] : []),
      ...failed.map((uri) => `The task that updated ${uri} has not succeeded as a whole.`),
      ...(updating.size > 0 ? [`A run has yet to finish updating ${describeCondition([...updating])}.`] : []),
    ];
    const reason = unfinished.includes(row.logical_date) ? "it waits for the date's earlier run to end" : obstacle;
    items.push({
      logicalDate: isoTime(row.logical_date),
      updated: events.map(({ uri }) => uri).filter((uri) => !updating.has(uri)),
      missing: [...new Set([...urisOf(missing), ...updating])],
      text: sentences.join(" ") || `Has its updates, and ${reason}.`,
    });
  }
  return { ...page, items };
}
