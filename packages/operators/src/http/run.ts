import { STATUS_CODES } from "node:http";
import { formatDuration, toMilliseconds } from "@taskflow/sdk/duration";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { findScope } from "@taskflow/sdk/scope";
import { redactUrl } from "@taskflow/sdk/secret-rules";
import type { Schema } from "@taskflow/sdk/schema";
import { abortSignal } from "../abort.js";
import { bodyOf, excerpt, textOf } from "./body.js";
import { exchange, TimedOut } from "./exchange.js";
import { HttpError, type HttpOptions, type HttpResponse } from "./http.js";
import { buildRequest, type Request } from "./request.js";

const DEFAULT_TIMEOUT = "60s";
const DEFAULT_MAX_BYTES = 256 * 1024 * 1024;

async function send(request: Request, options: HttpOptions, title: string): Promise<HttpResponse<Buffer>> {
  const timeout = toMilliseconds(options.timeout ?? request.settings.timeout ?? DEFAULT_TIMEOUT, "http's timeout");
  const signal = abortSignal(options.signal);
  try {
    return await exchange(request, { signal, timeout, maxBytes: options.maxBytes ?? DEFAULT_MAX_BYTES });
  } catch (error) {
    if (error instanceof TimedOut) {
      throw new TaskflowError(
        "failed",
        `${title} timed out after ${formatDuration(timeout)}. If it needs longer, raise \`timeout\`.`,
      );
    }
    signal.throwIfAborted();
    throw new TaskflowError("failed", `${title} failed: ${messageOf(error) || (error as NodeJS.ErrnoException).code}`);
  }
}

export async function runHttp(options: HttpOptions & { response?: Schema }): Promise<HttpResponse<unknown>> {
  if (![undefined, "bytes", "text", "json"].includes(options.responseType)) {
    throw new TaskflowError("invalid", 'http\'s `responseType` must be "bytes", "text" or "json".');
  }
  const request = await buildRequest(options);
  const title = `${request.method} ${redactUrl(request.url.href)}`;
  const isText = request.body && !(options.body instanceof Uint8Array);
  findScope()?.rendered("http", isText ? `${title}\n\n${excerpt(new TextDecoder().decode(request.body))}` : title);

  const response = await send(request, options, title);
  const { status, headers } = response;
  const { redirects, allowsAnyStatus } = request.settings;
  const isSuccess = status >= 200 && status < (redirects === "none" ? 400 : 300);
  if (isSuccess || allowsAnyStatus || options.allowStatus?.includes(status)) {
    return { status, headers, body: await bodyOf(response, options, title) };
  }
  const body = textOf(response) ?? response.body.toString();
  const answer = `${title} answered ${status} ${STATUS_CODES[status] ?? ""}`.trimEnd();
  throw new HttpError(body ? `${answer}: ${excerpt(body)}` : `${answer}.`, status, headers, body);
}
