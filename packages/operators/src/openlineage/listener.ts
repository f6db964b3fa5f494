import type { Listener } from "@taskflow/sdk/config";
import { type Destination, DESTINATION } from "@taskflow/sdk/delivery";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { ListenerEvent } from "@taskflow/sdk/notifier";
import type { HttpOptions } from "../http/http.js";
import { post, type Webhook, webhookKey } from "../notifiers/post.js";

/** Where `openLineage` posts. The URL is the whole endpoint, such as `http://marquez:5000/api/v1/lineage`. */
export interface OpenLineageOptions extends Webhook {
  /** The namespace of the jobs, and of the assets whose names are no URIs. Default: `"taskflow"`. */
  namespace?: string;
  /** Default: only `Idempotency-Key`. */
  headers?: HttpOptions["headers"];
}

/** A listener that sends OpenLineage events for each run and each attempt of a task. */
export function openLineage(options: OpenLineageOptions): Listener {
  if (!("url" in options || "connection" in options))
    throw new TaskflowError("invalid", "openLineage needs the `url` of the endpoint, or a `connection` that has it.");

  async function send(event: ListenerEvent): Promise<void> {
    const { runEvents } = await import("./events.js");
    for (const each of runEvents(event, options.namespace ?? "taskflow"))
      await post(options, { ...event, eventId: `${event.eventId}-${each.eventType}` }, each, options.headers);
  }
  const listener: Listener = {
    onRunRunning: send,
    onRunSuccess: send,
    onRunFailed: send,
    onRunCancelled: send,
    onTaskRunning: send,
    onTaskWaiting: send,
    onTaskUpForRetry: send,
    onTaskSuccess: send,
    onTaskFailed: send,
    onTaskSkipped: send,
    onTaskCancelled: send,
  };
  // No time need pass between two events, but all must wait while the endpoint is down or has asked for a pause.
  return Object.assign(listener, { [DESTINATION]: (): Destination => ({ key: webhookKey(options), every: 0 }) });
}
