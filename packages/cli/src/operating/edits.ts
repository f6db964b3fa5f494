/** The commands that change a run: `runs cancel` and `tasks clear`, `mark` and `approve`. */
import { userInfo } from "node:os";
import {
  type Command,
  type CommandResult,
  counted,
  findRun,
  getRun,
  instanceName,
  openRun,
  parseMapIndex,
  type Selection,
  type Store,
} from "@taskflow/runtime/api";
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

export function cancel(runId: string, flags: JsonOption): Promise<void> {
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
      values,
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

function selection(taskId: string, { mapIndex }: MapIndexOption): Selection {
  return { taskId, mapIndex: parseMapIndex(mapIndex) };
}

function listed({ affected }: CommandResult): string {
  const names = affected.slice(0, MOST_LISTED).map(({ taskId, mapIndex }) => `\n  ${instanceName(taskId, mapIndex)}`);
  const more = affected.length > MOST_LISTED ? `\n  and ${affected.length - MOST_LISTED} more` : "";
  return `${counted(affected.length, "instance")}${affected.length > 0 ? ":" : "."}${names.join("")}${more}`;
}

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under an id that has no account.
    return "the command line";
  }
}
