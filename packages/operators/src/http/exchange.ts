/** Sends a request and follows its redirects. `fetch` would give up after five minutes, whatever the timeout. */
import { request as plainRequest, type IncomingMessage } from "node:http";
import { request as secureRequest } from "node:https";
import { promisify } from "node:util";
import { brotliDecompress, unzip } from "node:zlib";
import type { HttpResponse } from "./http.js";
import type { Request } from "./request.js";

const MOST_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const DEFAULT_HEADERS = {
  "user-agent": "taskflow",
  accept: "application/json, */*;q=0.8",
  "accept-encoding": "gzip, br",
};

function send({ method, url, headers, body }: Request, signal: AbortSignal): Promise<IncomingMessage> {
  const all = { ...DEFAULT_HEADERS, ...headers, ...(body && { "content-length": body.length }) };
  return new Promise((resolve, reject) => {
    const request = url.protocol === "https:" ? secureRequest : plainRequest;
    request(url, { method, headers: all, signal }, resolve).on("error", reject).end(body);
  });
}

async function readBody(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const tooLarge = new Error(
    `the response is larger than ${maxBytes} bytes. Raise \`maxBytes\`, or download it to a file.`,
  );
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > maxBytes) throw tooLarge;
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  const encoding = response.headers["content-encoding"] ?? "";
  if (size === 0 || !/^(gzip|deflate|br)$/i.test(encoding)) return body;
  const decompress = /br/i.test(encoding) ? promisify(brotliDecompress) : promisify(unzip);
  return decompress(body, { maxOutputLength: maxBytes }).catch((error: NodeJS.ErrnoException) =>
    Promise.reject(error.code === "ERR_BUFFER_TOO_LARGE" ? tooLarge : error),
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
    return { method: request.method === "HEAD" ? "HEAD" : "GET", url, headers, body: undefined };
  }
  if (request.body && (status < 307 || headers !== others)) {
    throw new Error(
      `it redirects (${status}) to ${url.origin}${url.pathname}, and the body is not sent again. Use that URL.`,
    );
  }
  return { ...request, url, headers: { ...headers, ...(type && { "content-type": type }) } };
}

export async function exchange(first: Request, signal: AbortSignal, maxBytes: number): Promise<HttpResponse<Buffer>> {
  let request = first;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const response = await send(request, signal);
    const { statusCode: status = 0, headers } = response;
    if (!REDIRECTS.has(status) || !headers.location) {
      return { status, headers: { ...headers }, body: await readBody(response, maxBytes) };
    }
    response.destroy();
    request = redirected(request, status, headers.location);
  }
  throw new Error(`it redirects more than ${MOST_REDIRECTS} times.`);
}
