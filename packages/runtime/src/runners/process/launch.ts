/** Starts worker processes. It loads little, so a command can launch one before anything else. */
import { spawn, type ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { availableParallelism } from "node:os";
import path from "node:path";
import { installationRoot } from "@taskflow/sdk/installation";

/** A worker process that has been told nothing yet. It exits by itself when this process does. */
export interface Launched {
  child: ChildProcess;
  /** Messages, both ways. */
  channel: Socket;
  /** Its stdout and stderr, in the order of writing. */
  output: Socket;
  /** Resolves when the process has exited or could not start. */
  exited: Promise<Exit>;
}

export type Exit = { code: number | null; signal: NodeJS.Signals | null } | { error: Error };

/** The supervisor shows the inspector's address, which would otherwise land in a log. */
const QUIET_INSPECTOR = "--inspect-publish-uid=http";

/** Starts a worker in `root`, as the leader of a process group. It does not keep this process alive. */
export function launch(root: string): Launched {
  const script = path.join(installationRoot, "dist/worker.cjs");
  // V8's four helper threads would take the cores of a small machine from the task and its scheduler.
  const helpers = `--v8-pool-size=${Math.min(4, Math.max(1, availableParallelism() - 1))}`;
  // Only a shell can give stdout and stderr the same pipe.
  const child = spawn("/bin/sh", ["-c", 'exec "$0" "$@" 2>&1', process.execPath, helpers, QUIET_INSPECTOR, script], {
    cwd: root,
    detached: true,
    stdio: ["ignore", "pipe", "ignore", "pipe"],
  });
  const exited = new Promise<Exit>((resolve) => {
    child.on("exit", (code, signal) => resolve({ code, signal })).on("error", (error) => resolve({ error }));
  });
  if (!child.stdio) throw new Error("too many files are open. Raise `ulimit -n`, or lower `parallelism`.");
  const [output, channel] = [child.stdio[1] as Socket, child.stdio[3] as Socket];
  // A broken pipe means that the process is gone, which `exited` reports.
  for (const socket of [output, channel]) socket.on("error", () => {}).unref();
  child.unref();
  return { child, channel, output, exited };
}
