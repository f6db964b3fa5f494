import {
  type Backfill,
  counted,
  driveBackfill,
  listRuns,
  type RunRequest,
  startBackfill,
  type Store,
} from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { DagManifest } from "@taskflow/sdk/manifest";
import type { JsonOption, ParamOptions } from "../arguments.js";
import { dagOf, servedBuild } from "../current-build.js";
import { note, oneLine, print, printJson } from "../output.js";
import { readParams } from "../params.js";
import { cancelOnSignal } from "../signals.js";
import { describeCounts, shortTime } from "../states.js";
import { printTable } from "../table.js";
import { withScheduler } from "../with-scheduler.js";
import { withStore } from "../with-store.js";

const MOST_FAILURES_SHOWN = 20;

export interface BackfillFlags extends JsonOption, ParamOptions {
  from: string;
  to: string;
  concurrency?: number;
  rerun?: boolean;
  dryRun?: boolean;
}

export function backfill(dagId: string, flags: BackfillFlags): Promise<void> {
  return withStore(async (store) => {
    const manifest = await servedBuild(store);
    const dag = await dagOf(store, manifest, dagId);
    const given = readParams(flags, dag.params);
    const checkParams = (request: RunRequest): Promise<void> =>
      withScheduler(store, { kind: "edit" }, (scheduler) =>
        scheduler.checkParams({ ...request, build: manifest.hash }),
      );
    const params = Object.keys(given).length > 0 ? given : undefined;
    const created = await startBackfill(store, { checkParams }, dag, { ...flags, params });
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

    const ended = created.backfill && (await drive(store, dag, created.backfill.backfillId, say));
    if (ended?.error) throw new TaskflowError("invalid", ended.error);
    if (flags.json) printJson({ backfill: ended, dates });
    if (!ended || ended.counts.success === ended.total) return;
    process.exitCode = 1;
    const failed = await listRuns(store, { backfillId: ended.backfillId, state: "failed", limit: MOST_FAILURES_SHOWN });
    for (const { logicalDate, runId } of failed.items) note(`${shortTime(logicalDate)} failed: taskflow why ${runId}`);
    note(`The same command${flags.rerun ? " without --rerun" : ""} runs only the dates that did not succeed.`);
  });
}

function drive(store: Store, dag: DagManifest, id: string, say: (line: string) => void): Promise<Backfill> {
  return withScheduler(store, { kind: "run", warn: (message) => note(oneLine(message, 1000)) }, async (scheduler) => {
    const cancelled = new AbortController();
    const stopListening = cancelOnSignal(scheduler, say, () => cancelled.abort());
    const onProgress = ({ counts, total }: Backfill): void =>
      say(`${total - (counts.queued ?? 0) - (counts.running ?? 0)}/${total}  ${describeCounts(counts)}`);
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
