/** Sends a request and follows its redirects. `fetch` would give up after five minutes, whatever the timeout. */
import type { ClientRequest, IncomingMessage } from "node:http";
import { promisify } from "node:util";
import { brotliDecompress, inflateRaw, unzip } from "node:zlib";
import { LONGEST_TIMEOUT } from "@taskflow/sdk/duration";
import type { HttpResponse } from "./http.js";
import type { Request } from "./request.js";
import { send } from "@taskflow/sdk/http/send";

const MOST_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

/** What ends an exchange early. */
export interface Limits {
  signal: AbortSignal;
  /** In milliseconds. */
  timeout: number;
  maxBytes: number;
}

export class TimedOut extends Error {}

function tooLarge(maxBytes: number): Error {
  return new Error(`the response is larger than ${maxBytes} bytes. Raise \`maxBytes\`, or download it to a file.`);
}

async function readBody(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  await new Promise((resolve, reject) => {
    response.on("end", resolve).on("error", reject);
    response.on("data", (chunk: Buffer) => {
      if ((size += chunk.length) <= maxBytes) return void chunks.push(chunk);
      reject(tooLarge(maxBytes));
      response.destroy();
    });
  });
  let body: Buffer = Buffer.concat(chunks);
  const encodings = (response.headers["content-encoding"] ?? "").toLowerCase().split(/\s*,\s*/);
  if (size > 0) for (const encoding of encodings.reverse()) body = await decoded(body, encoding, maxBytes);
  return body;
}

/** Undoes one content encoding. Servers also name things there that are none, such as `utf-8`. */
async function decoded(body: Buffer, encoding: string, maxBytes: number): Promise<Buffer> {
  if (!/^((x-)?gzip|deflate|br)$/.test(encoding)) return body;
  // Some servers send `deflate` without a header. Those of zlib and gzip start with these bytes.
  const isRaw = encoding === "deflate" && (body[0]! & 0x0f) !== 8 && body[0] !== 0x1f;
  const decompress = encoding === "br" ? promisify(brotliDecompress) : promisify(isRaw ? inflateRaw : unzip);
  return decompress(body, { maxOutputLength: maxBytes }).catch((error: NodeJS.ErrnoException) =>
    Promise.reject(error.code === "ERR_BUFFER_TOO_LARGE" ? tooLarge(maxBytes) : error),
  );
}

/** The request that a redirect asks for. Another server gets none of the first one's headers. */
function redirected(request: Request, status: number, location: string): Request {
  const from = request.url;
  const url = new URL(Buffer.from(location, "latin1").toString(), from);
  if (!/^https?:$/.test(url.protocol)) throw new Error(`it redirects to a ${url.protocol} URL.`);
  const isUpgrade = url.protocol === "https:" && url.hostname === from.hostname && !url.port && !from.port;
  const { "content-type": type, ...others } = request.headers;
  const headers = url.origin === from.origin || isUpgrade ? others : {};
  if (status === 303 || (status === 302 && request.method === "POST")) {
    return { ...request, method: request.method === "HEAD" ? "HEAD" : "GET", url, headers, body: undefined };
  }
  if (request.body && (status < 307 || headers !== others)) {
    throw new Error(
      `it redirects (${status}) to ${url.origin}${url.pathname}, and the body is not sent again. Use that URL.`,
    );
  }
  return { ...request, url, headers: { ...headers, ...(type && { "content-type": type }) } };
}

async function follow(
  first: Request,
  maxBytes: number,
  onSent: (sent: ClientRequest) => void,
): Promise<HttpResponse<Buffer>> {
  let request = first;
  const { redirects: most = MOST_REDIRECTS } = first.settings;
  for (let redirects = 0; most === "none" || redirects <= most; redirects++) {
    const response = await send(request, onSent);
    const { statusCode: status = 0, headers } = response;
    if (most === "none" || !REDIRECTS.has(status) || !headers.location) {
      return { status, headers: { ...headers }, body: await readBody(response, maxBytes) };
    }
    response.destroy();
    request = redirected(request, status, headers.location);
  }
  throw new Error(`it redirects more than ${most} times.`);
}

/** Rejects with `TimedOut`, or the signal's reason, as soon as either ends it. */
export function exchange(request: Request, { signal, timeout, maxBytes }: Limits): Promise<HttpResponse<Buffer>> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    let current: ClientRequest | undefined;
    let stopped = false;
    // Without an error of its own, `destroy` would look like a stale connection, and the request would be sent again.
    const end = (): void => void current?.destroy(new Error("stopped"));
    const stop = (reason: unknown): void => {
      reject(reason);
      stopped = true;
      end();
    };
    const onSent = (sent: ClientRequest): void => {
      current = sent;
      if (stopped) end();
    };
    const onAbort = (): void => stop(signal.reason);
    const timer = setTimeout(() => stop(new TimedOut()), Math.min(Math.ceil(timeout), LONGEST_TIMEOUT));
    signal.addEventListener("abort", onAbort);
    void follow(request, maxBytes, onSent)
      .then(resolve, reject)
      .then(() => {
        clearTimeout(timer);
        signal.removeEventListener("abort", onAbort);
      });
  });
}
