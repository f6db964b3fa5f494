import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { parseExactJson } from "@taskflow/sdk/exact-json";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import { findScope } from "@taskflow/sdk/scope";
import { connectionSecrets } from "@taskflow/sdk/secret-rules";
import { toJson } from "../fragment.js";
import { http, HttpError, type HttpOptions } from "../http/http.js";
import { mask } from "../masking.js";
import { renderData, renderText, type Text } from "../template/template.js";

/** Where a notifier posts. Give `connection` or `url`. */
export interface Webhook {
  /** The id of a connection whose URL is the webhook's. */
  connection?: string;
  /** The webhook's URL, for one that is kept elsewhere, such as in the environment. */
  url?: Text | undefined;
}

/** Posts JSON about an event, and gives the answer's body. */
export async function post(
  { connection, url }: Webhook,
  event: CallbackEvent,
  json: unknown,
  headers?: HttpOptions["headers"],
): Promise<unknown> {
  const address = url === undefined ? undefined : await renderText(url, undefined, event);
  if (address) for (const secret of connectionSecrets(address)) findScope()?.addSecret(secret);
  return http({
    ...(connection !== undefined && { connection }),
    ...(address !== undefined && { url: address }),
    headers: { "idempotency-key": event.eventId, ...((await renderData(headers, event)) as object) },
    // An alert goes out even if it holds what `http` would refuse, such as NaN.
    json: parseExactJson(toJson(json)),
    timeout: "20s",
  }).catch((error: unknown) => {
    const message = mask(messageOf(error));
    if (error instanceof HttpError) throw new HttpError(message, error.status, error.headers, mask(error.body));
    throw new TaskflowError("failed", message);
  });
}

/** Tells one webhook from another, without rendering its URL. */
export function webhookKey({ connection, url }: Webhook): string {
  return JSON.stringify([connection, typeof url === "object" && "source" in url ? url.source : String(url)]);
}
