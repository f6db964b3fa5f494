/** The commands that change a run: `runs cancel`, `resume` and `note`, and `tasks clear`, `mark`, `approve` and `note`. */
import {
  changeRuns,
  type Command,
  type CommandResult,
  counted,
  findRun,
  getRun,
  listNotes,
  openRun,
  parseMapIndex,
  reviveDates,
  type RunBatch,
  type InstanceId,
  setNote,
  type Store,
} from "@taskflow/runtime/api";
import { userInfo } from "node:os";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { JsonSchema } from "@taskflow/sdk/json-schema";
import type { TaskState } from "@taskflow/sdk/states";
import type { JsonOption, MapIndexOption, ParamOptions } from "../arguments.js";
import { repairBuild } from "../current-build.js";
import { describeBuild, describeEffects, listInstances, listNames } from "../edit-words.js";
import { report } from "../output.js";
import { parseJson, readParams } from "../params.js";
import { noteIfUnattended } from "../presence.js";
import { withScheduler } from "../with-scheduler.js";
import { withStore } from "../with-store.js";

export type MarkedState = Extract<Command, { type: "mark" }>["state"];
export interface TaskFlags extends JsonOption, MapIndexOption {}
interface EditFlags extends TaskFlags {
  state?: TaskState;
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
  const { dag: dagId, dryRun: preview, json: _json, ...filter } = flags;
  const isPlain = !preview && dagId === undefined && Object.keys(filter).length === 0;
  if (type === "cancel" && runIds.length === 1 && isPlain) return cancel(runIds[0]!, flags);
  return withStore(async (store) => {
    const build = type === "resume" && !filter.original ? await repairBuild(store, dagId) : undefined;
    const batch = { ...filter, type, build, dagId, preview, runIds: runIds.length > 0 ? runIds : undefined };
    const result = await withScheduler(store, { kind: "edit" }, (scheduler) => changeRuns(store, scheduler, batch));
    const verb = preview ? `Would ${type}` : { cancel: "Cancelled", resume: "Resumed" }[type];
    const moves = result.moves.map((move) => `\n${counted(move.runs, "run")} of ${move.dagId}. ${describeBuild(move)}`);
    const left = result.refused.map(({ message }) => `\nLeft alone: ${message}`);
    report(flags, result, `${verb} ${listNames(result.runIds, "run")}${moves.join("")}${left.join("")}`);
    if (!preview && result.total > 0) await noteIfUnattended(store, result.runIds[0]!, filter.original);
    if (result.refused.length > 0) process.exitCode = 1;
  });
}

export function note(runId: string, taskId: string | undefined, text: string, flags: TaskFlags): Promise<void> {
  return withStore(async (store) => {
    await setNote(store, { runId, taskId, mapIndex: parseMapIndex(flags.mapIndex), text, author: userName() });
    report(flags, await listNotes(store, runId), text.trim() === "" ? "Removed the note." : "Saved the note.");
  });
}

export function resend(runId: string, flags: JsonOption & { event?: string }): Promise<void> {
  return withStore(async (store) => {
    const { total } = await send(store, runId, { type: "resend", eventId: flags.event });
    const sent = `Sending ${counted(total, "event")} again. \`taskflow runs show ${runId}\` lists any that fail.`;
    report(flags, { total }, total > 0 ? sent : "Nothing was sent, as no such event was given up.");
  });
}

function cancel(runId: string, flags: JsonOption): Promise<void> {
  return withStore(async (store) => {
    await send(store, runId, { type: "cancel" });
    const run = await getRun(store, runId);
    report(
      flags,
      run,
      run.endedAt ? `Cancelled the run ${runId}.` : `Cancelling the run ${runId}. Its teardowns still run.`,
    );
  });
}

export function clear(runId: string, taskId: string, flags: ClearFlags): Promise<void> {
  const { downstream = false, dryRun: preview, original, state: onlyState } = flags;
  return withStore(async (store) => {
    const build = original ? undefined : await repairBuild(store, (await findRun(store.db, runId)).dag_id);
    const selected = { ...selection(taskId, flags), onlyState };
    const result = await send(store, runId, { type: "clear", downstream, preview, original, build, ...selected });
    report(flags, result, `${preview ? "Would clear" : "Cleared"} ${listInstances(result)}${describeEffects(result)}`);
    if (!preview) await noteIfUnattended(store, runId, original);
  });
}

export function mark(runId: string, taskId: string, state: MarkedState, flags: MarkFlags): Promise<void> {
  const { dryRun: preview, state: onlyState } = flags;
  return withStore(async (store) => {
    const given =
      flags.result === undefined ? undefined : parseJson(flags.result, "--result", `'{"rows":3}' or '"text"'`);
    const value = reviveDates(given, (await formOf(store, runId, taskId)) ?? {});
    const selected = { ...selection(taskId, flags), onlyState };
    const result = await send(store, runId, {
      type: "mark",
      state,
      result: value,
      preview,
      by: userName(),
      ...selected,
    });
    const marked = `${preview ? "Would mark" : "Marked"} ${counted(result.marked ?? 0, "instance")} of ${taskId} as ${state}`;
    const text =
      result.total > 0
        ? `${marked}, which ${preview ? "changes" : "changed"} ${listInstances(result)}${describeEffects(result)}`
        : `${marked}: none of those chosen is in another state.`;
    report(flags, result, text);
    if (!preview) await noteIfUnattended(store, runId);
  });
}

export function approve(runId: string, taskId: string, flags: ApproveFlags): Promise<void> {
  return withStore(async (store) => {
    const form = await formOf(store, runId, taskId);
    const values = readParams(flags, form);
    if (!form && Object.keys(values).length > 0)
      throw new TaskflowError("invalid", `"${taskId}" has no form. Leave the params out.`);
    const approved = !flags.reject;
    const result = await send(store, runId, {
      type: "approve",
      approved,
      attempt: flags.attempt,
      values: reviveDates(values, form ?? {}),
      by: userName(),
      ...selection(taskId, flags),
    });
    report(flags, result, `${approved ? "Approved" : "Rejected"} ${listInstances(result)}`);
    await noteIfUnattended(store, runId);
  });
}

async function send(store: Store, runId: string, command: Command): Promise<CommandResult> {
  const { build } = await findRun(store.db, runId);
  return withScheduler(store, { kind: "edit", build }, (scheduler) => scheduler.command(runId, command));
}

function selection(taskId: string, { mapIndex }: MapIndexOption): InstanceId {
  return { taskId, mapIndex: parseMapIndex(mapIndex) };
}

async function formOf(store: Store, runId: string, taskId: string): Promise<JsonSchema | undefined> {
  const { manifest } = (await openRun(store, runId)).plan.task(taskId);
  return manifest.kind === "approval" ? manifest.form : undefined;
}

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under an id that has no account.
    return "the command line";
  }
}
