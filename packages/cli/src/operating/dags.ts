import { type DagFilter, requireTicks } from "@taskflow/runtime/api";
import { readPages, withApi } from "../api.js";
import type { JsonOption } from "../arguments.js";
import { servedBuild } from "../current-build.js";
import { note, oneLine, printJson, report } from "../output.js";
import { noteIfUnattended } from "../presence.js";
import { queueRun, readDate, type RequestFlags } from "../run-request.js";
import { runCell, shortTime } from "../states.js";
import { printTable } from "../table.js";

export interface ListFlags extends JsonOption, DagFilter {}

export interface TriggerFlags extends JsonOption, RequestFlags {
  idempotencyKey?: string;
}

export interface NextFlags extends JsonOption {
  after?: string;
  count: number;
}

export function list(flags: ListFlags): Promise<void> {
  const { json, search, tag, lastRun, attention, sort } = flags;
  return withApi(flags, async (api) => {
    if (api.store) await servedBuild(api.store);
    const { items } = await readPages(api, "listDags", { search, tag, lastRun, attention, sort });
    if (json) return printJson(items);
    const needy = items.some(({ attention }) => attention.length > 0);
    printTable(
      ["DAG", "SCHEDULE", "NEXT RUN", "LAST RUN", "TASKS", "TAGS", ...(needy ? ["ATTENTION"] : [])],
      items.map(
        ({ dagId, scheduleText, timezone, paused, nextRun, recentRuns: [last], taskCount, tags, attention }) => [
          dagId,
          scheduleText && timezone !== "UTC" ? `${scheduleText} (${timezone})` : scheduleText,
          paused ? { text: "paused", colour: "yellow" } : shortTime(nextRun),
          last && runCell(last),
          taskCount,
          tags.join(", ") || null,
          ...(needy ? [attention.join(", ") || null] : []),
        ],
      ),
    );
    for (const { dagId, scheduleError, missedTicks: missed, recentRuns } of items) {
      if (recentRuns.slice(1).some(({ stale }) => stale))
        note(
          oneLine(`Earlier runs of ${dagId} hold stale results. \`taskflow runs list ${dagId}\` shows which.`, 1000),
        );
      if (missed)
        note(
          `The schedule of ${dagId} has missed ${missed.count} of its ticks, most recently from ${missed.from} to ${missed.to}. \`taskflow backfill\` runs them.`,
        );
      if (scheduleError) note(oneLine(`The schedule of ${dagId} could not start its last run: ${scheduleError}`, 1000));
    }
  });
}

export function trigger(dagId: string, flags: TriggerFlags): Promise<void> {
  return withApi(flags, async (api) => {
    if (api.store) await servedBuild(api.store);
    const { runId, repeated } = await queueRun(api, dagId, flags);
    report(
      flags,
      await api.call("getRun", { runId, tasks: false }),
      repeated ? `That key has made the run ${runId} already.` : `Queued the run ${runId}.`,
    );
    await noteIfUnattended(api, runId);
  });
}

export function pause(dagId: string, paused: boolean, flags: JsonOption): Promise<void> {
  return withApi(flags, async (api) => {
    // Pausing is what people do when something is broken, so it needs no build if the store knows the DAG.
    const { store } = api;
    if (store && !(await store.builds.current())?.dags.some(({ id }) => id === dagId)) await servedBuild(store);
    await api.call(paused ? "pauseDag" : "unpauseDag", { dagId });
    report(
      flags,
      { dagId, paused },
      paused
        ? `Paused ${dagId}. Its queued scheduled runs wait. Runs that have started go on, and it can still be triggered.`
        : `Unpaused ${dagId}.`,
    );
  });
}

export function next(dagId: string, flags: NextFlags): Promise<void> {
  return withApi(flags, async (api) => {
    if (api.store) await servedBuild(api.store);
    const dag = await api.call("getDag", { dagId });
    const after = flags.after && new Date(await readDate("--after", flags.after, dag)).toISOString();
    const { items: ticks } = await api.call("nextTicks", { dagId, after, count: flags.count });
    if (flags.json) return printJson(ticks);
    const timeZone = dag.timezone;
    requireTicks({ id: dagId, schedule: dag.schedule ?? undefined, timezone: timeZone });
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
