import { type Backfill, counted, currentPlan, driveBackfill } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import { type Api, withApi } from "../api.js";
import type { JsonOption, ParamOptions } from "../arguments.js";
import { servedBuild } from "../current-build.js";
import { note, print, printJson } from "../output.js";
import { readParams } from "../params.js";
import { shortTime } from "../states.js";
import { printTable } from "../table.js";
import { driveInForeground, followOnServer } from "./drive.js";

const MOST_FAILURES_SHOWN = 20;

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

    const ended = created.backfill && (await finish(api, created.backfill, say));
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

async function finish({ store, call }: Api, started: Backfill, say: (line: string) => void): Promise<Backfill> {
  const { dagId, backfillId } = started;
  if (!store)
    return followOnServer(
      started,
      say,
      () => call("getBackfill", { backfillId }),
      () => call("cancelBackfill", { backfillId }),
    );
  const { dag } = await currentPlan(store, dagId);
  return driveInForeground<Backfill>(store, "backfill", say, (scheduler, options) =>
    driveBackfill(store.db, scheduler, dag, backfillId, options),
  );
}
