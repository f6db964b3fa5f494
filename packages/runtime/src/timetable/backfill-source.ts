/** Starts the runs of backfills, oldest date first, and no more at a time than may be active. */
import { decode } from "@taskflow/sdk/codec";
import { isTaskflowError } from "@taskflow/sdk/errors";
import { getBackfill } from "../queries/backfills.js";
import type { Backfill } from "../queries/shapes/dags.js";
import {
  type BackfillRow,
  datesWithRuns,
  deleteTicks,
  dropTicks,
  oldestTicks,
  readBackfill,
  unfinishedRuns,
} from "../store/backfills.js";
import { presentDagId } from "../store/dag-history.js";
import type { Database } from "../store/database.js";
import { cancelAll, drive, type DriveOptions, type Driver, RUNS_PER_STEP } from "./drive.js";
import { keyOf, type RunStarter, type Source, type Starter } from "./source.js";
import { type Scheduled, type Ticks, ticksOf } from "./ticks.js";

export function backfillSource({ db, scheduler }: Starter, row: BackfillRow, ticks: Ticks | undefined): Source {
  const { id, concurrency, params } = row;
  let dagId = row.dag_id;
  return async (now) => {
    const room = concurrency - (await unfinishedRuns(db, id)).length;
    if (room <= 0) return "room";
    const batch = await oldestTicks(db, id, Math.min(room, RUNS_PER_STEP));
    if (batch.length === 0) return Infinity;
    // A run's key counts only under one id of its DAG, so a tick that got its run before a rename is left out here.
    const started = await datesWithRuns(db, batch[0]!, batch.at(-1)!);
    try {
      await scheduler.triggerAll(
        batch
          .filter((tick) => !started.has(tick.logical_date))
          .map(({ logical_date: logicalDate, interval_start: intervalStart }) => ({
            dagId,
            kind: "backfill",
            backfillId: id,
            bypassesCache: row.rerun === 1,
            params: decode(params),
            logicalDate,
            intervalStart,
            latestUntil: ticks?.after(logicalDate),
            idempotencyKey: keyOf("backfill", id, new Date(logicalDate).toISOString()),
          })),
      );
    } catch (error) {
      // Wrong params, a missing pool or a DAG that is gone would refuse every other date too.
      if (!isTaskflowError(error) || (error.kind !== "invalid" && error.kind !== "not_found")) throw error;
      const refused = dagId;
      if (error.kind === "not_found") dagId = await presentDagId(db, dagId);
      if (dagId !== refused) return now;
      await dropTicks(db, id, error.message);
      return Infinity;
    }
    await deleteTicks(db, batch.at(-1)!);
    const latest = await readBackfill(db, id);
    const cancelledMeanwhile = latest && latest.dropped > 0 && latest.error === null;
    if (cancelledMeanwhile) await cancelBackfill(db, scheduler, id);
    return now;
  };
}

/** Starts a backfill's runs on this scheduler, and resolves once all have ended. A server may start some of them. */
export async function driveBackfill(
  db: Database,
  scheduler: Driver,
  dag: Scheduled,
  id: string,
  options: DriveOptions<Backfill> = {},
): Promise<Backfill> {
  const step = backfillSource({ db, scheduler }, (await readBackfill(db, id))!, ticksOf(dag));
  const cancel = (): Promise<Backfill> => cancelBackfill(db, scheduler, id);
  return drive(
    scheduler,
    { step, active: await unfinishedRuns(db, id), read: () => getBackfill(db, id), cancel },
    options,
  );
}

/** Starts no more of a backfill's runs, and cancels those that are unfinished. */
export async function cancelBackfill(db: Database, scheduler: RunStarter, id: string): Promise<Backfill> {
  await dropTicks(db, id, null);
  await cancelAll(scheduler, await unfinishedRuns(db, id));
  return getBackfill(db, id);
}
