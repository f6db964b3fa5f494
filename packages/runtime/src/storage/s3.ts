/** Objects in an S3-compatible store, named by `s3://bucket/key`. The usual `AWS_` variables say where. */
import { setTimeout as sleep } from "node:timers/promises";
import { connectionFailure, TaskflowError } from "@taskflow/sdk/errors";
import { credentials } from "./credentials.js";
import { hashOf } from "./hash.js";

/** A request may take this many milliseconds, and one more for each `BYTES_PER_MS` that it carries. */
const TIMEOUT = 15_000;
const BYTES_PER_MS = 500;
/** The milliseconds before each further try, while the storage says that it is busy or broken. */
const RETRY_PAUSES = [50, 100];

interface StoredObject {
  url: string;
  size: number;
  hash: string;
}

interface Answer {
  body: Buffer;
  headers: Headers;
}

async function send(method: string, url: string, size: number, init: RequestInit = {}): Promise<Answer> {
  const { env } = process;
  const { AwsClient } = await import("aws4fetch").catch(() => {
    throw new TaskflowError("invalid", "`storage` needs the package aws4fetch. Run `npm install aws4fetch`.");
  });
  const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1";
  const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || `https://s3.${region}.amazonaws.com`;
  const client = new AwsClient({ ...(await credentials()), region, service: "s3" });
  const place = url.slice("s3://".length).split("/").map(encodeURIComponent).join("/");
  const signal = AbortSignal.timeout(Math.ceil(TIMEOUT + size / BYTES_PER_MS));
  const fail = (cause: string, fix = "Check that the storage is up, and the `AWS_` variables."): never => {
    throw new TaskflowError("failed", `${method} ${url} failed: ${cause}. ${fix}`);
  };
  const lost = (error: Error): never => fail(connectionFailure(error.cause ?? error));
  const request = async (): Promise<Response> => {
    const signed = await client.sign(`${endpoint.replace(/\/+$/, "")}/${place}`, { ...init, method });
    // `fetch` gets the signal itself, since a `Request` stops passing it on once it is garbage collected.
    // A signature holds for one address, so a redirect is of no use.
    return fetch(signed.url, { ...init, method, headers: signed.headers, signal, redirect: "manual" }).catch(lost);
  };
  let response = await request();
  for (const pause of RETRY_PAUSES) {
    if (response.status < 500 && response.status !== 429) break;
    await response.body?.cancel().catch(() => {});
    await sleep(pause);
    response = await request();
  }
  const body = Buffer.from(await response.arrayBuffer().catch(lost));
  if (!response.ok && !(method === "DELETE" && response.status === 404)) {
    const code = /<Code>(\w+)/.exec(body.toString())?.[1];
    const fix = code === "NoSuchKey" ? "The object is gone. Check the bucket's lifecycle rules." : undefined;
    return fail(`${response.status} ${code ?? response.statusText}`, fix);
  }
  // The local copy goes after this answer, and a web site at the wrong address may say 200 to anything.
  if (method === "PUT" && (body.length > 0 || !response.headers.has("etag")))
    return fail("the answer is not that of an S3 store", "Check AWS_ENDPOINT_URL.");
  return { body, headers: response.headers };
}

/** The store refuses a body that does not arrive with the SHA-256 `hash`. */
export async function putObject(url: string, body: Uint8Array, hash: string): Promise<void> {
  const headers = { "x-amz-content-sha256": hash };
  await send("PUT", url, body.length, { body: body as Uint8Array<ArrayBuffer>, headers });
}

/** The bytes from `start` up to `end`, which the object must have. All of an object is checked against its hash. */
export async function getObject({ url, size, hash }: StoredObject, start: number, end: number): Promise<Buffer> {
  const range = `${start}-${end - 1}`;
  const { body, headers } = await send("GET", url, end - start, { headers: { range: `bytes=${range}` } });
  const damaged = (how: string): TaskflowError => new TaskflowError("failed", `${url} is damaged: ${how}.`);
  // A storage that ignores `Range` gives all of the object.
  if (body.length === size) {
    if ((await hashOf(body)) !== hash) throw damaged("it is not what was written");
    return body.subarray(start, end);
  }
  const given = headers.get("content-range");
  const [, givenRange, givenSize = "*"] = /^bytes[ =](\d+-\d+)\/(\d+|\*)$/i.exec(given ?? "") ?? [];
  if (givenSize !== "*" && Number(givenSize) !== size) throw damaged(`it has ${givenSize} bytes in place of ${size}`);
  if (body.length !== end - start) throw damaged(`it gave ${body.length} bytes in place of ${end - start}`);
  if (givenRange === range) return body;
  const problem = `asked for bytes ${range}, and got ${given === null ? "no Content-Range" : `"${given}"`}`;
  throw new TaskflowError("failed", `GET ${url} ${problem}. Check that the storage, and any proxy, supports Range.`);
}

export async function deleteObject(url: string): Promise<void> {
  await send("DELETE", url, 0);
}
