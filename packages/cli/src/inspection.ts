/** `--inspect-brk`, on `run` and `tasks run`. It loads for `taskflow --help`, so it imports nothing heavy. */
import type { SchedulerOptions } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Command } from "commander";
import { integer } from "./arguments.js";
import { note } from "./output.js";

const WAITING_FLAGS = /(^|\s)--inspect-(brk|wait)(=\S*)?(?=\s|$)/g;

export interface InspectFlags {
  inspectBrk?: boolean;
  inspectPort?: number;
}

let isInherited = false;

/** Takes `--inspect-brk` out of `NODE_OPTIONS`, under which each process that a command starts would wait unseen. */
export function takeOverInspectFlag(): void {
  const options = process.env.NODE_OPTIONS ?? "";
  isInherited = options.search(WAITING_FLAGS) >= 0;
  if (isInherited) process.env.NODE_OPTIONS = options.replaceAll(WAITING_FLAGS, "");
}

export function withInspection(command: Command): Command {
  return command
    .option("--inspect-brk", "wait for a debugger, stop in the first task, and suspend timeouts")
    .option("--inspect-port <port>", "where the debugger connects (default: any free port)", integer(0, 65_535));
}

export function inspectionOf({ inspectBrk, inspectPort }: InspectFlags): SchedulerOptions["inspection"] {
  if (!inspectBrk && !isInherited && inspectPort === undefined) return undefined;
  const onWaiting = (url: string): void =>
    note(
      `Debugger listening on ${url}\nThe task waits until you attach to that port, from your editor or chrome://inspect.`,
    );
  return { port: inspectPort ?? 0, onWaiting };
}

export function needsLocal(what: string): TaskflowError {
  return new TaskflowError("invalid", `${what} runs the code of this checkout, on its own store. Leave --server out.`);
}
