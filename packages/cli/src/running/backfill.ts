import { setTimeout as sleep } from "node:timers/promises";
import { type Backfill, counted, currentPlan, driveBackfill, type Store } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import { type Api, withApi } from "../api.js";
import type { JsonOption, ParamOptions } from "../arguments.js";
import { servedBuild } from "../current-build.js";
import { note, oneLine, print, printJson } from "../output.js";
import { readParams } from "../params.js";
import { untilDone } from "../remote/run.js";
import { cancelOnSignal } from "../signals.js";
import { describeCounts, shortTime } from "../states.js";
import { printTable } from "../table.js";
import { withScheduler } from "../with-scheduler.js";

const MOST_FAILURES_SHOWN = 20;
const POLL_MS = 250;

export interface BackfillFlags extends JsonOption, ParamOptions {
  from: string;
  to: string;
  concurrency?: number;
  rerun?: boolean;
  dryRun?: boolean;
}

export function backfill(dagId: string, flags: BackfillFlags): Promise<void> {
  const { from, to, concurrency, rerun, dryRun } = flags;
  return withApi(flags, async (api) => {
    const { store } = api;
    if (store) await servedBuild(store);
    const given = readParams(flags, (await api.call("getDag", { dagId })).params ?? undefined);
    const params = Object.keys(given).length > 0 ? given : undefined;
    const created = await api.call("startBackfill", { dagId, from, to, concurrency, rerun, dryRun, params });
    const { dates } = created;
    const say = flags.json ? note : print;
    if (flags.dryRun && !flags.json) {
      printTable(
        ["LOGICAL DATE", "ACTION"],
        dates.map(({ logicalDate, skipped }) => [shortTime(logicalDate), skipped ? "skip" : "run"]),
      );
    }
    const skipped = dates.filter((date) => date.skipped).length;
    const left = skipped > 0 ? ` It skips ${skipped} that succeeded or are under way; --rerun includes them.` : "";
    if (created.backfill && skipped === dates.length)
      say("The same backfill is under way. This command goes on with it.");
    else say(`The backfill ${flags.dryRun ? "would run" : "runs"} ${counted(dates.length - skipped, "date")}.${left}`);

    const ended =
      created.backfill && (await (store ? drive(store, created.backfill, say) : follow(api, created.backfill, say)));
    if (ended?.error) throw new TaskflowError("invalid", ended.error);
    if (flags.json) printJson({ backfill: ended, dates });
    if (!ended || ended.counts.success === ended.total) return;
    process.exitCode = 1;
    const failed = await api.call("listRuns", {
      backfillId: ended.backfillId,
      state: "failed",
      limit: MOST_FAILURES_SHOWN,
    });
    for (const { logicalDate, runId } of failed.items) note(`${shortTime(logicalDate)} failed: taskflow why ${runId}`);
    note(`The same command${flags.rerun ? " without --rerun" : ""} runs only the dates that did not succeed.`);
  });
}

function describeProgress({ counts, total }: Backfill): string {
  return `${total - (counts.queued ?? 0) - (counts.running ?? 0)}/${total}  ${describeCounts(counts)}`;
}

/** Shows a backfill that a server runs, until it is done. */
async function follow({ call }: Api, latest: Backfill, say: (line: string) => void): Promise<Backfill> {
  const { backfillId } = latest;
  const step = async (): Promise<boolean> => {
    const shown = describeProgress(latest);
    await sleep(POLL_MS);
    latest = await call("getBackfill", { backfillId });
    if (describeProgress(latest) !== shown) say(describeProgress(latest));
    return latest.done;
  };
  say(describeProgress(latest));
  await untilDone(step, () => call("cancelBackfill", { backfillId }), say);
  return latest;
}

/** Runs a backfill in this process. */
async function drive(
  store: Store,
  { dagId, backfillId: id }: Backfill,
  say: (line: string) => void,
): Promise<Backfill> {
  const { dag } = await currentPlan(store, dagId);
  return withScheduler(store, { kind: "run", warn: (message) => note(oneLine(message, 1000)) }, async (scheduler) => {
    const cancelled = new AbortController();
    const stopListening = cancelOnSignal(scheduler, say, () => cancelled.abort());
    const onProgress = (latest: Backfill): void => say(describeProgress(latest));
    const stopped = scheduler.stopped.then((failure) => {
      throw failure ?? new TaskflowError("failed", "The backfill was stopped. The same command goes on with it.");
    });
    try {
      return await Promise.race([
        driveBackfill(store.db, scheduler, dag, id, { onProgress, signal: cancelled.signal }),
        stopped,
      ]);
    } finally {
      stopListening();
    }
  });
}
