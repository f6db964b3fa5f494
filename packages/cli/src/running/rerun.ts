/** `taskflow rerun`, `reruns list` and `reruns cancel`. */
import { counted, driveRerun, type Rerun, type RerunPreview } from "@taskflow/runtime/api";
import type { Input } from "@taskflow/server/api/types";
import { type Api, readPages, withApi } from "../api.js";
import { type JsonOption, limitOf, type LimitOption } from "../arguments.js";
import { servedBuild } from "../current-build.js";
import { noteUnbuilt } from "../edit-words.js";
import { note, plainText, print, printJson, report } from "../output.js";
import { describeCounts, shortTime, stateCell } from "../states.js";
import { printPage, printTable } from "../table.js";
import { driveInForeground, followOnServer } from "./drive.js";

const NO_RUN =
  "No run in that period has anything to run again. `taskflow backfill` makes runs for dates that have none.";

export interface RerunFlags extends JsonOption, Omit<Input<"startRerun">, "dagId" | "tasks"> {
  task?: string[];
  dryRun?: boolean;
}

export function rerun(dagId: string, flags: RerunFlags): Promise<void> {
  const { from, to, task: tasks, downstream, onlyFailed, original, concurrency } = flags;
  const request = { dagId, from, to, tasks, downstream, onlyFailed, original, concurrency };
  return withApi(flags, async (api) => {
    // Under `--original`, sources that do not build are no obstacle.
    if (api.store && !original) await servedBuild(api.store);
    if (flags.dryRun) {
      const preview = await api.call("previewRerun", request);
      noteUnbuilt(preview);
      return flags.json ? printJson(preview) : printPreview(preview);
    }
    const say = flags.json ? note : print;
    const { rerun: started, unbuilt } = await api.call("startRerun", request);
    noteUnbuilt({ unbuilt });
    if (!started) return report(flags, { rerun: null }, NO_RUN);
    const build = original ? "their own builds" : `the build ${(await api.call("getDag", { dagId })).build}`;
    say(`The rerun ${started.rerunId} covers ${counted(started.total, "run")}, on ${build}.`);
    const ended = await finish(api, started, say);
    if (flags.json) printJson({ rerun: ended });
    for (const { logicalDate, runId, refusal } of ended.problems)
      note(
        plainText(
          `${shortTime(logicalDate)} ${refusal === null ? `failed: taskflow why ${runId}` : `was left alone: ${refusal}`}`,
        ),
      );
    if (ended.stale > 0)
      note(
        `${counted(ended.stale, "run")} kept stale results, made from ones that were replaced. \`taskflow runs show RUN\` names them, and a rerun with --task and --downstream computes them again.`,
      );
    if ((ended.counts.success ?? 0) < ended.total) process.exitCode = 1;
  });
}

function finish({ store, call }: Api, started: Rerun, say: (line: string) => void): Promise<Rerun> {
  const { dagId, rerunId } = started;
  if (!store)
    return followOnServer(
      started,
      say,
      () => call("getRerun", { dagId, rerunId }),
      () => call("cancelRerun", { dagId, rerunId }),
    );
  return driveInForeground<Rerun>(store, "rerun", say, (scheduler, options) =>
    driveRerun(store, scheduler, rerunId, options),
  );
}

function printPreview({ runs, moves }: RerunPreview): void {
  if (runs.length === 0) return print(NO_RUN);
  printTable(
    ["LOGICAL DATE", "RUN", "STATE", "BUILD", "INSTANCES", "LEFT STALE"],
    runs.map((run) => [
      shortTime(run.logicalDate),
      run.runId,
      stateCell(run.state),
      run.build,
      run.refusal === null ? run.instances : "refuses",
      run.stale || null,
    ]),
  );
  for (const { from, to, changes } of moves)
    print(plainText([`\nFrom the build ${from} to ${to}:`, ...changes].join("\n  ")));
  const refused = runs.filter(({ refusal }) => refusal !== null);
  if (refused.length > 0)
    print(plainText(`\n${counted(refused.length, "run")} would be left alone. ${refused[0]!.refusal}`));
  const instances = runs.reduce((sum, run) => sum + run.instances, 0);
  print(
    `\nThe rerun would run ${counted(instances, "instance")} again, in ${counted(runs.length - refused.length, "run")}.`,
  );
  if (runs.some(({ stale }) => stale > 0))
    print("Some results would be left stale; --downstream runs those tasks too.");
}

export async function list(dagId: string, flags: LimitOption): Promise<void> {
  const page = await withApi(flags, (api) => readPages(api, "listReruns", { dagId }, limitOf(flags)));
  printPage(
    flags,
    page,
    ["RERUN", "FROM", "TO", "TASKS", "RUNS"],
    ({ rerunId, from, to, tasks, counts, stale, heldBy }) => [
      rerunId,
      shortTime(from),
      shortTime(to),
      tasks.join(", ") || "all",
      describeCounts(counts) +
        (stale > 0 ? ` (${stale} stale)` : "") +
        (heldBy[0] ? `; held by ${heldBy[0].runId}` : ""),
    ],
  );
}

export async function cancel(dagId: string, rerunId: string, flags: JsonOption): Promise<void> {
  const ended = await withApi(flags, ({ call }) => call("cancelRerun", { dagId, rerunId }));
  report(flags, ended, `The rerun ${rerunId} starts no more runs (${describeCounts(ended.counts)}).`);
}
