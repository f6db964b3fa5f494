import {
  type DagFilter,
  getRun,
  listDags,
  nextTicks,
  requireTicks,
  setPaused,
  triggerRun,
} from "@taskflow/runtime/api";
import type { JsonOption } from "../arguments.js";
import { dagOf, servedBuild } from "../current-build.js";
import { note, oneLine, printJson, report } from "../output.js";
import { noteIfUnattended } from "../presence.js";
import { readDate, type RequestFlags, runRequest } from "../run-request.js";
import { shortTime, stateCell } from "../states.js";
import { printTable } from "../table.js";
import { withStore } from "../with-store.js";

export interface ListFlags extends JsonOption, DagFilter {}

export interface TriggerFlags extends JsonOption, RequestFlags {
  idempotencyKey?: string;
}

export interface NextFlags extends JsonOption {
  after?: string;
  count: number;
}

export function list({ json, ...filter }: ListFlags): Promise<void> {
  return withStore(async (store) => {
    await servedBuild(store);
    const { items } = await listDags(store, { ...filter, limit: Infinity });
    if (json) return printJson(items);
    const needy = items.some(({ attention }) => attention.length > 0);
    printTable(
      ["DAG", "SCHEDULE", "NEXT RUN", "LAST RUN", "TASKS", "TAGS", ...(needy ? ["ATTENTION"] : [])],
      items.map(
        ({ dagId, scheduleText, timezone, paused, nextRun, recentRuns: [last], taskCount, tags, attention }) => [
          dagId,
          scheduleText && timezone !== "UTC" ? `${scheduleText} (${timezone})` : scheduleText,
          paused ? { text: "paused", colour: "yellow" } : shortTime(nextRun),
          last && stateCell(last.state),
          taskCount,
          tags.join(", ") || null,
          ...(needy ? [attention.join(", ") || null] : []),
        ],
      ),
    );
    for (const { dagId, scheduleError, missedTicks: missed } of items) {
      if (missed)
        note(
          `The schedule of ${dagId} has missed ${missed.count} of its ticks, most recently from ${missed.from} to ${missed.to}. \`taskflow backfill\` runs them.`,
        );
      if (scheduleError) note(oneLine(`The schedule of ${dagId} could not start its last run: ${scheduleError}`, 1000));
    }
  });
}

export function trigger(dagId: string, flags: TriggerFlags): Promise<void> {
  return withStore(async (store) => {
    const manifest = await servedBuild(store);
    const dag = await dagOf(store, manifest, dagId);
    const request = await runRequest(store, dag, manifest.hash, flags);
    const { withScheduler } = await import("../with-scheduler.js");
    const { runId, created } = await withScheduler(store, { kind: "edit" }, (scheduler) =>
      triggerRun(scheduler, dag, { ...request, idempotencyKey: flags.idempotencyKey }),
    );
    report(
      flags,
      await getRun(store, runId),
      created ? `Queued the run ${runId}.` : `That key has made the run ${runId} already.`,
    );
    await noteIfUnattended(store, runId);
  });
}

export function pause(dagId: string, paused: boolean, flags: JsonOption): Promise<void> {
  return withStore(async (store) => {
    // Pausing is what people do when something is broken, so it needs no build if the store knows the DAG.
    const known = (await store.builds.current())?.dags.some(({ id }) => id === dagId);
    if (!known) await dagOf(store, await servedBuild(store), dagId);
    await setPaused(store.db, dagId, paused);
    report(
      flags,
      { dagId, paused },
      paused
        ? `Paused ${dagId}. Its queued scheduled runs wait. Runs that have started go on, and it can still be triggered.`
        : `Unpaused ${dagId}.`,
    );
  });
}

export function next(dagId: string, { after, count, json }: NextFlags): Promise<void> {
  return withStore(async (store) => {
    const dag = await dagOf(store, await servedBuild(store), dagId);
    const ticks = nextTicks(dag, after === undefined ? Date.now() : await readDate("--after", after, dag), count);
    if (json) return printJson(ticks);
    requireTicks(dag);
    const timeZone = dag.timezone ?? "UTC";
    const local = new Intl.DateTimeFormat("en-GB", { timeZone, dateStyle: "full", timeStyle: "medium" });
    printTable(
      ["LOGICAL DATE", "INTERVAL START", `IN ${timeZone}`],
      ticks.map(({ logicalDate, dataInterval }) => [
        shortTime(logicalDate),
        shortTime(dataInterval.start),
        local.format(new Date(logicalDate)),
      ]),
    );
  });
}
