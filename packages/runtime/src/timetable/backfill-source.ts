/** Starts the runs of backfills, oldest date first, and no more at a time than may be active. */
import { decode } from "@taskflow/sdk/codec";
import { isTaskflowError } from "@taskflow/sdk/errors";
import { getBackfill } from "../queries/backfills.js";
import type { Backfill } from "../queries/shapes/dags.js";
import {
  type BackfillRow,
  deleteTicks,
  dropTicks,
  oldestTicks,
  readBackfill,
  unfinishedRuns,
} from "../store/backfills.js";
import type { Scheduler } from "../shell/scheduler.js";
import type { Database } from "../store/database.js";
import { keyOf, POLL_INTERVAL, type RunStarter, type Source, type Starter } from "./source.js";
import { type Scheduled, type Ticks, ticksOf } from "./ticks.js";

/** The most runs that one step starts, so that a cancel is soon noticed. */
const RUNS_PER_STEP = 32;

export function backfillSource({ db, scheduler }: Starter, row: BackfillRow, ticks: Ticks | undefined): Source {
  const { id, dag_id: dagId, concurrency, params } = row;
  return async (now) => {
    const room = concurrency - (await unfinishedRuns(db, id)).length;
    if (room <= 0) return "room";
    const batch = await oldestTicks(db, id, Math.min(room, RUNS_PER_STEP));
    if (batch.length === 0) return Infinity;
    try {
      await scheduler.triggerAll(
        batch.map(({ logical_date: logicalDate, interval_start: intervalStart }) => ({
          dagId,
          kind: "backfill",
          backfillId: id,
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

export interface DriveOptions {
  /** Called at each change to the backfill's counts. */
  onProgress?: ((backfill: Backfill) => void) | undefined;
  /** Cancels the backfill. Its runs' teardowns still run. */
  signal?: AbortSignal | undefined;
}

/** Starts a backfill's runs on this scheduler, and resolves once all have ended. A server may start some of them. */
export async function driveBackfill(
  db: Database,
  scheduler: RunStarter & Pick<Scheduler, "adopt">,
  dag: Scheduled,
  id: string,
  { onProgress, signal }: DriveOptions = {},
): Promise<Backfill> {
  const row = (await readBackfill(db, id))!;
  // An earlier command may have been killed in the middle of this backfill.
  await Promise.all((await unfinishedRuns(db, id)).map((run) => scheduler.adopt(run.run_id)));
  const step = backfillSource({ db, scheduler }, row, ticksOf(dag));
  let wake = (): void => {};
  const unsubscribe = scheduler.onCommit(({ runs }) => {
    if (runs.some((run) => run.backfill_id === id && run.ended_at !== null)) wake();
  });
  let shown = "";
  let cancelled = false;
  try {
    for (let countAt = 0; ;) {
      const woken = new Promise<void>((resolve) => (wake = resolve));
      if (signal?.aborted && !cancelled) cancelled = Boolean(await cancelBackfill(db, scheduler, id));
      const now = Date.now();
      const wait = await step(now);
      // Counting takes longer the more dates there are, so it is done at most once in `POLL_INTERVAL`.
      if (now >= countAt || wait === Infinity) {
        const backfill = await getBackfill(db, id);
        const counts = JSON.stringify(backfill.counts);
        if (counts !== shown) onProgress?.(backfill);
        if (backfill.done) return backfill;
        shown = counts;
        countAt = Date.now() + POLL_INTERVAL;
      }
      if (wait === now) continue;
      const timer = setTimeout(wake, POLL_INTERVAL);
      await woken;
      clearTimeout(timer);
    }
  } finally {
    unsubscribe();
  }
}

/** Starts no more of a backfill's runs, and cancels those that are unfinished. */
export async function cancelBackfill(db: Database, scheduler: RunStarter, id: string): Promise<Backfill> {
  await dropTicks(db, id, null);
  const cancels = (await unfinishedRuns(db, id)).map(({ run_id: runId }) =>
    scheduler.command(runId, { type: "cancel" }).catch((error: unknown) => {
      const endedMeanwhile = isTaskflowError(error) && error.kind === "conflict";
      if (!endedMeanwhile) throw error;
    }),
  );
  await Promise.all(cancels);
  return getBackfill(db, id);
}
