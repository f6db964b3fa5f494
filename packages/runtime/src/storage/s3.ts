/** Objects in an S3-compatible store, named by `s3://bucket/key`. The usual `AWS_` variables say where. */
import { connectionFailure, TaskflowError } from "@taskflow/sdk/errors";
import { credentials } from "./credentials.js";

/** A request may take this many milliseconds, and one more for each `BYTES_PER_MS` that it carries. */
const TIMEOUT = 15_000;
const BYTES_PER_MS = 500;

async function send(method: string, url: string, size: number, init: RequestInit = {}): Promise<Response> {
  const { env } = process;
  const { AwsClient } = await import("aws4fetch").catch(() => {
    throw new TaskflowError("invalid", "`storage` needs the package aws4fetch. Run `npm install aws4fetch`.");
  });
  const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1";
  const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || `https://s3.${region}.amazonaws.com`;
  const client = new AwsClient({ ...(await credentials()), region, service: "s3", retries: 2 });
  const place = url.slice("s3://".length).split("/").map(encodeURIComponent).join("/");
  const signal = AbortSignal.timeout(Math.ceil(TIMEOUT + size / BYTES_PER_MS));
  const fail = (cause: string): never => {
    const fix = "Check that the storage is up, and the `AWS_` variables.";
    throw new TaskflowError("failed", `${method} ${url} failed: ${cause}. ${fix}`);
  };
  const response = await client
    .fetch(`${endpoint.replace(/\/+$/, "")}/${place}`, { ...init, method, signal })
    .catch((error: Error) => fail(connectionFailure(error.cause ?? error)));
  if (response.ok || (method === "DELETE" && response.status === 404)) return response;
  return fail(`${response.status} ${/<Code>(\w+)/.exec(await response.text())?.[1] ?? response.statusText}`);
}

export async function putObject(url: string, body: Uint8Array): Promise<void> {
  await (await send("PUT", url, body.length, { body: body as Uint8Array<ArrayBuffer> })).arrayBuffer();
}

/** The bytes from `start` up to `end`, which the object must have. */
export async function getObject(url: string, start: number, end: number): Promise<Buffer> {
  const response = await send("GET", url, end - start, { headers: { range: `bytes=${start}-${end - 1}` } });
  const bytes = Buffer.from(await response.arrayBuffer());
  if (bytes.length === end - start) return bytes;
  throw new TaskflowError("failed", `${url} is damaged: it gave ${bytes.length} bytes in place of ${end - start}.`);
}

export async function deleteObject(url: string): Promise<void> {
  await (await send("DELETE", url, 0)).arrayBuffer();
}
