/** The commands that change a run: `runs cancel`, `resume` and `note`, and `tasks clear`, `mark`, `approve` and `note`. */
import {
  changeRuns,
  type Command,
  type CommandResult,
  counted,
  findRun,
  getRun,
  instanceName,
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
import type { JsonOption, MapIndexOption, ParamOptions } from "../arguments.js";
import { report } from "../output.js";
import { readParams } from "../params.js";
import { noteIfUnattended } from "../presence.js";
import { withScheduler } from "../with-scheduler.js";
import { withStore } from "../with-store.js";

const MOST_LISTED = 50;

export type MarkedState = Extract<Command, { type: "mark" }>["state"];
export interface TaskFlags extends JsonOption, MapIndexOption {}
export interface ClearFlags extends TaskFlags {
  downstream?: boolean;
  dryRun?: boolean;
}
export interface ApproveFlags extends TaskFlags, ParamOptions {
  reject?: boolean;
}

export interface BatchFlags extends JsonOption, Pick<RunBatch, "state" | "from" | "to" | "latest"> {
  dag?: string;
  dryRun?: boolean;
}

export function changeMany(type: RunBatch["type"], runIds: string[], flags: BatchFlags): Promise<void> {
  const { dag: dagId, dryRun: preview, json: _json, ...filter } = flags;
  const isPlain = !preview && dagId === undefined && Object.keys(filter).length === 0;
  if (type === "cancel" && runIds.length === 1 && isPlain) return cancel(runIds[0]!, flags);
  return withStore(async (store) => {
    const batch = { ...filter, type, dagId, preview, runIds: runIds.length > 0 ? runIds : undefined };
    const result = await withScheduler(store, { kind: "edit" }, (scheduler) => changeRuns(store, scheduler, batch));
    const verb = preview ? `Would ${type}` : { cancel: "Cancelled", resume: "Resumed" }[type];
    const left = result.refused.map(({ message }) => `\nLeft alone: ${message}`);
    report(flags, result, `${verb} ${listNames(result.runIds, "run")}${left.join("")}`);
    if (!preview && result.total > 0) await noteIfUnattended(store, result.runIds[0]!);
    if (result.refused.length > 0) process.exitCode = 1;
  });
}

export function note(runId: string, taskId: string | undefined, text: string, flags: TaskFlags): Promise<void> {
  return withStore(async (store) => {
    await setNote(store, { runId, taskId, mapIndex: parseMapIndex(flags.mapIndex), text, author: userName() });
    report(flags, await listNotes(store, runId), text.trim() === "" ? "Removed the note." : "Saved the note.");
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
  const { downstream = false, dryRun: preview = false } = flags;
  return withStore(async (store) => {
    const result = await send(store, runId, { type: "clear", downstream, preview, ...selection(taskId, flags) });
    report(flags, result, `${preview ? "Would clear" : "Cleared"} ${listed(result)}`);
    if (!preview) await noteIfUnattended(store, runId);
  });
}

export function mark(runId: string, taskId: string, state: MarkedState, flags: TaskFlags): Promise<void> {
  return withStore(async (store) => {
    const selected = selection(taskId, flags);
    const result = await send(store, runId, { type: "mark", state, by: userName(), ...selected });
    report(
      flags,
      result,
      `Marked ${instanceName(taskId, selected.mapIndex)} as ${state}, which changed ${listed(result)}`,
    );
    await noteIfUnattended(store, runId);
  });
}

export function approve(runId: string, taskId: string, flags: ApproveFlags): Promise<void> {
  return withStore(async (store) => {
    const { manifest } = (await openRun(store, runId)).plan.task(taskId);
    const form = manifest.kind === "approval" ? manifest.form : undefined;
    const values = readParams(flags, form);
    if (!form && Object.keys(values).length > 0)
      throw new TaskflowError("invalid", `"${taskId}" has no form. Leave the params out.`);
    const approved = !flags.reject;
    const result = await send(store, runId, {
      type: "approve",
      approved,
      values: reviveDates(values, form ?? {}),
      by: userName(),
      ...selection(taskId, flags),
    });
    report(flags, result, `${approved ? "Approved" : "Rejected"} ${listed(result)}`);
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

function listed({ affected, total }: CommandResult): string {
  return listNames(
    affected.map(({ taskId, mapIndex }) => instanceName(taskId, mapIndex)),
    "instance",
    total,
  );
}

function listNames(names: readonly string[], noun: string, total: number = names.length): string {
  const lines = names.slice(0, MOST_LISTED).map((name) => `\n  ${name}`);
  const more = total > MOST_LISTED ? `\n  and ${total - MOST_LISTED} more` : "";
  return `${counted(total, noun)}${total > 0 ? ":" : "."}${lines.join("")}${more}`;
}

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under an id that has no account.
    return "the command line";
  }
}
