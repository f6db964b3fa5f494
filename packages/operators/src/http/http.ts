import type { Duration } from "@taskflow/sdk/duration";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Parsed, Schema } from "@taskflow/sdk/schema";
import { lazy } from "../lazy.js";
import type { Text } from "../template/template.js";

type Field = Text | number | boolean | Date | null | undefined;

/** One request. Give `connection` or `url`. */
export interface HttpOptions {
  /** The id of a connection, which gives the base URL and the credentials. */
  connection?: string;
  /** A whole URL, for a request that needs no connection. */
  url?: Text;
  /** Default: `"GET"`, or `"POST"` if there is a body. */
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE" | "HEAD" | "OPTIONS" | (string & {});
  /** Added to the base URL's path. A template's values are percent-encoded. Default: none. */
  path?: Text;
  /** An array repeats its name; null and `undefined` are left out. Default: none. */
  query?: Readonly<Record<string, Field | readonly Field[]>>;
  /** Default: none. */
  headers?: Readonly<Record<string, Field>>;
  /** A body to send as JSON. Templates may stand anywhere in it. */
  json?: unknown;
  /** A body to send as `application/x-www-form-urlencoded`. */
  form?: Readonly<Record<string, Field | readonly Field[]>>;
  /** A body to send as it is. */
  body?: Text | Uint8Array;
  /** What the response's body becomes. Default: what its media type says. */
  responseType?: "bytes" | "text" | "json";
  /** Statuses to take as success besides 200 to 299. Default: none. */
  allowStatus?: readonly number[];
  /** For the whole exchange, redirects and body included. Default: `"60s"`. */
  timeout?: Duration;
  /** The largest response body, in bytes once decompressed. Default: 256 MiB. */
  maxBytes?: number;
  /** Stops the request, as the task's timeout and a cancel do. Default: none. */
  signal?: AbortSignal | undefined;
}

/** A request whose response is checked. */
export interface CheckedHttpOptions<S extends Schema> extends HttpOptions {
  /** Checks the response's body, and types the result. */
  response: S;
}

/** A whole response. */
export interface HttpResponse<Body> {
  status: number;
  /** By name, in lower case. */
  headers: Record<string, string | string[] | undefined>;
  body: Body;
}

/** The `http` operator. */
export interface Http {
  /** Resolves to the response's body, as `response` parses it. */
  <S extends Schema>(options: CheckedHttpOptions<S>): Promise<Parsed<S>>;
  (options: HttpOptions & { responseType: "bytes" }): Promise<Uint8Array>;
  (options: HttpOptions & { responseType: "text" }): Promise<string>;
  /** Resolves to the response's body: parsed JSON, text or bytes by its type, or `undefined` if it is empty. */
  <Body = unknown>(options: HttpOptions): Promise<Body>;
  /** Resolves to the status and headers too. */
  full<S extends Schema>(options: CheckedHttpOptions<S>): Promise<HttpResponse<Parsed<S>>>;
  full(options: HttpOptions & { responseType: "bytes" }): Promise<HttpResponse<Uint8Array>>;
  full(options: HttpOptions & { responseType: "text" }): Promise<HttpResponse<string>>;
  full<Body = unknown>(options: HttpOptions): Promise<HttpResponse<Body>>;
}

/** A response whose status is not a success. */
export class HttpError extends TaskflowError {
  override readonly name: string = "HttpError";

  constructor(
    message: string,
    readonly status: number,
    readonly headers: HttpResponse<string>["headers"],
    readonly body: string,
  ) {
    super("failed", message);
  }
}

const implementation = lazy(() => import("./run.js"));

async function full(options: HttpOptions): Promise<HttpResponse<unknown>> {
  return (await implementation()).runHttp(options);
}

/** Makes an HTTP request. Only the task's `retries` repeat one that failed. A status outside 200 to 299 throws. */
export const http = Object.assign(async (options: HttpOptions) => (await full(options)).body, { full }) as Http;
