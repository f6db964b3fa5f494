/** `taskflow tasks run`. */
import { type SchedulerOptions, instanceName, parseMapIndex, runTrial } from "@taskflow/runtime/api";
import type { JsonOption, MapIndexOption, ParamOptions } from "../arguments.js";
import { dagOf, latestBuild } from "../current-build.js";
import { needsLocal } from "../inspection.js";
import { note, plainText, printJson } from "../output.js";
import { readParams } from "../params.js";
import { withStore } from "../with-store.js";

export interface TrialFlags extends JsonOption, MapIndexOption, ParamOptions, Pick<SchedulerOptions, "inspection"> {
  run?: string;
}

const ENDINGS = {
  success: "succeeded",
  failed: "failed",
  skipped: "skipped itself",
  not_yet: "answered notYet()",
  cancelled: "was cancelled",
};

export function tryTask(dagId: string, taskId: string, flags: TrialFlags): Promise<void> {
  if (flags.server !== undefined) throw needsLocal("`tasks run`");
  const mapIndex = parseMapIndex(flags.mapIndex);
  const name = instanceName(taskId, mapIndex);
  return withStore(async (store) => {
    const manifest = await latestBuild(store, dagId, { keepsCurrent: true });
    const given = readParams(flags, (await dagOf(store, manifest, dagId)).params);
    const cancelled = new AbortController();
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => cancelled.abort());
    const trial = await runTrial(store, {
      build: manifest.hash,
      dagId,
      taskId,
      mapIndex,
      runId: flags.run,
      params: Object.keys(given).length > 0 ? given : undefined,
      inspection: flags.inspection,
      signal: cancelled.signal,
      onStart: (runId) => note(plainText(`Running ${name}${runId ? ` with the inputs of the run ${runId}` : ""}.`)),
      onOutput: (bytes) => process.stderr.write(bytes),
    });
    note(plainText(`${name} ${ENDINGS[trial.state]}. Nothing was recorded.`));
    if (flags.json) printJson(trial);
    else if (trial.state === "success") printJson(trial.result);
    if (trial.state === "failed" || trial.state === "cancelled") process.exitCode = 1;
  });
}
