/** `taskflow run` and `taskflow resume`. */
import {
  addBuild,
  applyRetention,
  applyStorage,
  counted,
  findDag,
  findRun,
  repeatOf,
  keepsBuild,
  type RunRow,
  type Scheduler,
  type SchedulerOptions,
  type Store,
  triggerRun,
} from "@taskflow/runtime/api";
import { messageOf } from "@taskflow/sdk/errors";
import type { DagManifest } from "@taskflow/sdk/manifest";
import { recordLocally } from "@taskflow/server/local";
import { localApi } from "../api.js";
import type { JsonOption } from "../arguments.js";
import { dagOf, hasUnbuiltEdits, latestBuild, repairBuild } from "../current-build.js";
import { describeBuild, describeResume, noteUnbuilt } from "../edit-words.js";
import { note, oneLine, plainText, report } from "../output.js";
import { isAttended } from "../presence.js";
import { type RequestFlags, runRequest } from "../run-request.js";
import { cancelOnSignal } from "../signals.js";
import { withScheduler } from "../with-scheduler.js";
import { withStore } from "../with-store.js";
import type { HeadStart } from "./head-start.js";
import { openView, showOutcome } from "./outcome.js";
import { type ProgressView, watchProgress } from "./progress.js";

export interface RunFlags extends JsonOption, RequestFlags, Pick<SchedulerOptions, "inspection"> {
  manifest?: string;
}

export interface ResumeFlags extends JsonOption {
  original?: boolean;
  latest?: boolean;
  dryRun?: boolean;
}

/** A run that this command is to execute. */
interface Execution extends JsonOption, Pick<SchedulerOptions, "inspection"> {
  dag: DagManifest;
  build: string;
  spare: HeadStart["spare"];
  /** What the audit log calls it. */
  action: "triggerRun" | "resumeRun";
  /** Creates or reopens the run, and gives its id. */
  begin(scheduler: Scheduler, view: ProgressView): Promise<string>;
}

export function run({ project, spare }: HeadStart, dagId: string, flags: RunFlags): Promise<void> {
  return withStore(async (store) => {
    const manifest = await (flags.manifest === undefined ? latestBuild(store, dagId) : addBuild(store, flags.manifest));
    const dag = await dagOf(store, manifest, dagId);
    const asked = { ...(await runRequest(dag, flags)), build: manifest.hash };
    const request = flags.again === undefined ? asked : await repeatOf(store, dagId, flags.again, asked, true);
    const begin = async (scheduler: Scheduler): Promise<string> => (await triggerRun(scheduler, dag, request)).runId;
    await execute(store, {
      dag,
      build: manifest.hash,
      spare,
      json: flags.json,
      inspection: flags.inspection,
      begin,
      action: "triggerRun",
    });
  }, project);
}

async function resumeBuild(store: Store, row: RunRow, { original, latest }: ResumeFlags): Promise<string> {
  if (latest) return (await latestBuild(store, row.dag_id)).hash;
  return original || keepsBuild(row) ? row.build : ((await repairBuild(store, row.dag_id)) ?? row.build);
}

export function resume({ project, spare }: HeadStart, runId: string, flags: ResumeFlags): Promise<void> {
  const { dryRun, json } = flags;
  return withStore(async (store) => {
    const row = await findRun(store.db, runId);
    const command = { type: "resume", original: false, build: await resumeBuild(store, row, flags) } as const;
    if (!flags.original && !flags.latest && !keepsBuild(row)) noteUnbuilt({ unbuilt: await hasUnbuiltEdits(store) });
    if (dryRun) {
      const result = await withScheduler(store, { kind: "edit", spare }, (scheduler) =>
        scheduler.command(runId, { ...command, preview: true }),
      );
      return report(flags, result, describeResume(result));
    }
    if (row.ended_at === null && (await isAttended(store, row)))
      note("Another process is working on the run. This one follows it, and Ctrl-C cancels it.");
    // A build that lacks the DAG is refused by the command, which says what to do instead.
    const dag =
      findDag(await store.builds.manifest(command.build), row.dag_id) ??
      (await store.builds.plan(row.build, row.dag_id)).dag;
    const begin = async (scheduler: Scheduler, view: ProgressView): Promise<string> => {
      const result = await scheduler.command(runId, command);
      if (row.state === "success" && result.total === 0)
        note("The run has succeeded already. To run a part of it again, use taskflow tasks clear.");
      if (result.previousBuild || keepsBuild(row)) view.say(describeBuild(result));
      return runId;
    };
    await execute(store, { dag, build: command.build, spare, json, begin, action: "resumeRun" });
  }, project);
}

async function execute(store: Store, execution: Execution): Promise<void> {
  const { dag, build, spare, json, inspection } = execution;
  const view = await openView(dag, json, inspection !== undefined);
  const warn = (message: string): void => view.say(plainText(message));
  await withScheduler(store, { kind: "run", build, spare, inspection, warn }, async (scheduler) =>
    showOutcome(localApi(store), await follow(store, scheduler, view, execution), view, json),
  );
  await applyStorage(store).catch((error: unknown) => warn(`Logs and values stay local for now: ${messageOf(error)}`));
  await applyRetention(store).catch((error: unknown) => warn(`Old runs were not removed: ${messageOf(error)}`));
}

/** Begins the run and shows it until it has ended and its callbacks are delivered. */
async function follow(
  store: Store,
  scheduler: Scheduler,
  view: ProgressView,
  { dag, begin, action }: Execution,
): Promise<string> {
  const begun = begin(scheduler, view);
  const cancel = async (): Promise<void> => {
    const runIds = new Set([await begun, ...scheduler.runIds]);
    // A run that has ended meanwhile refuses, and needs no cancelling.
    await Promise.allSettled([...runIds].map((id) => scheduler.command(id, { type: "cancel" })));
  };
  const stopListening = cancelOnSignal(
    scheduler,
    (line) => view.say(line),
    () => void cancel().catch(() => {}),
  );
  const watching = new AbortController();
  let recorded: Promise<void> | undefined;
  let watched: Promise<void> | undefined;
  try {
    const runId = await begun;
    view.say(`Run ${runId} of ${oneLine(dag.id, 300)}`);
    recorded = recordLocally(store, action, { dagId: dag.id, runId }).catch((error: unknown) =>
      view.say(`The run is not in the audit log: ${plainText(messageOf(error))}`),
    );
    watched = watchProgress(localApi(store), runId, view, watching.signal).catch((error: unknown) =>
      view.say(`Progress is no longer shown: ${plainText(messageOf(error))}`),
    );
    await scheduler.finished(runId);
    const others = scheduler.runIds.filter((id) => id !== runId);
    if (others.length > 0) view.say(`Finishing ${counted(others.length, "run")} that it triggered.`);
    await scheduler.drain();
    return runId;
  } finally {
    stopListening();
    watching.abort();
    await Promise.all([watched, recorded]);
  }
}
