import { STATUS_CODES } from "node:http";
import { formatDuration, toMilliseconds } from "@taskflow/sdk/duration";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { findScope } from "@taskflow/sdk/scope";
import { redactUrl } from "@taskflow/sdk/secret-rules";
import type { Schema } from "@taskflow/sdk/schema";
import { abortSignal } from "../abort.js";
import { checked } from "../checked.js";
import { mask } from "../masking.js";
import { exchange, TimedOut } from "./exchange.js";
import { HttpError, type HttpOptions, type HttpResponse } from "./http.js";
import { buildRequest, type Request } from "./request.js";

const DEFAULT_TIMEOUT = "60s";
const DEFAULT_MAX_BYTES = 256 * 1024 * 1024;
const CHARACTERS_SHOWN = 2000;

const contentType = ({ headers }: HttpResponse<Buffer>): string => String(headers["content-type"] ?? "").toLowerCase();

function textOf(response: HttpResponse<Buffer>): string {
  const charset = /charset="?([\w-]+)/.exec(contentType(response))?.[1];
  return new TextDecoder(charset).decode(response.body);
}

/** The start of a body, masked. */
function excerpt(text: string): string {
  return mask(text.slice(0, 100_000)).slice(0, CHARACTERS_SHOWN) + (text.length > CHARACTERS_SHOWN ? "…" : "");
}

async function bodyOf(response: HttpResponse<Buffer>, schema: Schema | undefined, title: string): Promise<unknown> {
  const type = contentType(response);
  const isJson = /[/+]json\s*(;|$)/.test(type);
  const isText = /^$|^text\/|charset=|xml|json|yaml|javascript|urlencoded/.test(type) && !type.includes("openxml");
  let body: unknown =
    response.body.length === 0 ? undefined : isText ? textOf(response) : new Uint8Array(response.body);
  // Many servers label JSON as something else, so a schema that wants more than the plain body is offered JSON.
  if (body !== undefined && (isJson || (schema && !(await schema.safeParseAsync(body)).success))) {
    const text = textOf(response);
    try {
      body = JSON.parse(text);
    } catch {
      throw new TaskflowError(
        "failed",
        `${title} answered ${response.status} with ${isJson ? "invalid JSON" : "a body that does not fit its schema"}: ${excerpt(text)}`,
      );
    }
  }
  return schema ? checked(schema, body, `The response to ${title}`, "response") : body;
}

async function send(request: Request, options: HttpOptions, title: string): Promise<HttpResponse<Buffer>> {
  const timeout = toMilliseconds(options.timeout ?? DEFAULT_TIMEOUT, "http's timeout");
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
  const request = await buildRequest(options);
  const title = `${request.method} ${redactUrl(request.url.href)}`;
  const isText = request.body && !(options.body instanceof Uint8Array);
  findScope()?.rendered("http", isText ? `${title}\n\n${excerpt(new TextDecoder().decode(request.body))}` : title);

  const response = await send(request, options, title);
  const { status, headers } = response;
  if ((status >= 200 && status < 300) || options.allowStatus?.includes(status)) {
    return { status, headers, body: await bodyOf(response, options.response, title) };
  }
  const body = textOf(response);
  const answer = `${title} answered ${status} ${STATUS_CODES[status] ?? ""}`.trimEnd();
  throw new HttpError(body ? `${answer}: ${excerpt(body)}` : `${answer}.`, status, headers, body);
}
