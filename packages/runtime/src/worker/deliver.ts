import { decode } from "@taskflow/sdk/codec";
import { type DeliveryState, DESTINATION, type Paced } from "@taskflow/sdk/delivery";
import type { JobRecord } from "@taskflow/sdk/job-records";
import { callTarget, resolveCallbacks } from "@taskflow/sdk/metadata";
import type { CallbackEvent, CallbackTarget, ListenerEvent } from "@taskflow/sdk/notifier";
import type { CallbackName, ListenerMethod } from "@taskflow/sdk/states";
import type { Calls, Delivered, StoredEvent } from "../runners/types.js";
import { runLog, type LogId } from "../logs/types.js";
import { cancelJobs, cancelLeftJobs } from "./left-jobs.js";
import { paramsOf } from "./params.js";
import { retryAfterOf } from "./retry-after.js";
import { WorkScope } from "./scope.js";
import type { Surroundings } from "./surroundings.js";

type Request = Parameters<Calls["deliver"]>[0];

/** How far a delivery has come: `current` is about to be called. */
export type Progress = Delivered & { current: number };

/** The log that an event's receivers write to. An update from outside has none. */
export function logOf({ runId, taskId, mapIndex = [], attempt = 0 }: StoredEvent): LogId | undefined {
  if (runId === "") return undefined;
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
): Promise<Delivered> {
  const log = logOf(request.event);
  const what = receiverName(request);
  const done = [...request.done];
  const prepared = await new WorkScope(around, log).call(what, () => prepare(around, request));
  if ("error" in prepared) return { done, error: prepared.error };

  const { receivers, createEvent } = prepared.value;
  const result: Delivered = { done };
  for (const [current, receiver] of receivers.entries()) {
    if (!receiver || done.includes(current)) continue;
    const destination = (receiver as Paced)[DESTINATION]?.();
    if (destination && request.turn === undefined) (result.destinations ??= []).push(destination);
    if (destination?.key !== request.turn) continue;
    if (receivers.length > 1) onProgress?.({ done, error: result.error, current });

    const prefix = `${current} `;
    const earlier = done.flatMap((each) => (String(each).startsWith(prefix) ? String(each).slice(prefix.length) : []));
    const scope = new WorkScope(around, log);
    const delivery: DeliveryState = (scope.delivery = { reached: new Set(earlier) });
    const reply = await scope.call(what, async () => {
      try {
        await callTarget(receiver, createEvent());
      } catch (thrown) {
        const wait = retryAfterOf(thrown, Date.now());
        if (wait !== undefined) result.retryAfter = Math.max(result.retryAfter ?? 0, wait);
        throw thrown;
      }
    });
    if ("error" in reply) {
      result.error ??= reply.error;
      result.isFinal = result.isFinal !== false && delivery.isFinal === true;
      for (const address of delivery.reached) if (!earlier.includes(address)) done.push(prefix + address);
    } else done.push(current);
  }
  return result;
}

async function prepare(
  around: Surroundings,
  { to, event: { leavesJobs, droppedJob, time, intervalStart, startedAt, reopenings = 0, ...event } }: Request,
): Promise<{ receivers: (CallbackTarget | undefined)[]; createEvent(): CallbackEvent }> {
  const task = event.taskId === undefined ? undefined : around.plan(event.dagId).find(event.taskId)?.manifest;
  let receivers: (CallbackTarget | undefined)[];
  if (droppedJob) {
    receivers = [() => cancelJobs(around, event.dagId, [decode(droppedJob.record) as JobRecord])];
  } else if (to === "listener") {
    const { listeners = [] } = await around.config();
    receivers = listeners.map((listener) => {
      const method = listener[event.type as ListenerMethod]?.bind(listener) as CallbackTarget | undefined;
      return method && Object.assign(method, { [DESTINATION]: (listener as Paced)[DESTINATION] });
    });
    if (leavesJobs) receivers.push(() => cancelLeftJobs(around, event));
  } else if (to === "email") {
    receivers = [await around.emailNotifier(task?.options.email ?? [])];
  } else {
    const { classes } = await around.dag(event.dagId);
    const name = event.type as CallbackName;
    receivers = to === "dag" ? resolveCallbacks(classes, name) : task ? resolveCallbacks(classes, name, task) : [];
  }
  const logTail = task && event.error ? await around.logTail(logOf(event)!) : "";
  const { inlets, outlets } = task?.options ?? {};
  const forListeners = (time: number): Omit<ListenerEvent, keyof CallbackEvent> => ({
    time: new Date(time),
    reopenings,
    dataInterval: { start: new Date(intervalStart!), end: new Date(event.logicalDate) },
    ...(startedAt !== undefined && { startedAt: new Date(startedAt) }),
    ...(inlets && { inlets: [...inlets] }),
    ...(outlets && { outlets: [...outlets] }),
  });
  const createEvent = (): CallbackEvent => ({
    ...event,
    ...(time !== undefined && forListeners(time)),
    params: paramsOf(event.params, task),
    logicalDate: new Date(event.logicalDate),
    ...(logTail !== "" && { logTail }),
  });
  return { receivers, createEvent };
}
