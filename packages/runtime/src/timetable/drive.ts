/** Takes a backfill or a rerun to its end in a command, which needs no server. */
import { isTaskflowError } from "@taskflow/sdk/errors";
import { waitAtMost } from "../clock.js";
import type { Backfill } from "../queries/shapes/dags.js";
import type { Scheduler } from "../shell/scheduler.js";
import { POLL_INTERVAL, type RunStarter, type Source } from "./source.js";

/** The most runs that one step starts, so that a cancel is soon noticed. */
export const RUNS_PER_STEP = 32;

export type Driver = RunStarter & Pick<Scheduler, "adopt">;
export type RunCounts = Pick<Backfill, "total" | "counts" | "done" | "heldBy">;

export interface DriveOptions<Shown> {
  /** Called at each change to the counts, or to what holds the work. */
  onProgress?: ((progress: Shown) => void) | undefined;
  /** Cancels the work. Its runs' teardowns still run. */
  signal?: AbortSignal | undefined;
}

interface Work<Shown> {
  step: Source;
  /** Its unfinished runs. The command that had them may have been killed. */
  active: readonly { run_id: string }[];
  read(): Promise<Shown>;
  cancel(): Promise<Shown>;
}

export async function drive<Shown extends RunCounts>(
  scheduler: Driver,
  { step, active, read, cancel }: Work<Shown>,
  { onProgress, signal }: DriveOptions<Shown>,
): Promise<Shown> {
  await Promise.all(active.map((run) => scheduler.adopt(run.run_id)));
  let wake = (): void => {};
  const unsubscribe = scheduler.onCommit(({ runs }) => {
    if (runs.some((run) => run.ended_at !== null)) wake();
  });
  let shown = "";
  let cancelled = false;
  try {
    for (let countAt = 0; ;) {
      const woken = new Promise<void>((resolve) => (wake = resolve));
      if (signal?.aborted && !cancelled) cancelled = Boolean(await cancel());
      const now = Date.now();
      const wait = await step(now);
      // Counting takes longer the more dates there are, so it is done at most once in `POLL_INTERVAL`.
      if (now >= countAt || wait === Infinity) {
        const progress = await read();
        const counts = JSON.stringify([
          Object.entries(progress.counts).sort(([a], [b]) => (a < b ? -1 : 1)),
          progress.heldBy[0],
        ]);
        if (counts !== shown) onProgress?.(progress);
        if (progress.done) return progress;
        shown = counts;
        countAt = Date.now() + POLL_INTERVAL;
      }
      if (wait === now) continue;
      await waitAtMost(POLL_INTERVAL, woken);
    }
  } finally {
    unsubscribe();
  }
}

export async function cancelAll(scheduler: RunStarter, runs: readonly { run_id: string }[]): Promise<void> {
  const cancels = runs.map(({ run_id: runId }) =>
    scheduler.command(runId, { type: "cancel" }).catch((error: unknown) => {
      const endedMeanwhile = isTaskflowError(error) && error.kind === "conflict";
      if (!endedMeanwhile) throw error;
    }),
  );
  await Promise.all(cancels);
}
