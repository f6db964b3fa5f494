/** Calls to the API over `fetch`. This runs in browsers too. */
import { parseExactJson, stringifyExactJson } from "@taskflow/sdk/exact-json";
import type { ApiError, EventOperation, FieldIssue, Input, Operation, Output } from "../api/types.js";
import { ENDPOINTS } from "./endpoints.js";

export { parseExactJson, stringifyExactJson };

/** The server's refusal of a call. */
export class TaskflowApiError extends Error {
  override readonly name = "TaskflowApiError";

  constructor(
    /** The HTTP status. */
    readonly status: number,
    message: string,
    /** The wrong fields, if the input was at fault. */
    readonly issues: readonly FieldIssue[] = [],
  ) {
    super(message);
  }
}

export interface Transport {
  /** Calls an operation of the OpenAPI document, with its path parameters, query and body as one object. */
  call<Name extends Operation>(name: Name, input: Input<Name>, signal?: AbortSignal): Promise<Output<Name>>;
  /** Yields the events of a stream, until the server ends it. Throws if the connection goes silent. */
  stream<Name extends EventOperation>(
    name: Name,
    input: Input<Name>,
    signal?: AbortSignal,
  ): AsyncGenerator<Output<Name>>;
}

/** The server writes to a stream at least this often. */
export const KEEP_ALIVE_MS = 15_000;
/** A connection can die with no sign of it, so a stream that misses two of those writes counts as broken. */
const MOST_SILENCE_MS = 2 * KEEP_ALIVE_MS + 5000;

const API_TYPES = /^(application\/json|text\/event-stream)/;

/** Explains an answer that came from a proxy or another site. A browser gives a redirect the status 0. */
function describeForeign({ status, headers }: Response): string {
  if (status === 0) return "was redirected. Load the page again.";
  const location = headers.get("location")?.split("?", 1)[0];
  if (location !== undefined) return `was redirected to ${location}. Use the address at which Taskflow itself answers.`;
  const fix =
    status >= 500
      ? "Check that the server behind the proxy runs."
      : status === 413
        ? "Raise the proxy's limit on the size of a body."
        : "Check the address and its path prefix.";
  return `was answered with status ${status}, and not by Taskflow. ${fix}`;
}

/** `url` is the server's address, without `/api/v1`. */
export function createTransport(url: string, token: string): Transport {
  async function send(name: Operation, input: unknown, signal: AbortSignal | undefined): Promise<Response> {
    const [method, template] = ENDPOINTS[name].split(" ") as [string, string];
    const fields = new Map(Object.entries(input as object).filter(([, value]) => value !== undefined));
    const path = template.replaceAll(/\{(\w+)\}/g, (_, field: string) => {
      const value = encodeURIComponent(fields.get(field));
      // A URL drops such a segment, which would make this a call of another operation.
      if (/^\.{0,2}$/.test(value)) {
        const message = 'It cannot be empty, "." or "..".';
        throw new TaskflowApiError(400, `The ${field} is wrong. ${message}`, [{ field, message }]);
      }
      fields.delete(field);
      return value;
    });
    const inBody = method === "POST" || method === "PUT";
    const query = inBody || fields.size === 0 ? "" : `?${new URLSearchParams([...fields]).toString()}`;
    const target = `${url.replace(/\/$/, "")}/api/v1${path}`;
    const response = await fetch(target + query, {
      method,
      headers: { authorization: `Bearer ${token}`, ...(inBody && { "content-type": "application/json" }) },
      body: inBody ? stringifyExactJson(Object.fromEntries(fields)) : null,
      signal: signal ?? null,
      // Following one would turn a POST into a GET, whose answer passes for a success.
      redirect: "manual",
    });
    const type = response.headers.get("content-type") ?? "";
    if (response.ok && (name === "downloadLog" ? /^text\/plain/ : API_TYPES).test(type)) return response;
    const refusal = (await response.json().catch(() => ({}))) as Partial<ApiError>;
    const message = refusal.error?.message ?? `${method} ${target} ${describeForeign(response)}`;
    throw new TaskflowApiError(response.status, message, refusal.error?.issues);
  }

  return {
    async call(name, input, signal) {
      const response = await send(name, input, signal);
      const json = response.headers.get("content-type")?.startsWith("application/json");
      // Other answers give a long integer as a string.
      if (name === "exportVariables") return parseExactJson(await response.text()) as never;
      return (await (json ? response.json() : response.text())) as never;
    },
    async *stream(name, input, signal) {
      const broken = new AbortController();
      const inTime = <Value>(step: Promise<Value>): Promise<Value> => {
        const giveUp = (): void =>
          broken.abort(new Error(`The server has sent nothing for ${MOST_SILENCE_MS / 1000} s.`));
        const timer = setTimeout(giveUp, MOST_SILENCE_MS);
        return step.finally(() => clearTimeout(timer));
      };
      const ended = AbortSignal.any(signal ? [signal, broken.signal] : [broken.signal]);
      const response = await inTime(send(name, input, ended));
      const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
      try {
        let unfinished = "";
        for (let chunk = await inTime(reader.read()); !chunk.done; chunk = await inTime(reader.read())) {
          const lines = (unfinished + chunk.value).split("\n");
          unfinished = lines.pop()!;
          for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
        }
      } finally {
        // Node collects a combined signal that nothing refers to, so this use keeps it alive until the end.
        await reader.cancel(ended.reason).catch(() => undefined);
      }
    },
  };
}
