/** `run` and `resume` through a server, which executes the run while the command shows it. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { isFinal } from "@taskflow/sdk/states";
import { type Api, withApi } from "../api.js";
import { describeBuild, describeResume, noteUnbuilt } from "../edit-words.js";
import { note, oneLine, print, report } from "../output.js";
import { queueRun } from "../run-request.js";
import { openView, showOutcome } from "../running/outcome.js";
import { readProgress } from "../running/progress.js";
import type { ResumeFlags, RunFlags } from "../running/run.js";
import { cancelOnSignal } from "../signals.js";
import { throughRestart } from "./restart.js";

export function run(dagId: string, flags: RunFlags): Promise<void> {
  if (flags.manifest !== undefined)
    throw new TaskflowError(
      "invalid",
      "A server runs its current build. Send this one with `taskflow deploy --manifest`.",
    );
  return withApi(flags, async (api) => follow(api, (await queueRun(api, dagId, flags)).runId, flags.json));
}

export function resume(runId: string, flags: ResumeFlags): Promise<void> {
  if (flags.latest)
    throw new TaskflowError(
      "invalid",
      "A server has only what was deployed. Use `taskflow deploy`, and leave --latest out.",
    );
  return withApi(flags, async (api) => {
    const { original } = flags;
    const preview = await api.call("previewResume", { runId, original });
    noteUnbuilt(preview);
    if (flags.dryRun) return report(flags, preview, describeResume(preview));
    await api.call("resumeRun", { runId, original });
    if (preview.previousBuild) (flags.json ? note : print)(describeBuild(preview));
    await follow(api, runId, flags.json);
  });
}

/**
 * Repeats `step` until it says that the work on the server is done, through a restart of up to a minute. A first signal
 * calls `cancel`, and a second ends this process.
 */
export async function untilDone(
  step: () => Promise<boolean>,
  cancel: () => Promise<unknown>,
  say: (line: string) => void,
): Promise<void> {
  const cancelling = (): void => void cancel().catch((error: Error) => note(error.message));
  const stopListening = cancelOnSignal({ stop: () => process.exit(1) }, say, cancelling);
  try {
    for (let done = false; !done;) done = await throughRestart(step);
  } finally {
    stopListening();
  }
}

async function follow(api: Api, runId: string, json: boolean | undefined): Promise<void> {
  const { dagId, build } = await api.call("getRun", { runId, tasks: false });
  const view = await openView(await api.call("getGraph", { dagId, build }), json);
  view.say(`Run ${runId} of ${oneLine(dagId, 300)}`);
  const step = async (): Promise<boolean> => {
    if (isFinal((await api.call("getRun", { runId, tasks: false, wait: 1 })).state)) return true;
    view.update(await readProgress(api, runId));
    return false;
  };
  await untilDone(
    step,
    () => api.call("cancelRun", { runId }),
    (line) => view.say(line),
  );
  await showOutcome(api, runId, view, json);
}
