import { parentPort, workerData } from "node:worker_threads";
import { TypeSession } from "../type-check/session.js";
import type { Question, TypeCheckOptions } from "../type-check/types.js";

const session = new TypeSession(workerData as TypeCheckOptions);
parentPort?.on("message", ({ method, argument }: Question) => {
  parentPort?.postMessage(session[method](argument as never));
});
