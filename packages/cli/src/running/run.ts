/** `taskflow run` and `taskflow resume`. */
import {
  addBuild,
  applyRetention,
  counted,
  findRun,
  getRun,
  getRunWithTasks,
  type Scheduler,
  type Store,
  triggerRun,
} from "@taskflow/runtime/api";
import { messageOf } from "@taskflow/sdk/errors";
import type { DagManifest } from "@taskflow/sdk/manifest";
import type { JsonOption } from "../arguments.js";
import { dagOf, latestBuild, repairBuild } from "../current-build.js";
import { describeBuild, listInstances } from "../edit-words.js";
import { note, oneLine, paint, plainText, printJson, report } from "../output.js";
import { isAttended } from "../presence.js";
import { type RequestFlags, runRequest } from "../run-request.js";
import { cancelOnSignal } from "../signals.js";
import { addCounts, describeCounts, describeStale, elapsed, STATE_STYLE } from "../states.js";
import { withScheduler } from "../with-scheduler.js";
import { withStore } from "../with-store.js";
import type { HeadStart } from "./head-start.js";
import { plainView } from "./plain-view.js";
import { type ProgressView, readProgress, watchProgress } from "./progress.js";
import { describeTroubles } from "./troubles.js";

export interface RunFlags extends JsonOption, RequestFlags {
  manifest?: string;
}

export interface ResumeFlags extends JsonOption {
  original?: boolean;
  latest?: boolean;
  dryRun?: boolean;
}

/** A run that this command is to execute. */
interface Execution extends JsonOption {
  dag: DagManifest;
  build: string;
  spare: HeadStart["spare"];
  /** Creates or reopens the run, and gives its id. */
  begin(scheduler: Scheduler, view: ProgressView): Promise<string>;
}

export function run({ project, spare }: HeadStart, dagId: string, flags: RunFlags): Promise<void> {
  return withStore(async (store) => {
    const manifest = await (flags.manifest === undefined ? latestBuild(store, dagId) : addBuild(store, flags.manifest));
    const dag = await dagOf(store, manifest, dagId);
    const request = await runRequest(store, dag, manifest.hash, flags);
    const begin = async (scheduler: Scheduler): Promise<string> => (await triggerRun(scheduler, dag, request)).runId;
    await execute(store, { dag, build: manifest.hash, spare, json: flags.json, begin });
  }, project);
}

export function resume({ project, spare }: HeadStart, runId: string, flags: ResumeFlags): Promise<void> {
  const { original, latest, dryRun, json } = flags;
  return withStore(async (store) => {
    const row = await findRun(store.db, runId);
    const chosen = original
      ? row.build
      : latest
        ? (await latestBuild(store, row.dag_id)).hash
        : await repairBuild(store, row.dag_id);
    const command = { type: "resume", build: chosen ?? row.build } as const;
    if (dryRun) {
      const result = await withScheduler(store, { kind: "edit", spare }, (scheduler) =>
        scheduler.command(runId, { ...command, preview: true }),
      );
      return report(flags, result, `Would run again ${listInstances(result)}\n${describeBuild(result)}`);
    }
    if (row.state === "success")
      note("The run has succeeded already. To run a part of it again, use taskflow tasks clear.");
    else if (row.ended_at === null && (await isAttended(store, row)))
      note("Another process is working on the run. This one follows it, and Ctrl-C cancels it.");
    // A build that lacks the DAG is refused by the command, which says what to do instead.
    const { dag } = await store.builds
      .plan(command.build, row.dag_id)
      .catch(() => store.builds.plan(row.build, row.dag_id));
    const begin = async (scheduler: Scheduler, view: ProgressView): Promise<string> => {
      const result = await scheduler.command(runId, command);
      if (result.previousBuild) view.say(describeBuild(result));
      return runId;
    };
    await execute(store, { dag, build: command.build, spare, json, begin });
  }, project);
}

async function execute(store: Store, execution: Execution): Promise<void> {
  const { dag, build, spare, json } = execution;
  const stream = json ? process.stderr : process.stdout;
  const isLive = stream.isTTY && process.env.TERM !== "dumb";
  const view = isLive ? (await import("./live-view.js")).liveView(stream, dag) : plainView(stream);
  const warn = (message: string): void => view.say(plainText(message));
  const runId = await withScheduler(store, { kind: "run", build, spare, warn }, (scheduler) =>
    follow(store, scheduler, view, execution),
  );

  const tasks = await readProgress(store, runId);
  view.finish(tasks);
  const ended = json ? await getRunWithTasks(store, runId) : await getRun(store, runId);
  for (const paragraph of await describeTroubles(store, ended, tasks)) note(`\n${paragraph}`);
  const state = paint(STATE_STYLE[ended.state].colour, ended.state, stream);
  const counts = describeCounts(addCounts(tasks)) || "no tasks";
  view.say(`\nRun ${runId}: ${state} after ${elapsed(ended) ?? "0ms"} (${counts}).`);
  if (ended.stale) view.say(describeStale(runId, tasks));
  if (json) printJson(ended);
  else if (ended.resultOmitted) view.say(`Result: large; see taskflow runs show ${runId} --json`);
  else if (ended.result !== null) view.say(`Result: ${oneLine(JSON.stringify(ended.result), 2000)}`);
  if (ended.state === "success") view.say(paint("dim", `Logs: taskflow logs ${runId}`, stream));
  else {
    note(`To run again what did not succeed: taskflow resume ${runId}`);
    process.exitCode = 1;
  }
  await applyRetention(store).catch((error: unknown) => warn(`Old runs were not removed: ${messageOf(error)}`));
}

/** Begins the run and shows it until it has ended and its callbacks are delivered. */
async function follow(
  store: Store,
  scheduler: Scheduler,
  view: ProgressView,
  { dag, begin }: Execution,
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
  let watched: Promise<void> | undefined;
  try {
    const runId = await begun;
    view.say(`Run ${runId} of ${oneLine(dag.id, 300)}`);
    watched = watchProgress(store, runId, view, watching.signal).catch((error: unknown) =>
      view.say(`Progress is no longer shown: ${plainText(messageOf(error))}`),
    );
    await scheduler.finished(runId);
    const others = scheduler.runIds.filter((id) => id !== runId);
    if (others.length > 0) view.say(`Finishing ${counted(others.length, "run")} that it triggered.`);
    await scheduler.stop({ drain: true });
    return runId;
  } finally {
    stopListening();
    watching.abort();
    await watched;
  }
}
