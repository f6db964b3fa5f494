import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import type { Route } from "@taskflow/server/api/route";
import { routes } from "@taskflow/server/api/routes";
import { beforeAll, describe, expect, it } from "vitest";
import type { Project } from "../support/project.js";
import { type Serve, startServe } from "../support/serve.js";
import { serviceProject } from "./projects.js";

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

describe("a server with TASKFLOW_TOKEN", () => {
  let project: Project;
  let server: Serve;
  beforeAll(async () => {
    project = serviceProject("basics");
    server = await startServe(project);
  });

  /** The operations, by the status that they answer with. */
  async function statuses(headers: Record<string, string>) {
    const found = new Map<number, string[]>();
    for (const [name, route] of Object.entries<Route>(routes)) {
      if (route.permission === "anyone") continue;
      const url = `/api/v1${route.path.replaceAll(/\{\w+\}/g, "x")}`;
      const response = await server.request(url, { method: route.method.toUpperCase(), headers });
      await response.body?.cancel();
      found.set(response.status, [...(found.get(response.status) ?? []), name]);
    }
    return found;
  }

  it("listens on loopback, and prints no token", () => {
    expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    expect(server.output.stdout + server.output.stderr).not.toMatch(/#token|token-of-the-tests/);
  });

  it("answers nothing but its health without a good token", async () => {
    for (const authorization of ["", "Bearer wrong", server.token]) {
      expect([...(await statuses({ authorization })).keys()]).toEqual([401]);
    }
    const plain = async (url: string) => (await fetch(server.url + url)).status;
    const urls = ["/metrics", "/api/v1/openapi.json", `/api/v1/dags?token=${server.token}`, "/healthz"];
    expect(await Promise.all(urls.map(plain))).toEqual([401, 401, 401, 200]);
  });

  it("makes a viewer of a read-only token, and lets a revoked one do nothing", async () => {
    const { token } = await project.json("tokens", "create", "viewer", "--read-only");
    const status = () => server.request("/api/v1/status", { headers: bearer(token) });
    expect(await (await status()).json()).toMatchObject({ token: { name: "viewer", role: "viewer" } });

    expect((await project.taskflow("tokens", "create", "viewer")).exitCode).toBe(1);
    expect(await project.json("tokens", "list")).toMatchObject([{ name: "viewer", role: "viewer" }]);
    await project.taskflow("tokens", "revoke", "viewer");
    expect((await status()).status).toBe(401);
  });

  it("refuses a page on another origin, and lets its own through", async () => {
    expect([...(await statuses({ origin: "https://elsewhere.example" })).keys()]).toEqual([403]);
    const preflight = await fetch(`${server.url}/api/v1/dags`, {
      method: "OPTIONS",
      headers: { origin: "https://elsewhere.example", "access-control-request-method": "POST" },
    });
    expect(preflight.headers.get("access-control-allow-origin")).toBeNull();
    const from = async (headers: Record<string, string>) => (await server.request("/api/v1/dags", { headers })).status;
    expect(await from({ "sec-fetch-site": "same-site" })).toBe(403);
    expect(await from({ origin: server.url })).toBe(200);
    expect(await from({ origin: "https://proxy.example", "sec-fetch-site": "same-origin" })).toBe(200);
  });

  it("sends a strict content security policy, with errors too", async () => {
    for (const url of ["/", "/api/v1/dags", "/api/v1/nothing"]) {
      const { headers } = await server.request(url);
      expect(headers.get("content-security-policy")).toMatch(
        /^default-src 'self';(?!.*unsafe).*frame-ancestors 'none'/,
      );
      expect(headers.get("x-content-type-options")).toBe("nosniff");
    }
  });

  it("serves the web app at each of its routes, and no other file", async () => {
    const get = (url: string) => fetch(server.url + url);
    const page = await (await get("/")).text();
    for (const url of ["/runs/x/tasks/publish.pack?map=3.1", "/assets", "/..%2f..%2fpackage.json"]) {
      const response = await get(url);
      expect([await response.text(), response.headers.get("cache-control")], url).toEqual([page, "no-cache"]);
    }
    const script = await get(/src="\.(\/assets\/[^"]+\.js)"/.exec(page)![1]!);
    expect(script.headers.get("cache-control")).toContain("immutable");
    await script.body?.cancel();
    expect((await get("/assets/gone.js")).status).toBe(404);
  });

  it("refuses a body past 4 MiB with 413, whether or not its length is announced", async () => {
    const body = JSON.stringify({ value: "x".repeat(4 * 1024 * 1024) });
    const put = (init: RequestInit) => server.request("/api/v1/variables/big", { ...init, method: "PUT", headers: {} });
    const streamed = { body: new Blob([body]).stream(), duplex: "half" } as const;
    expect([(await put({ body })).status, (await put(streamed)).status]).toEqual([413, 413]);
    expect((await put({ body: "{" })).status).toBe(400);
  });

  it("never gives a secret back", async () => {
    const answers = [
      await server.call("setVariable", { key: "api_token", value: "hunter2-a" }),
      await server.call("setVariable", { key: "api_token", description: "only this changes" }),
      await server.call("setVariable", { key: "settings", value: { password: "hunter2-b" } }),
      await server.call("importVariables", { variables: { db_password: "hunter2-c", region: "eu" } }),
      await server.call("setConnection", { id: "warehouse", url: "postgres://etl:hunter2-d@db/sales" }),
      await server.call("getVariable", { key: "api_token" }),
      await server.call("listVariables", {}),
      await server.call("exportVariables", {}),
      await server.call("listConnections", {}),
      await server.call("listAudit", {}),
      server.output,
    ];
    expect(JSON.stringify(answers)).not.toContain("hunter2");
    expect(answers[7]).toMatchObject({
      variables: { region: "eu" },
      omitted: ["api_token", "db_password", "settings"],
    });
    expect((await project.taskflow("variables", "export")).stdout).toContain("hunter2-a");
    await server.call("deleteConnection", { id: "warehouse" });
    await expect(server.call("deleteVariable", { key: "regin" })).rejects.toThrow('Did you mean "region"?');
  });

  it("keeps the digits of a long number in a Variable", async () => {
    await server.call("setVariable", { key: "first_id", value: "9007199254740993", json: true });
    await server.call("importVariables", { file: '{ "last_id": 9007199254740995 }' });
    expect((await server.call("exportVariables", {})).file).toMatch(/: 9007199254740993,.*\n.*: "9007199254740995"/);
  });

  it("records each change under the token's name, but no preview", async () => {
    const { token } = await server.call("createToken", { name: "ci", role: "admin" });
    const post = (url: string, body: object) =>
      server.request(`/api/v1${url}`, { method: "POST", headers: bearer(token), body: JSON.stringify(body) });
    const { runId } = (await (await post("/dags/rich/runs", {})).json()) as { runId: string };
    await server.ended(runId);
    await post(`/runs/${runId}/tasks/make/clear`, { preview: true });
    await post(`/runs/${runId}/tasks/make/mark`, { state: "failed" });

    expect((await server.call("listAudit", { token: "ci" })).items).toMatchObject([
      { action: "markTask", target: `/api/v1/runs/${runId}/tasks/make/mark`, detail: { state: "failed" } },
      { action: "triggerRun", target: "/api/v1/dags/rich/runs", detail: { runId } },
    ]);
    expect(JSON.stringify(await server.call("listAudit", {}))).not.toContain(token);
  });
});

it("makes a token at its first start only, prints it as a link, and stores just its hash", async () => {
  const project = serviceProject("basics", { env: { TASKFLOW_TOKEN: "" } });
  const first = await startServe(project);
  await expect.poll(() => first.output.stdout).toContain(`${first.url}/#token=`);
  const token = /#token=(\S+)/.exec(first.output.stdout)![1]!;
  await first.stop();

  const second = await startServe(project);
  expect((await second.request("/api/v1/tokens", { headers: bearer(token) })).status).toBe(200);
  expect((await second.request("/api/v1/tokens", { headers: bearer("") })).status).toBe(401);
  expect((await second.stop()).stdout).not.toContain("#token=");
  const home = path.join(project.root, ".taskflow");
  const stored = readdirSync(home).filter((name) => name.startsWith("taskflow.db"));
  expect(stored.map((name) => readFileSync(path.join(home, name), "latin1")).join("")).not.toContain(token);
});
