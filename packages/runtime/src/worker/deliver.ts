import type { ErrorInfo } from "@taskflow/sdk/errors";
import { JOB_LISTENERS } from "@taskflow/sdk/job-records";
import { resolveCallbacks } from "@taskflow/sdk/metadata";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import type { CallbackName, ListenerMethod } from "@taskflow/sdk/states";
import type { Calls, StoredEvent } from "../runners/types.js";
import { runLog, type LogId } from "../logs/types.js";
import { cancelLeftJobs } from "./left-jobs.js";
import { paramsOf } from "./params.js";
import { WorkScope } from "./scope.js";
import type { Surroundings } from "./surroundings.js";

type Request = Parameters<Calls["deliver"]>[0];
type Result = ReturnType<Calls["deliver"]>;
type Receiver = (event: CallbackEvent) => unknown;

/** How far a delivery has come: `current` is about to be called. */
export type Progress = Result & { current: number };

/** The log that an event's receivers write to. */
export function logOf({ runId, taskId, mapIndex = [], attempt = 0 }: StoredEvent): LogId {
  return taskId === undefined ? runLog(runId) : { runId, taskId, mapIndex, attempt };
}

/** What errors call an event's receiver. */
export function receiverName({ to, event }: Request): string {
  const kind = { callback: "callback", dag: "DAG's callback", email: "email for", listener: "listener" }[to];
  return `The ${kind} ${event.type}`;
}

/** Calls an event's receivers in turn, each in its own scope, so that one that fails does not stop the next. */
export async function deliver(
  around: Surroundings,
  request: Request,
  onProgress?: (progress: Progress) => void,
): Promise<Result> {
  const log = logOf(request.event);
  const what = receiverName(request);
  const done = [...request.done];
  const prepared = await new WorkScope(around, log).call(what, () => prepare(around, request));
  if ("error" in prepared) return { done, error: prepared.error };

  const { receivers, createEvent } = prepared.value;
  let error: ErrorInfo | undefined;
  for (const [current, receiver] of receivers.entries()) {
    if (!receiver || done.includes(current)) continue;
    if (receivers.length > 1) onProgress?.({ done, error, current });
    const reply = await new WorkScope(around, log).call(what, async () => receiver(createEvent()));
    if ("error" in reply) error ??= reply.error;
    else done.push(current);
  }
  return error ? { done, error } : { done };
}

async function prepare(
  around: Surroundings,
  { to, event }: Request,
): Promise<{ receivers: (Receiver | undefined)[]; createEvent(): CallbackEvent }> {
  const plan = around.plan(event.dagId);
  const task = event.taskId === undefined ? undefined : plan.find(event.taskId)?.manifest;
  let receivers: (Receiver | undefined)[];
  if (to === "listener") {
    const { listeners = [] } = await around.config();
    receivers = listeners.map((listener) => listener[event.type as ListenerMethod]?.bind(listener));
    if (JOB_LISTENERS.some((method) => method === event.type)) receivers.push(() => cancelLeftJobs(around, event));
  } else if (to === "email") {
    const notifier = await around.emailNotifier(task?.options.email ?? []);
    receivers = [(each) => notifier.notify(each)];
  } else {
    const { classes } = await around.dag(event.dagId);
    const name = event.type as CallbackName;
    receivers = to === "dag" ? resolveCallbacks(classes, name) : task ? resolveCallbacks(classes, name, task) : [];
  }
  const logTail = task && event.error ? await around.logTail(logOf(event)) : "";
  const createEvent = (): CallbackEvent => ({
    ...event,
    params: paramsOf(event.params, task),
    logicalDate: new Date(event.logicalDate),
    ...(logTail !== "" && { logTail }),
  });
  return { receivers, createEvent };
}
