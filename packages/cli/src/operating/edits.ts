/** The commands that change a run: `runs cancel`, `resume` and `note`, and `tasks clear`, `mark`, `approve` and `note`. */
import { counted, findRun, parseMapIndex, type RunBatch } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { TaskState } from "@taskflow/sdk/states";
import type { Input } from "@taskflow/server/api/types";
import { type Api, withApi } from "../api.js";
import type { JsonOption, MapIndexOption, ParamOptions } from "../arguments.js";
import { repairBuild } from "../current-build.js";
import { describeBuild, describeEffects, listInstances, listNames, noteUnbuilt } from "../edit-words.js";
import { report } from "../output.js";
import { parseJson, readParams } from "../params.js";
import { noteIfUnattended } from "../presence.js";
import { shortTime } from "../states.js";

export type MarkedState = Input<"markTask">["state"];
export interface TaskFlags extends JsonOption, MapIndexOption {}
interface EditFlags extends TaskFlags {
  state?: TaskState;
  label?: string;
  dryRun?: boolean;
}
export interface ClearFlags extends EditFlags {
  downstream?: boolean;
  original?: boolean;
}
export interface MarkFlags extends EditFlags {
  result?: string;
}
export interface ApproveFlags extends TaskFlags, ParamOptions {
  reject?: boolean;
  attempt?: number;
}

export interface BatchFlags extends JsonOption, Pick<RunBatch, "state" | "from" | "to" | "original"> {
  dag?: string;
  dryRun?: boolean;
}

export function changeMany(type: RunBatch["type"], runIds: string[], flags: BatchFlags): Promise<void> {
  const { dag: dagId, dryRun: preview, json: _json, server: _server, local: _local, ...filter } = flags;
  const isPlain = !preview && dagId === undefined && Object.keys(filter).length === 0;
  if (type === "cancel" && runIds.length === 1 && isPlain) return cancel(runIds[0]!, flags);
  return withApi(flags, async (api) => {
    const moving = type === "resume" && !filter.original ? await sourcesBuild(api, dagId) : {};
    const batch = { ...filter, ...moving, dagId, preview, runIds: runIds.length > 0 ? runIds : undefined };
    const result = await api.call(`${type}Runs`, batch);
    const verb = preview ? `Would ${type}` : { cancel: "Cancelled", resume: "Resumed" }[type];
    const moves = result.moves.map((move) => `\n${counted(move.runs, "run")} of ${move.dagId}. ${describeBuild(move)}`);
    const names = result.runs.map((run) => `${run.runId}  ${run.dagId}  ${shortTime(run.logicalDate)}  ${run.state}`);
    const left = result.refused.map(({ message }) => `\nLeft alone: ${message}`);
    report(flags, result, `${verb} ${listNames(names, "run", result.total)}${moves.join("")}${left.join("")}`);
    noteUnbuilt(result);
    if (!preview && result.total > 0) await noteIfUnattended(api, result.runIds[0]!, filter.original);
    if (result.refused.length > 0) process.exitCode = 1;
  });
}

export function note(runId: string, taskId: string | undefined, text: string, flags: TaskFlags): Promise<void> {
  return withApi(flags, async (api) => {
    await api.call("setNote", { runId, taskId, mapIndex: parseMapIndex(flags.mapIndex), text });
    const { items } = await api.call("listNotes", { runId });
    report(flags, items, text.trim() === "" ? "Removed the note." : "Saved the note.");
  });
}

export function resend(runId: string, flags: JsonOption & { event?: string }): Promise<void> {
  return withApi(flags, async ({ call }) => {
    const { total } = await call("resendDeliveries", { runId, eventId: flags.event });
    const sent = `Sending ${counted(total, "event")} again. \`taskflow runs show ${runId}\` lists any that fail.`;
    report(flags, { total }, total > 0 ? sent : "Nothing was sent, as no such event was given up.");
  });
}

function cancel(runId: string, flags: JsonOption): Promise<void> {
  return withApi(flags, async (api) => {
    await api.call("cancelRun", { runId });
    const run = await api.call("getRun", { runId, tasks: false });
    report(
      flags,
      run,
      run.endedAt ? `Cancelled the run ${runId}.` : `Cancelling the run ${runId}. Its teardowns still run.`,
    );
  });
}

export function clear(runId: string, taskId: string, flags: ClearFlags): Promise<void> {
  const { downstream = false, dryRun: preview, original, state: onlyState } = flags;
  return withApi(flags, async (api) => {
    const moving = original || !api.store ? {} : await sourcesBuild(api, (await findRun(api.store.db, runId)).dag_id);
    const selected = { ...selection(runId, taskId, flags), onlyState, label: flags.label };
    const result = await api.call("clearTask", { downstream, preview, original, ...moving, ...selected });
    report(flags, result, `${preview ? "Would clear" : "Cleared"} ${listInstances(result)}${describeEffects(result)}`);
    noteUnbuilt(result);
    if (!preview) await noteIfUnattended(api, runId);
  });
}

const RESULT_UNUSED = " The result was not stored. To replace one, mark the task as skipped first.";

export function mark(runId: string, taskId: string, state: MarkedState, flags: MarkFlags): Promise<void> {
  const { dryRun: preview, state: onlyState } = flags;
  return withApi(flags, async (api) => {
    const given =
      flags.result === undefined ? undefined : parseJson(flags.result, "--result", `'{"rows":3}' or '"text"'`);
    const selected = { ...selection(runId, taskId, flags), onlyState, label: flags.label };
    const result = await api.call("markTask", { ...selected, state, result: given, preview });
    const marked = `${preview ? "Would mark" : "Marked"} ${counted(result.marked ?? 0, "instance")} of ${taskId} as ${state}`;
    const text =
      result.total > 0
        ? `${marked}, which ${preview ? "changes" : "changed"} ${listInstances(result)}${describeEffects(result)}`
        : `${marked}: none of those chosen is in another state.${given === undefined ? "" : RESULT_UNUSED}`;
    report(flags, result, text);
    if (!preview) await noteIfUnattended(api, runId);
  });
}

export function approve(runId: string, taskId: string, flags: ApproveFlags): Promise<void> {
  return withApi(flags, async (api) => {
    const { dagId, build } = await api.call("getRun", { runId, tasks: false });
    const { form } = await api.call("getTask", { dagId, taskId, build });
    const values = readParams(flags, form ?? undefined);
    if (!form && Object.keys(values).length > 0)
      throw new TaskflowError("invalid", `"${taskId}" has no form. Leave the params out.`);
    const approved = !flags.reject;
    const result = await api.call("approveTask", {
      ...selection(runId, taskId, flags),
      approved,
      values,
      attempt: flags.attempt,
    });
    report(flags, result, `${approved ? "Approved" : "Rejected"} ${listInstances(result)}`);
    await noteIfUnattended(api, runId);
  });
}

function selection(runId: string, taskId: string, flags: MapIndexOption): Input<"clearTask"> & { mapIndex: number[] } {
  return { runId, taskId, mapIndex: parseMapIndex(flags.mapIndex) };
}

/** Beside the store, a repair may move to a build of the sources that is not current. A server takes no such field. */
async function sourcesBuild({ store }: Api, dagId: string | undefined): Promise<object> {
  return store ? { build: await repairBuild(store, dagId) } : {};
}
