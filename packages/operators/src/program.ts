/** Runs a helper program, such as uv or a container engine's client. */
import { spawn, type StdioOptions } from "node:child_process";
import { TaskflowError } from "@taskflow/sdk/errors";
import { VERBATIM } from "@taskflow/sdk/project-file";
import { findScope } from "@taskflow/sdk/scope";
import { lastLines, STDERR_KEPT } from "./output.js";

export interface ProgramOptions {
  /** The error if it is not installed. */
  missing: string;
  env?: NodeJS.ProcessEnv;
  /** A descriptor. Default: nothing. */
  stdin?: number;
  /** Kills it, and the call throws the reason. */
  signal?: AbortSignal;
  /** Lets it finish even if the task's process is killed. */
  detached?: boolean;
  /** With this, stdout is not kept. */
  onStdout?: (text: string) => void;
  onStderr?: (text: string) => void;
}

export interface Finished {
  /** Null if a signal ended it. */
  status: number | null;
  stdout: string;
  /** Its last lines, masked. */
  stderr: string;
}

export async function runProgram(program: string, args: readonly string[], options: ProgramOptions): Promise<Finished> {
  const { env, signal, detached, onStdout, onStderr } = options;
  signal?.throwIfAborted();
  const stdio: StdioOptions = [options.stdin ?? "ignore", "pipe", "pipe"];
  // A path in a container's command means a file of the container, whatever the project has under that name.
  const spawnOptions = { env, detached, stdio, [VERBATIM]: true };
  const child = spawn(program, args, spawnOptions);
  let [stdout, stderr] = ["", ""];
  child.stdout!.setEncoding("utf8").on("data", onStdout ?? ((text: string) => (stdout += text)));
  child.stderr!.setEncoding("utf8").on("data", (text: string) => {
    stderr = stderr.slice(-STDERR_KEPT) + text;
    onStderr?.(text);
  });
  const kill = (): void => {
    child.kill("SIGKILL");
    // If the program is a wrapper script, its child holds these open.
    for (const stream of child.stdio) stream?.destroy();
  };
  signal?.addEventListener("abort", kill);
  const status = await new Promise<number | null>((resolve, reject) => {
    child.on("close", resolve).on("error", ({ code }: NodeJS.ErrnoException) => {
      reject(
        new TaskflowError("failed", code === "ENOENT" ? options.missing : `${program} could not start (${code}).`),
      );
    });
  }).finally(() => signal?.removeEventListener("abort", kill));
  signal?.throwIfAborted();
  return { status, stdout, stderr: lastLines(stderr) };
}

/** A function that appends to the log of the task that is running now. Outside a task it prints. */
export function logOutput(): (output: string | Uint8Array) => void {
  const log = findScope() ?? process.stdout;
  return (output) => void log.write(output);
}
