import { instanceName } from "@taskflow/runtime/api";
import type { RunState } from "@taskflow/sdk/states";
import { readPages, withApi } from "../api.js";
import { type JsonOption, limitOf, type LimitOption } from "../arguments.js";
import { note, oneLine, plainText, print, printJson, report } from "../output.js";
import { noteIfUnattended } from "../presence.js";
import { readProgress } from "../running/progress.js";
import { describeTroubles } from "../running/troubles.js";
import { describeStale, elapsed, runCell, shortTime, stateCell, taskDetails } from "../states.js";
import { printPage, printTable } from "../table.js";

export interface ListFlags extends LimitOption {
  dag?: string;
  state?: RunState;
  from?: string;
  to?: string;
  sort?: "created" | "logicalDate";
}

export function list(dagId: string | undefined, flags: ListFlags): Promise<void> {
  return withApi(flags, async (api) => {
    const { state, from, to, sort } = flags;
    const page = await readPages(api, "listRuns", { dagId, state, from, to, sort }, limitOf(flags));
    // A command typed in the wrong folder finds an empty store.
    if (page.items.length === 0)
      note(`There are no such runs ${api.store ? `in the project at ${api.store.project.root}` : `on ${api.url}`}.`);
    printPage(flags, page, ["RUN", "DAG", "STATE", "KIND", "LOGICAL DATE", "STARTED", "TOOK"], (run) => [
      run.runId,
      run.dagId,
      runCell(run),
      run.kind,
      shortTime(run.logicalDate),
      shortTime(run.startedAt),
      elapsed(run),
    ]);
  });
}

export async function remove(runId: string, flags: JsonOption): Promise<void> {
  report(flags, await withApi(flags, ({ call }) => call("deleteRun", { runId })), `Deleted the run ${runId}.`);
}

export function show(runId: string, flags: JsonOption): Promise<void> {
  return withApi(flags, async (api) => {
    const run = await api.call("getRun", { runId, tasks: flags.json ?? false });
    if (flags.json) return printJson(run);
    const tasks = await readProgress(api, runId);
    const facts = {
      Run: `${run.runId} of ${run.dagId} (${run.kind})`,
      State: run.repairedBy ? `${run.state}, and repaired by the run ${run.repairedBy}` : run.state,
      Build: run.currentBuild ? `${run.build}, which is not the current build (${run.currentBuild})` : run.build,
      "Logical date": shortTime(run.logicalDate),
      Started: shortTime(run.startedAt),
      Took: elapsed(run),
      Params: JSON.stringify(run.params),
      Result: run.resultOmitted
        ? "large or in the xcomBackend; add --json to see it"
        : run.result === null
          ? undefined
          : JSON.stringify(run.result),
    };
    for (const [name, fact] of Object.entries(facts)) if (fact) print(`${`${name}:`.padEnd(14)}${oneLine(fact, 2000)}`);
    print("");
    printTable(
      ["TASK", "STATE", "DETAILS"],
      tasks.map((task) => [
        task.id,
        stateCell(task.state),
        [taskDetails(task), task.waitsFor].filter(Boolean).join("  "),
      ]),
    );
    for (const { taskId, mapIndex, by, approved, at } of (await api.call("listAnswers", { runId })).items)
      print(
        plainText(`\n${instanceName(taskId, mapIndex)} was ${approved ? "approved" : "rejected"} by ${by} at ${at}.`),
      );
    for (const { taskId, mapIndex, author, text } of (await api.call("listNotes", { runId })).items) {
      print(
        plainText(`\nNote on ${taskId === null ? "the run" : instanceName(taskId, mapIndex)}, by ${author}:\n${text}`),
      );
    }
    for (const paragraph of await describeTroubles(api, run, tasks)) print(`\n${paragraph}`);
    if (run.stale) print(`\n${describeStale(run, tasks)}`);
    await noteIfUnattended(api, runId);
  });
}
