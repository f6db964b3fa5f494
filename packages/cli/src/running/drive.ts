import { setTimeout as sleep } from "node:timers/promises";
import type { DriveOptions, RunCounts, Scheduler, Store } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import { throughOutage } from "../outage.js";
import { note, oneLine } from "../output.js";
import { untilDone } from "../remote/run.js";
import { cancelOnSignal } from "../signals.js";
import { describeCounts, shortTime } from "../states.js";
import { withScheduler } from "../with-scheduler.js";

const POLL_MS = 250;

function describeProgress({ counts, total, heldBy: [first] }: RunCounts): string {
  const held = first
    ? `; dependsOnPast waits for a repair of ${shortTime(first.logicalDate)}: taskflow why ${first.runId}`
    : "";
  return `${total - (counts.queued ?? 0) - (counts.running ?? 0)}/${total}  ${describeCounts(counts)}${held}`;
}

/** Shows a backfill or a rerun that a server runs, until it is done. Ctrl-C cancels it. */
export async function followOnServer<Shown extends RunCounts>(
  latest: Shown,
  say: (line: string) => void,
  read: () => Promise<Shown>,
  cancel: () => Promise<unknown>,
): Promise<Shown> {
  const step = async (): Promise<boolean> => {
    const shown = describeProgress(latest);
    await sleep(POLL_MS);
    latest = await read();
    if (describeProgress(latest) !== shown) say(describeProgress(latest));
    return latest.done;
  };
  say(describeProgress(latest));
  await untilDone(step, cancel, say);
  return latest;
}

/** Takes a backfill or a rerun to its end in this process, and shows its progress. Ctrl-C cancels it. */
export function driveInForeground<Shown extends RunCounts>(
  store: Store,
  noun: "backfill" | "rerun",
  say: (line: string) => void,
  drive: (scheduler: Scheduler, options: DriveOptions<Shown>) => Promise<Shown>,
): Promise<Shown> {
  return withScheduler(store, { kind: "run", warn: (message) => note(oneLine(message, 1000)) }, async (scheduler) => {
    const cancelled = new AbortController();
    const stopListening = cancelOnSignal(scheduler, say, () => cancelled.abort());
    const onProgress = (latest: RunCounts): void => say(describeProgress(latest));
    const stopped = scheduler.stopped.then((failure) => {
      throw failure ?? new TaskflowError("failed", `The ${noun} was stopped. The same command goes on with it.`);
    });
    const ended = new AbortController();
    const driven = throughOutage(store, () => drive(scheduler, { onProgress, signal: cancelled.signal }), ended.signal);
    try {
      return await Promise.race([driven, stopped]);
    } finally {
      ended.abort();
      stopListening();
    }
  });
}
