import type { ServerResponse } from "node:http";
import { afterEach, expect, it, onTestFinished, vi } from "vitest";
import { collectGarbage } from "../../../../test/support/garbage.js";
import { startHttp } from "../../../../test/support/loopback.js";
import { hashOf } from "./hash.js";
import { getObject, putObject } from "./s3.js";

const bytes = Buffer.from("12345");
const object = { url: "s3://bucket/key", size: bytes.length, hash: await hashOf(bytes) };
const put = () => putObject(object.url, bytes, object.hash);
const get = () => getObject(object, 0, object.size);
const getPart = () => getObject(object, 1, 3);
const part = (range: string, body: string) => (response: ServerResponse) =>
  response.writeHead(206, { "content-range": `bytes ${range}` }).end(body);
afterEach(() => void vi.unstubAllEnvs());

async function startStorage(answer: (response: ServerResponse) => void) {
  const { url, requests } = await startHttp((_request, response) => {
    answer(response);
  });
  vi.stubEnv("AWS_ENDPOINT_URL_S3", url);
  vi.stubEnv("AWS_ACCESS_KEY_ID", "dummy");
  vi.stubEnv("AWS_SECRET_ACCESS_KEY", "dummy");
  return requests;
}

it("gives the storage the hash of what it writes", async () => {
  const requests = await startStorage((response) => response.setHeader("etag", '"1"').end());
  await put();
  expect(requests[0]!.headers["x-amz-content-sha256"]).toBe(object.hash);
});

it("gives up on a silent storage in time, also after a garbage collection", async () => {
  const deadline = new AbortController();
  const timeout = vi.spyOn(AbortSignal, "timeout").mockReturnValue(deadline.signal);
  onTestFinished(() => timeout.mockRestore());
  const requests = await startStorage(() => {});
  const writing = put();
  await expect.poll(() => requests.length).toBe(1);
  collectGarbage();
  deadline.abort(new Error("too late"));
  await expect(writing).rejects.toThrow("too late");
});

it.each<[string, (response: ServerResponse) => void]>([
  ["gives it", part("1-2/5", "23")],
  ["gives it without the object's size", part("1-2/*", "23")],
  ["ignores Range", (response) => response.end(bytes)],
])("reads a part from a storage that %s", async (_what, answer) => {
  await startStorage(answer);
  expect(String(await getPart())).toBe("23");
});

it.each<[string, (response: ServerResponse) => void, () => Promise<unknown>, string]>([
  ["a page for a write", (response) => response.setHeader("etag", '"1"').end("<p>Hi"), put, "not that of an S3 store"],
  ["a bare 200 for a write", (response) => response.end(), put, "not that of an S3 store"],
  ["a redirect", (response) => response.writeHead(302, { location: "/login" }).end(), put, "failed: 302 Found"],
  ["other bytes of the same length", (response) => response.end("12346"), get, "is damaged"],
  ["another part", part("0-1/5", "12"), getPart, 'got "bytes 0-1/5"'],
  ["a part of another object", part("1-2/6", "23"), getPart, "has 6 bytes in place of 5"],
  ["a part that does not say which it is", (response) => response.end("12"), getPart, "no Content-Range"],
  ["another object for a part", (response) => response.end("12346"), getPart, "is damaged"],
  [
    "a body that is cut",
    (response) => response.write("12", () => response.destroy()),
    get,
    "GET s3://bucket/key failed",
  ],
])("refuses %s", async (_what, answer, call, message) => {
  await startStorage(answer);
  await expect(call()).rejects.toThrow(message);
});
