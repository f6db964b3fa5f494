import { fork } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { type ErrorKind, TaskflowError } from "@taskflow/sdk/errors";
import { installationRoot } from "@taskflow/sdk/installation";
import type { Diagnostic } from "./diagnostics/diagnostic.js";
import type { BuildOptions, Rest } from "./types.js";

/** A build that failed has no `manifestPath`. */
interface Built {
  manifestPath?: string;
  rest?: Rest | undefined;
  diagnostics: Diagnostic[];
}

/** What the build's process answers. An error has a `kind` if it is a `TaskflowError`. */
export type BuildReply = Built | { message: string; stack?: string; kind?: ErrorKind };

/** Builds in a process of its own, so that a command which goes on for hours keeps none of the compiler's memory. */
export async function buildInChild(options: BuildOptions): Promise<Built> {
  const child = fork(path.join(installationRoot, "dist/build-process.js"), [JSON.stringify(options)], {
    execArgv: [],
    stdio: ["ignore", 2, 2, "ipc"],
  });
  const ended = once(child, "close").then(([code, signal]): BuildReply => {
    const message = `The build's process ended early (${signal ?? `status ${code}`}). Check that the config file does not exit, and that memory is free.`;
    return { kind: "failed", message };
  });
  const reply = await Promise.race([once(child, "message").then(([message]) => message as BuildReply), ended]);
  if (child.connected) child.disconnect();
  if ("diagnostics" in reply) return reply;
  throw reply.kind ? new TaskflowError(reply.kind, reply.message) : Object.assign(new Error(), reply);
}
