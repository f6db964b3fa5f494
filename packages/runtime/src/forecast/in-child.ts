/** Makes a forecast in a process of its own, so that it takes neither time nor memory from a server's scheduler. */
import { fork } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { type ErrorKind, TaskflowError } from "@taskflow/sdk/errors";
import { installationRoot } from "@taskflow/sdk/installation";
import type { Project } from "../project.js";
import type { Forecast } from "../queries/shapes/forecast.js";
import type { ForecastRequest } from "./forecast.js";

export type ForecastReply = Forecast | { kind: ErrorKind; message: string };

const TIME_LIMIT = 10 * 60_000;

/** A server makes one forecast at a time. */
let turn: Promise<unknown> = Promise.resolve();

export function forecastInChild(project: Project, request: ForecastRequest, signal: AbortSignal): Promise<Forecast> {
  const result = turn.then(async () => {
    signal.throwIfAborted();
    const options = { execArgv: [], signal, timeout: TIME_LIMIT, serialization: "advanced" as const };
    const child = fork(path.join(installationRoot, "dist/forecast-process.js"), {
      ...options,
      stdio: ["ignore", 2, 2, "ipc"],
    });
    // If the process is gone before it reads this, its exit tells.
    child.send({ project, request }, () => {});
    let reply: ForecastReply = {
      kind: "failed",
      message: "The forecast was stopped, or ran out of time or memory. Ask for fewer days.",
    };
    child.once("message", (message: ForecastReply) => {
      reply = message;
      child.disconnect();
    });
    await once(child, "exit");
    return reply as ForecastReply;
  });
  turn = result.catch(() => {});
  return result.then((reply) =>
    "kind" in reply ? Promise.reject(new TaskflowError(reply.kind, reply.message)) : reply,
  );
}
