import { type AssetCondition, urisOf } from "@taskflow/sdk/assets";
import type { DagManifest } from "@taskflow/sdk/manifest";
import { type DateStore, readDate } from "../queries/asset-date.js";
import * as dates from "../store/asset-dates.js";
import { hasRoom } from "../store/schedules.js";
import { assetRunKey } from "./asset-source.js";
import type { RunStarter, Source } from "./source.js";

/** How often a date with a failed task is looked at. A mark can make that task a success without a new update. */
const FAILED_INTERVAL = 60_000;

/**
 * Starts a run for each logical date that a DAG's assets have, oldest first, and another after each repair of a date.
 * A date is stored as owed before its run is created, so a crash between the two neither loses nor doubles the run.
 */
export function dateSource(
  store: DateStore,
  scheduler: RunStarter,
  build: string,
  dag: DagManifest,
  assets: AssetCondition,
): Source {
  const { db } = store;
  const uris = urisOf(assets);
  let failedAt = 0;

  async function start(row: dates.DateRow): Promise<void> {
    await scheduler.trigger({
      dagId: dag.id,
      build,
      kind: "asset",
      logicalDate: row.logical_date,
      intervalStart: row.interval_start!,
      latestUntil: row.latest_until ?? undefined,
      idempotencyKey: assetRunKey(row.used_id),
    });
    await dates.settleDate(db, uris, row);
  }

  return async (now) => {
    const hasOpened = await dates.openDates(db, dag.id, uris);
    if (hasOpened === undefined) return Infinity;
    if (hasOpened) return now;
    const withFailed = now >= failedAt;
    let [isHeld, hasFailed] = [false, !withFailed];
    for (let after = Number.MIN_SAFE_INTEGER; ;) {
      const rows = await dates.unsettledDates(db, dag.id, after, withFailed);
      const aside: Parameters<typeof dates.setStages>[2][number][] = [];
      for (const row of rows) {
        after = row.logical_date;
        if (row.stage === "owed") return start(row).then(() => now);
        const { lastId, events, updating, failed, missing, isNew, latestUntil } = await readDate(store, assets, row);
        if (updating.size === 0 && (missing || !isNew)) {
          const stage = failed.length > 0 ? "failed" : "settled";
          hasFailed ||= stage === "failed";
          if (stage !== row.stage) aside.push({ row, lastId, stage });
          continue;
        }
        const unfinished = await dates.unfinishedDates(db, dag.id);
        // Two runs of one date could end in either order, and leave the output of the older.
        if (updating.size > 0 || unfinished.includes(row.logical_date)) {
          isHeld = true;
          if (row.stage === "failed") aside.push({ row, lastId, stage: "open" });
          continue;
        }
        await dates.setStages(db, uris, aside);
        // The runs that fill the room may be waiting for an earlier date, through `dependsOnPast`.
        if (row.logical_date > (unfinished[0] ?? Infinity) && !(await hasRoom(db, dag, "asset"))) return "room";
        const owed = await dates.oweDate(db, uris, { row, lastId }, { key: assetRunKey(lastId), events, latestUntil });
        if (owed) await start(owed);
        return now;
      }
      await dates.setStages(db, uris, aside);
      if (rows.length < dates.DATES_AT_ONCE) break;
    }
    if (withFailed && hasFailed) failedAt = now + FAILED_INTERVAL;
    return isHeld ? "room" : hasFailed ? failedAt : Infinity;
  };
}
