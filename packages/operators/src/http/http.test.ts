import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { startHttp } from "../../../../test/support/loopback.js";
import { enterTask } from "../../../../test/support/task-scope.js";
import { template } from "../template/template.js";
import { http, HttpError } from "./http.js";

const TEXT = "你好, привет & ?#/ 100%";

describe("http", () => {
  it("sends a connection's credentials, and Chinese and Russian text both ways", async () => {
    const server = await startHttp(({ body }) => JSON.parse(body));
    enterTask({
      params: { text: TEXT },
      connections: { api: `http://kk:p%40ss@${server.host}/v1/?api_key=k1&header.X-Team=data` },
    });
    const text = template("{{ params.text }}");
    const answer = await http({
      connection: "api",
      path: template("/users/{{ params.text }}?a=1"),
      query: { q: text, id: [1, 2], none: undefined },
      headers: { "X-Note": text },
      json: { deep: [{ text }], plain: "{{ ds }}" },
      response: z.object({ deep: z.array(z.object({ text: z.string() })), plain: z.string() }),
    });
    expect(answer).toEqual({ deep: [{ text: TEXT }], plain: "{{ ds }}" });
    const { method, url, headers } = server.requests[0]!;
    const encoded = encodeURIComponent(TEXT);
    expect(`${method} ${url}`).toBe(`POST /v1/users/${encoded}?api_key=k1&a=1&q=${encoded}&id=1&id=2`);
    expect(headers).toMatchObject({
      authorization: `Basic ${btoa("kk:p@ss")}`,
      "x-team": "data",
      "content-type": "application/json",
    });
    expect(Buffer.from(headers["x-note"] as string, "latin1").toString()).toBe(TEXT);
  });

  it("reads a body by its type, charset and encoding", async () => {
    const answers: Record<string, [Record<string, string>, Buffer | string]> = {
      "/russian": [{ "content-type": "text/plain; charset=windows-1251" }, Buffer.from([0xe4, 0xe0])],
      "/zipped": [{ "content-type": "application/json", "content-encoding": "gzip" }, gzipSync("\uFEFF[1]")],
      "/bytes": [{ "content-type": "image/png" }, Buffer.from([0xff, 0])],
      "/unlabelled": [{}, "[1]"],
      "/broken": [{ "content-type": "application/json" }, "<html>"],
      "/empty": [{}, ""],
    };
    const { url } = await startHttp((request, response) =>
      response.writeHead(200, answers[request.url]![0]).end(answers[request.url]![1]),
    );
    expect(await http({ url, path: "russian" })).toBe("да");
    expect(await http({ url, path: "zipped" })).toEqual([1]);
    expect(await http({ url, path: "bytes" })).toEqual(new Uint8Array([0xff, 0]));
    expect(await http({ url, path: "unlabelled", response: z.array(z.number()) })).toEqual([1]);
    expect(await http({ url, path: "unlabelled", response: z.string() })).toBe("[1]");
    expect(await http.full({ url, path: "empty", form: { a: "b c" } })).toMatchObject({ status: 200, body: undefined });
    await expect(http({ url, path: "broken" })).rejects.toThrow("invalid JSON: <html>");
    await expect(http({ url, path: "zipped", response: z.array(z.string()) })).rejects.toThrow(
      "response.0: Invalid input",
    );
    await expect(http({ url, path: "broken", maxBytes: 5 })).rejects.toThrow("maxBytes");
  });

  it("shows a failure's status and body without secrets, and sends nothing twice", async () => {
    const server = await startHttp(({ url }, response) =>
      url.startsWith("/drop") ? response.destroy() : response.writeHead(503).end(`занято: ${url}`),
    );
    enterTask({ connections: { api: `${server.url}?token=hunter22` } });
    const failure = http({ connection: "api", json: {} });
    await expect(failure).rejects.toThrow(HttpError);
    await expect(failure).rejects.toThrow(
      `POST ${server.url}/?token=*** answered 503 Service Unavailable: занято: /?token=***`,
    );
    await expect(http({ connection: "api", path: "drop" })).rejects.toThrow("socket hang up");
    expect(server.requests).toHaveLength(2);
    expect((await http.full({ connection: "api", allowStatus: [503] })).status).toBe(503);
  });

  it("keeps credentials from other servers", async () => {
    const other = await startHttp();
    const own = await startHttp(({ url }, response) => {
      const location = new URL(url, other.url).searchParams.get("to");
      return location ? response.writeHead(307, { location }).end() : {};
    });
    enterTask({ connections: { api: `${own.url}/?Authorization=Bearer+abc&header.X-Key=k&token=t0` } });
    await http({ connection: "api", query: { to: "/moved" }, json: 1 });
    expect(own.requests[1]).toMatchObject({ url: "/moved", body: "1", headers: { authorization: "Bearer abc" } });

    await http({ connection: "api", query: { to: `${other.url}/file` }, headers: { "x-mine": "m" } });
    expect(other.requests[0]?.url).toBe("/file");
    expect(Object.keys(other.requests[0]!.headers).sort()).toEqual([
      "accept",
      "accept-encoding",
      "connection",
      "host",
      "user-agent",
    ]);

    await expect(http({ connection: "api", query: { to: other.url }, json: 1 })).rejects.toThrow("not sent again");
    await expect(http({ connection: "api", path: other.url })).rejects.toThrow("only to their own host");
    await expect(http({ connection: "api", url: other.url })).rejects.toThrow("only to their own host");
    for (const path of [`//${other.host}/`, `@${other.host}`, `\\\\${other.host}`])
      await http({ connection: "api", path });
    expect(other.requests).toHaveLength(1);

    await http({ connection: "api", path: `${own.url}/page?n=2` });
    expect(own.requests.at(-1)?.url).toBe("/page?n=2&token=t0");
  });

  it("refuses values that would change the request's shape", async () => {
    const { url, requests } = await startHttp();
    await expect(http({ url, headers: { a: "b\r\nX-Added: 1" } })).rejects.toThrow("line break");
    await expect(http({ url, path: template("users/{{ id }}/keys", { id: ".." }) })).rejects.toThrow('".."');
    await expect(http({ url: "file:///notes.txt" })).rejects.toThrow("http://");
    await expect(http({ url, json: 1, body: "a" })).rejects.toThrow("only one");
    expect(requests).toEqual([]);
  });

  it("stops at its timeout, at the task's, and in a redirect loop", async () => {
    const { url, requests } = await startHttp((request, response) =>
      request.url === "/loop" ? response.writeHead(302, { location: "/loop" }).end() : void response.write("slow"),
    );
    const task = enterTask();
    await expect(http({ url, timeout: "50ms" })).rejects.toThrow("timed out after 50ms");
    await expect(http({ url, path: "loop" })).rejects.toThrow("more than 10 times");
    const waiting = http({ url, path: "last" });
    await expect.poll(() => requests.at(-1)?.url).toBe("/last");
    task.abort.abort(new Error("cancelled"));
    await expect(waiting).rejects.toThrow("cancelled");
  });
});
