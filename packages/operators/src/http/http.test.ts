import { writeFileSync } from "node:fs";
import path from "node:path";
import { brotliCompressSync, deflateRawSync, gzipSync } from "node:zlib";
import { afterEach, describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { makeCertificate, startHttp, startProxy } from "../../../../test/support/loopback.js";
import { temporaryFolder } from "../../../../test/support/project.js";
import { describeWith } from "../../../../test/support/servers.js";
import { enterTask } from "../../../../test/support/task-scope.js";
import { template } from "../template/template.js";
import { http, HttpError } from "./http.js";
import { proxyFromEnvironment } from "@taskflow/sdk/http/proxy";

const TEXT = "你好, привет & ?#/ 100%";

afterEach(() => void vi.unstubAllEnvs());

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

  it("keeps a template's values from changing the structure of a body", async () => {
    const { url, requests } = await startHttp(() => "");
    const x = 'a", "admin": "<&\n';
    const sent = async (type: string, text: string) => {
      await http({ url, headers: { "Content-Type": type }, body: template(text, { x }) });
      return requests.at(-1)!.body;
    };
    const json = await sent(
      "application/json",
      String.raw`{"a": "\"{{ x }}", "b": {{ x | tojson }}, "n": {{ 1 + 1 }}}`,
    );
    expect(JSON.parse(json)).toEqual({ a: `"${x}`, b: x, n: 2 });
    await expect(sent("application/json", '{"a": {{ x }}}')).rejects.toThrow("| tojson");
    expect(await sent("text/xml; charset=utf-8", "<a>{{ x[-3:-1] }}</a>")).toBe("<a>&lt;&amp;</a>");
    expect(new URLSearchParams(await sent("application/x-www-form-urlencoded", "a={{ x }}")).get("a")).toBe(x);
    expect([await sent("text/xml", "{{ x }}"), await sent("text/plain", "a{{ x }}")]).toEqual([x, `a${x}`]);
    expect(await sent("application/json", String.raw`["{{ x | replace('"', '\\"') }}"]`)).toBe(JSON.stringify([x]));
    expect(await sent("text/xml", `<a>{{ x[-3:-1] | replace("&", "&amp;") }}</a>`)).toBe("<a>&lt;&amp;</a>");
    expect(await sent("text/xml", `<![CDATA[{{ x[-3:-1] ~ "]]>" }}]]>{{ x[-2] }}`)).toBe(
      "<![CDATA[<&]]]]><![CDATA[>]]>&amp;",
    );
  });

  it("sends what it was given, or refuses it", async () => {
    const { url, requests } = await startHttp(() => "");
    const fields = {
      query: new URLSearchParams("a=1&a=2"),
      headers: new Headers({ b: "3" }),
      form: new Map([["c", new Set([4, 5])]]),
    };
    await http({ url, path: template(`?t={{ "+ /" | replace("+", "%2B") }}`), ...(fields as object) });
    expect(requests[0]).toMatchObject({ url: "/?t=%2B%20%2F&a=1&a=2", headers: { b: "3" }, body: "c=4&c=5" });
    for (const path of ['?{{ "a=%s" % 1 }}', '?a=1{{ "&b=" ~ 2 }}'])
      await expect(http({ url, path: template(path) })).rejects.toThrow("name=value");
    for (const a of [NaN, new Error("x"), new Date(NaN), new Uint8Array(1)])
      await expect(http({ url, json: { a } })).rejects.toThrow(`A value's field "a" is`);
    const headers = { "content-type": "text/csv; charset=ISO-8859-1" };
    await expect(http({ url, headers, body: "é" })).rejects.toThrow("as bytes");
    await http({ url, json: { a: Promise.resolve(1) } });
    expect(requests.map(({ body }) => body)).toEqual(["c=4&c=5", '{"a":1}']);
  });

  it("sends data that only resembles a mistake", async () => {
    const { url, requests } = await startHttp(() => "");
    const path = template("?{{ a }}&q=title:{{ b }}&{{ c }}=1&dir={{ d | urlencode }}", {
      a: "YQ==",
      b: "?a=b",
      c: "a=b",
      d: ".",
    });
    await http({ url, path, json: { filter: new (class Filter {})(), none: { toJSON: () => null } } });
    expect(requests[0]).toMatchObject({
      url: "/?YQ%3D%3D&q=title:%3Fa%3Db&a%3Db=1&dir=.",
      body: '{"filter":{},"none":null}',
    });
  });

  it("reads a body by its type, charset and encoding", async () => {
    const answers: Record<string, [Record<string, string>, Buffer | string]> = {
      "/russian": [{ "content-type": "text/plain; charset=windows-1251" }, Buffer.from([0xe4, 0xe0])],
      "/zipped": [{ "content-type": "application/json", "content-encoding": "gzip" }, gzipSync("\uFEFF[1]")],
      "/bytes": [{ "content-type": "image/png" }, Buffer.from([0xff, 0])],
      "/unlabelled": [{}, "[1]"],
      "/broken": [{ "content-type": "application/json" }, "<html>"],
      "/empty": [{}, ""],
      "/twice": [{ "content-encoding": "X-Gzip, br" }, brotliCompressSync(gzipSync("да"))],
      "/deflated": [{ "content-encoding": "deflate" }, deflateRawSync("да")],
      "/ascii": [{ "content-type": "text/csv; charset=us-ascii" }, "да"],
      "/xml": [
        { "content-type": "text/xml" },
        Buffer.from('<?xml version="1.0" encoding="cp1251"?>\xe4\xe0', "latin1"),
      ],
      "/html": [{ "content-type": "text/html" }, Buffer.from("<meta charset=cp1251>\xe4\xe0", "latin1")],
      "/archive": [{ "content-type": "text/csv" }, gzipSync("a")],
      "/zstd": [{ "content-type": "text/csv", "content-encoding": "zstd" }, Buffer.from("28b52ffd", "hex")],
      "/excel": [{ "content-type": "text/csv" }, Buffer.from("\uFEFFa,é", "utf16le")],
    };
    const { url } = await startHttp((request, response) =>
      response.writeHead(200, answers[request.url]![0]).end(answers[request.url]![1]),
    );
    expect(await http({ url, path: "russian" })).toBe("да");
    for (const path of ["twice", "deflated", "ascii", "xml", "html"]) expect(await http({ url, path })).toMatch(/да$/);
    for (const path of ["archive", "zstd"]) await expect(http({ url, path })).rejects.toThrow("cannot be read as text");
    expect(await http({ url, path: "excel" })).toBe("a,é");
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

  it("goes by the media type, or by what the caller asks for", async () => {
    const { url } = await startHttp((request, response) => {
      const { type, hex, status = 200 } = Object.fromEntries(new URL(request.url, "http://x").searchParams);
      return response.writeHead(Number(status), type ? { "content-type": type } : {}).end(Buffer.from(hex!, "hex"));
    });
    const get = (type: string, hex: string, options = {}, status?: number) =>
      http({ url, query: { type, hex, status }, ...options });
    const [pdf, bytes] = ["255044fffe80", new Uint8Array([0x25, 0x50, 0x44, 0xff, 0xfe, 0x80])];
    for (const type of [
      "application/pdf;charset=UTF-8",
      "application/zip; name=a.json",
      "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
      "",
    ])
      expect(await get(type, pdf)).toEqual(bytes);
    expect(await get("application/json", pdf, { responseType: "bytes" })).toEqual(bytes);
    expect(await get("text/plain", pdf, { response: z.instanceof(Uint8Array) })).toEqual(bytes);
    expect(await get("application/json", "5b5d", { responseType: "text" })).toBe("[]");
    expect(await get("application/octet-stream", "5b5d", { responseType: "json" })).toEqual([]);
    expect(await get("application/octet-stream", "5b5d", { response: z.string() })).toBe("[]");
    expect(await get("text/plain", "", { responseType: "text" })).toBe("");
    expect(await get("text/csv", "4dfc")).toBe("Mü");
    expect(await get("text/csv", "4dc3bc")).toBe("Mü");
    expect(await get("text/csv; charset=windows-1252", "80")).toBe("€");
    expect(await get("application/atom+xml; charset=utf8mb4", "41")).toBe("A");
    for (const type of ["text/csv; charset=utf-8", "text/csv; charset=unheard-of", "application/json"])
      await expect(get(type, "4dfc")).rejects.toThrow('responseType: "bytes"');
    await expect(get("text/html; charset=unheard-of", "41", {}, 503)).rejects.toMatchObject({ status: 503, body: "A" });
  });

  it("keeps the digits of long integers in JSON, both ways", async () => {
    const server = await startHttp(({ body }, response) =>
      response.setHeader("content-type", "application/json").end(body),
    );
    const json = { id: 1234567890123456789n, small: 7 };
    expect(await http({ url: server.url, json })).toEqual(json);
    expect(server.requests[0]?.body).toBe('{"id":1234567890123456789,"small":7}');
  });

  it("survives a kept-alive connection that the server has closed", async () => {
    const { url, requests, server } = await startHttp();
    const methods = ["GET", "GET", "POST", "POST", "DELETE", "GET"];
    for (const method of methods) {
      expect(await http({ url, method })).toEqual({});
      server.closeAllConnections();
    }
    expect(requests.map(({ method }) => method)).toEqual(methods);
  });

  it("sends requests through the proxy that the environment names", async () => {
    const server = await startHttp();
    const proxy = await startProxy(server.host, "me:p@ss");
    vi.stubEnv("HTTP_PROXY", `me:p%40ss@${proxy.host}`);
    await http({ url: `${server.url}/a?b=1#c`, json: 1 });
    expect(server.requests[0]).toMatchObject({ body: "1", headers: { host: server.host } });
    vi.stubEnv("no_proxy", "example.com, 127.0.0.0/8");
    await http({ url: server.url });
    expect(proxy.seen).toEqual([`POST ${server.url}/a?b=1`]);
    expect(server.requests[1]?.headers).not.toHaveProperty("proxy-authorization");
    vi.stubEnv("no_proxy", "");
    vi.stubEnv("http_proxy", `socks5://me:hunter22@${proxy.host}`);
    await expect(http({ url: server.url })).rejects.toThrow(/^(?!.*hunter22).*proxy is not a URL/);
  });

  it.each([
    ["example.com", ["example.com", "a.example.com:8"], ["badexample.com"]],
    [".EXAMPLE.com *.other.org", ["example.com", "a.other.org"], ["other.org.uk"]],
    ["example.com:443,[::1]:8", ["example.com", "[::1]:8"], ["example.com:8", "[::1]"]],
    ["192.0.2.0/25,::1,0.0.1", ["192.0.2.127", "[::1]"], ["192.0.2.128", "127.0.0.1"]],
    ["*", ["example.com", "192.0.2.1"], []],
  ])("reads NO_PROXY=%s", (list, direct, proxied) => {
    vi.stubEnv("ALL_PROXY", "proxy");
    vi.stubEnv("NO_PROXY", list);
    const hosts = [...direct, ...proxied];
    expect(hosts.filter((host) => proxyFromEnvironment(new URL(`https://${host}`)))).toEqual(proxied);
  });

  it("takes the extras of Airflow's connections as headers and options", async () => {
    const server = await startHttp(({ url }, response) =>
      url === "/slow" ? response : url === "/" ? {} : response.writeHead(Number(url.slice(1)), { location: "/" }).end(),
    );
    const extra = encodeURIComponent(JSON.stringify({ token: "t", timeout: 0.05, allow_redirects: false }));
    const connections = {
      bare: `${server.url}?X-Api-Key=k`,
      json: `${server.url}?__extra__=${extra}`,
      lax: `${server.url}/http?check_response=false`,
      bad: `${server.url}/http?timeout=soon`,
    };
    enterTask({ connections });
    await http({ connection: "bare" });
    expect(server.requests[0]).toMatchObject({ url: "/", headers: { "x-api-key": "k" } });
    expect((await http.full({ connection: "json", path: "302", timeout: "1m" })).status).toBe(302);
    expect(server.requests[1]?.headers).toMatchObject({ token: "t" });
    await expect(http({ connection: "json", path: "slow" })).rejects.toThrow("timed out after 50ms");
    expect((await http.full({ connection: "lax", path: "500" })).status).toBe(500);
    await expect(http({ connection: "bad" })).rejects.toThrow('"timeout" that cannot be used');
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
    for (const odd of [`//${other.host}/`, `@${other.host}`, `\\\\${other.host}`])
      await http({ connection: "api", path: odd });
    expect(other.requests).toHaveLength(1);

    await http({ connection: "api", path: `${own.url}/page?n=2` });
    expect(own.requests.at(-1)?.url).toBe("/page?n=2&token=t0");
  });

  it("refuses values that would change the request's shape", async () => {
    const { url, requests } = await startHttp();
    await expect(http({ url, headers: { a: "b\r\nX-Added: 1" } })).rejects.toThrow("line break");
    await expect(http({ url, path: template("users/{{ id }}/keys", { id: ".." }) })).rejects.toThrow('".."');
    const dotted = template("users/{{ id | replace('.', '%2E') }}/keys", { id: ".." });
    await expect(http({ url, path: dotted })).rejects.toThrow('".."');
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

describeWith("openssl", "http over TLS", () => {
  async function start() {
    const tls = makeCertificate();
    const file = path.join(temporaryFolder(), "ca.pem");
    writeFileSync(file, tls.cert);
    return { ...(await startHttp(undefined, tls)), verify: `verify=${encodeURIComponent(file)}` };
  }

  it("reads the protocol from the path of an Airflow connection", async () => {
    const { host, requests, verify } = await start();
    const base = `http://me:p%40ss@${host}/https?api_key=k`;
    enterTask({ connections: { trusting: `${base}&${verify}`, strict: base, lax: `${base}&verify=False` } });
    await http({ connection: "trusting", path: "v1/x" });
    expect(requests[0]).toMatchObject({
      url: "/v1/x",
      headers: { authorization: `Basic ${btoa("me:p@ss")}`, api_key: "k" },
    });
    expect(requests[0]?.headers).not.toHaveProperty("verify");
    await http({ connection: "lax" });
    await expect(http({ connection: "strict" })).rejects.toThrow("self-signed");
  });

  it("reads the protocol and a base path from the host of an Airflow connection", async () => {
    const { host, requests, verify } = await start();
    const port = host.split(":")[1];
    const connections = {
      new: `http://https://me:pw@127.0.0.1%2Fv1:${port}/?key=k&${verify}`,
      old: `http://me:pw@${encodeURIComponent(`https://${host}/v1`)}?key=k&${verify}`,
    };
    enterTask({ connections });
    for (const connection of ["new", "old"]) await http({ connection, path: "x" });
    const sent = { url: "/v1/x", headers: { key: "k", authorization: `Basic ${btoa("me:pw")}` } };
    expect(requests).toMatchObject([sent, sent]);
  });

  it("tunnels through a proxy, and still checks the server's certificate", async () => {
    const { url, host, requests, verify } = await start();
    const proxy = await startProxy(host, "me:pass");
    const base = `http://${host}/https?${verify}`;
    enterTask({ connections: { api: base, direct: `${base}&trust_env=false`, own: `${base}&proxy=${proxy.host}` } });
    vi.stubEnv("HTTPS_PROXY", `http://me:pass@${proxy.host}`);
    for (const connection of ["api", "api", "direct"]) await http({ connection });
    expect(proxy.seen).toEqual([`CONNECT ${host}`]);
    expect(requests.map(({ headers }) => headers["proxy-authorization"])).toEqual([undefined, undefined, undefined]);
    await expect(http({ url })).rejects.toThrow("self-signed");
    await expect(http({ connection: "own", allowStatus: [407] })).rejects.toThrow(
      `407 (through the proxy ${proxy.host})`,
    );
  });
});
