/** How `run` and `resume` show a run, whether it runs here or on a server. */
import type { Api } from "../api.js";
import { note, oneLine, paint, printJson } from "../output.js";
import { addCounts, describeCounts, describeStale, elapsed, STATE_STYLE } from "../states.js";
import type { Outline } from "./live-view.js";
import { plainView } from "./plain-view.js";
import { type ProgressView, readProgress } from "./progress.js";
import { describeTroubles } from "./troubles.js";

const MOST_HINTS = 3;

const streamFor = (json: boolean | undefined): NodeJS.WriteStream => (json ? process.stderr : process.stdout);

export async function openView(dag: Outline, json: boolean | undefined, isPlain = false): Promise<ProgressView> {
  const stream = streamFor(json);
  const isLive = !isPlain && stream.isTTY && process.env.TERM !== "dumb";
  return isLive ? (await import("./live-view.js")).liveView(stream, dag) : plainView(stream);
}

/** Prints how a run has ended, and sets the exit status. */
export async function showOutcome(
  api: Api,
  runId: string,
  view: ProgressView,
  json: boolean | undefined,
): Promise<void> {
  const stream = streamFor(json);
  const tasks = await readProgress(api, runId);
  view.finish(tasks);
  const ended = await api.call("getRun", { runId, tasks: json ?? false });
  for (const paragraph of await describeTroubles(api, ended, tasks)) note(`\n${paragraph}`);
  const state = paint(STATE_STYLE[ended.state].colour, ended.state, stream);
  const counts = describeCounts(addCounts(tasks)) || "no tasks";
  view.say(`\nRun ${runId}: ${state} after ${elapsed(ended) ?? "0ms"} (${counts}).`);
  if (ended.stale) view.say(describeStale(ended, tasks));
  for (const { sharing } of tasks.filter((task) => task.sharing).slice(0, MOST_HINTS))
    view.say(oneLine(sharing!.text, 1000));
  if (json) printJson(ended);
  else if (ended.resultOmitted) view.say(`Result: large or in the xcomBackend; see taskflow runs show ${runId} --json`);
  else if (ended.result !== null) view.say(`Result: ${oneLine(JSON.stringify(ended.result), 2000)}`);
  if (ended.state === "success") view.say(paint("dim", `Logs: taskflow logs ${runId}`, stream));
  else {
    note(`To run again what did not succeed: taskflow resume ${runId}`);
    process.exitCode = 1;
  }
}
