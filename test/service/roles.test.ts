import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Route } from "@taskflow/server/api/route";
import { routes } from "@taskflow/server/api/routes";
import type { Input } from "@taskflow/server/api/types";
import { createTransport } from "@taskflow/server/client/transport";
import { beforeAll, expect, it, vi } from "vitest";
import type { Project } from "../support/project.js";
import { type Serve, startServe } from "../support/serve.js";
import { serviceProject } from "./projects.js";

const words = (text: string) => text.trim().split(/\s+/);
/** Written out, so that a route's permission cannot change unseen. Every other route is a viewer's `GET`. */
const ANYONE = words("getSignIn startSignIn finishSignIn");
const OWN_SESSION = words("copySession signOut");
const ADMIN = words(`setPool deletePool setVariable deleteVariable importVariables setConnection deleteConnection
  importConnections listTokens createToken revokeToken deployBuild rollBack`);
const NEEDS_ALL_DAGS = words("listVariables getVariable exportVariables listConnections listAudit listDeploys");

const PATIENT = { timeout: 60_000 };

let project: Project;
let server: Serve;
const ids = { sales: {} as Record<string, string>, payroll: {} as Record<string, string> };
let closingRun: string;

let made = 0;
async function tokenFor(grant: Omit<Input<"createToken">, "name">, name = `t${made++}`) {
  return (await server.call("createToken", { name, ...grant })).token;
}
const as = (token: string) => createTransport(server.url, token);

/** Each route's status and text. */
async function tryAll(token: string, names: Record<string, string> = {}, only: (route: Route) => boolean = () => true) {
  const answers: Record<string, { status: number; text: string }> = {};
  for (const [name, route] of Object.entries<Route>(routes).filter(([, each]) => only(each))) {
    const path = route.path.replaceAll(/\{(\w+)\}/g, (_, field) => names[field] ?? "x");
    const response = await server.request(`/api/v1${path}${name === "searchLog" ? "?text=a" : ""}`, {
      method: route.method.toUpperCase(),
      headers: { authorization: token && `Bearer ${token}` },
      body: route.body ? JSON.stringify(BODIES[name] ?? {}) : null,
    });
    const text = route.stream === "events" && response.ok ? await response.body!.cancel() : await response.text();
    answers[name] = { status: response.status, text: text ?? "" };
  }
  return answers;
}
const BODIES: Record<string, object> = {
  simulate: { days: 0 },
  startBackfill: { from: "2020-01-01", to: "2020-01-01" },
  previewRerun: { from: "2020-01-01", to: "2020-01-01" },
  startRerun: { from: "2020-01-01", to: "2020-01-01" },
  setNote: { text: "note" },
  markTask: { state: "failed" },
};
const withStatus = (answers: Awaited<ReturnType<typeof tryAll>>, ...statuses: number[]) =>
  Object.keys(answers).filter((name) => statuses.includes(answers[name]!.status));
const names = (test: (name: string, route: Route) => boolean) =>
  Object.entries<Route>(routes).flatMap(([name, route]) => (test(name, route) ? [name] : []));
const isChange = (name: string, { method }: Route) =>
  (method !== "get" || name === "previewResume") && ![...ANYONE, ...OWN_SESSION].includes(name);
const isAboutOneDag = ({ path }: Route) => /\{(dagId|runId|backfillId)\}/.test(path);

beforeAll(async () => {
  project = serviceProject("teams", { config: 'newDags: "paused"' });
  server = await startServe(project, "serve", "--trust-proxy");
  for (const [team, dagId, taskId, state] of [
    ["sales", "sales", "count", "success"],
    ["payroll", "payroll_hidden", "sign", "waiting"],
  ] as const) {
    const { backfill } = await server.call("startBackfill", { dagId, from: "2020-01-02", to: "2020-01-02" });
    await vi.waitUntil(async () => (await server.runsOf(dagId)).length > 0, PATIENT);
    const { runId } = (await server.runsOf(dagId))[0]!;
    await vi.waitUntil(async () => (await server.call("getInstance", { runId, taskId })).state === state, PATIENT);
    ids[team] = { dagId, runId, taskId, backfillId: backfill!.backfillId, name: "narrow" };
  }
  closingRun = await server.trigger("closing");
  await vi.waitUntil(async () => (await server.call("listApprovals", {})).items.length === 2, PATIENT);
});

it("tries every route with every role", async () => {
  const refused = async (token: string) => withStatus(await tryAll(token), 401, 403);
  expect(await refused("")).toEqual(names((name) => !ANYONE.includes(name)));
  const forViewers = names((name, route) => isChange(name, route) || ADMIN.includes(name));
  expect(await refused(await tokenFor({ role: "viewer" }))).toEqual(forViewers);
  expect(await refused(await tokenFor({ role: "read" }))).toEqual(forViewers);
  expect(await refused(await tokenFor({ role: "operator" }))).toEqual(names((name) => ADMIN.includes(name)));
  expect(await refused(await tokenFor({ role: "admin" }))).toEqual([]);
  expect(await refused(await tokenFor({ role: "viewer", tags: ["sales"] }))).toEqual(
    names((name) => forViewers.includes(name) || NEEDS_ALL_DAGS.includes(name)),
  );
  expect(await refused(await tokenFor({ role: "operator", tags: ["sales"] }))).toEqual(
    names((name) => ADMIN.includes(name) || NEEDS_ALL_DAGS.includes(name) || name === "simulate"),
  );
});

it("answers about another team's DAG as about none, on every route", async () => {
  const token = await tokenFor({ role: "operator", tags: ["sales"] });
  const answers = await tryAll(token, ids.payroll, isAboutOneDag);
  expect(withStatus(answers, 404)).toEqual(Object.keys(answers));
  const { dagId, runId, backfillId } = ids.payroll;
  const gone = { status: 404 };
  await expect(as(token).call("listXComs", { runId })).rejects.toMatchObject(gone);
  await expect(as(token).call("listRuns", { backfillId })).rejects.toMatchObject(gone);
  await expect(as(token).call("cancelRuns", { runIds: [runId!] })).rejects.toMatchObject(gone);
  await expect(as(token).call("getDag", { dagId: dagId!.slice(0, -1) })).rejects.not.toThrow("hidden");
  expect(await as(token).call("cancelRuns", { state: "running", preview: true })).toMatchObject({
    runIds: [closingRun],
  });
  await expect(as(token).call("cancelRuns", {})).rejects.toThrow("Say which runs");
});

it("shows nothing of another team's DAG in any list, or in the metrics", async () => {
  const read = async (token: string) => ({
    ...(await tryAll(token, ids.sales, ({ method }) => method === "get")),
    metrics: {
      status: 200,
      text: await (await server.request("/metrics", { headers: { authorization: `Bearer ${token}` } })).text(),
    },
  });
  const telling = (answers: Record<string, { text: string }>) =>
    Object.keys(answers).filter((name) => /hidden|finance/.test(answers[name]!.text));
  expect(telling(await read(server.token))).toEqual(
    expect.arrayContaining(
      words(
        "listDags listTags listBackfills listAssets listAssetEvents getLineage listRuns listApprovals listXComs listSlaMisses metrics",
      ),
    ),
  );
  const token = await tokenFor({ role: "viewer", tags: ["sales", "other"] });
  const limited = await read(token);
  expect(telling(limited)).toEqual([]);
  expect(withStatus(limited, 400, 403, 404, 500)).toEqual(
    names((name) => [...NEEDS_ALL_DAGS, "listTokens", "previewResume", "getRerun"].includes(name)),
  );
  expect(await as(token).call("countDags", {})).toMatchObject({ total: 2 });

  expect(JSON.stringify(await server.call("why", { runId: closingRun }))).toContain("hidden sum");
  expect(JSON.stringify(await as(token).call("why", { runId: closingRun }))).not.toContain("hidden sum");
  expect((await as(token).call("listLinks", { runId: closingRun })).items).toEqual([]);
  expect((await as(await tokenFor({ role: "viewer", tags: ["none"] })).call("listRuns", {})).items).toEqual([]);
});

it("sends only the events of a caller's own DAGs", async () => {
  const { call, stream } = as(await tokenFor({ role: "operator", tags: ["daily"] }));
  const seen = new Set<string>();
  for await (const event of stream("events", {})) {
    if (event.type === "ready") {
      await server.reaches(await server.trigger("payroll_hidden"), "sign", "waiting");
      await call("triggerRun", { dagId: "sales" });
    }
    if ("dagId" in event) seen.add(event.dagId);
    if (event.type === "run" && event.state === "success") break;
  }
  expect([...seen]).toEqual(["sales"]);
});

it("lets only its approvers answer or mark an approval, and shows who did", async () => {
  const place = { runId: ids.payroll.runId!, taskId: "sign" };
  const refusal = { status: 403, message: expect.stringContaining("Only cfo or group:finance may answer") };
  await expect(server.call("approveTask", place)).rejects.toMatchObject(refusal);
  await expect(server.call("markTask", { ...place, state: "success" })).rejects.toMatchObject(refusal);
  await as(await tokenFor({ role: "operator" }, "cfo")).call("approveTask", place);
  expect((await server.call("listAnswers", place)).items).toMatchObject([
    { taskId: "sign", by: "cfo", approved: true },
  ]);
  await server.ended(place.runId);
  await server.call("clearTask", place);
  expect((await server.call("listAnswers", place)).items).toEqual([]);

  const by = expect.stringContaining(" (command line, bypassing the approvers)");
  const audited = async () => (await server.call("listAudit", {})).items[0];
  const detail = { bypassedApprovers: ["cfo", "group:finance"] };
  await server.reaches(place.runId, "sign", "waiting");
  await project.json("tasks", "approve", place.runId, "sign");
  expect((await server.call("listAnswers", place)).items).toMatchObject([{ by }]);
  expect(await audited()).toMatchObject({ action: "approveTask", detail });
  await project.json("tasks", "mark", place.runId, "sign", "failed");
  expect(JSON.stringify(await server.call("why", place))).toEqual(by);
  expect(await audited()).toMatchObject({ action: "markTask", detail });
});

it("ends a token at its expiry, and refuses grants that make no sense", async () => {
  const { token, expiresAt } = await server.call("createToken", { name: "brief", role: "viewer", expiresIn: "1h" });
  expect(await as(token).call("getStatus", {})).toMatchObject({ token: { expiresAt } });
  const past = await tokenFor({ role: "viewer", expiresIn: "1ms" });
  await sleep(5);
  await expect(as(past).call("getStatus", {})).rejects.toMatchObject({ status: 401 });
  await expect(tokenFor({ role: "admin", tags: ["sales"] })).rejects.toThrow("tags cannot limit one");
  await expect(tokenFor({ role: "viewer", tags: [] })).rejects.toThrow("For all DAGs, give no tags");
  await expect(tokenFor({ role: "viewer", expiresIn: "soon" })).rejects.toThrow("A token's life must be");
});

it("slows an address that keeps sending wrong tokens, and no other", async () => {
  const from = (address: string, token: string) =>
    server.request("/api/v1/status", { headers: { authorization: `Bearer ${token}`, "x-forwarded-for": address } });
  const stored = await tokenFor({ role: "viewer" });
  for (let guess = 0; guess < 10; guess++)
    expect((await from(`192.0.2.1:${4000 + guess}`, `wrong${guess}`)).status).toBe(401);
  const answers = await Promise.all([
    from("192.0.2.1", "wrong10"),
    from("192.0.2.1", server.token),
    from("192.0.2.1", stored),
    from("192.0.2.2", server.token),
  ]);
  expect(answers.map(({ status }) => status)).toEqual([429, 429, 200, 200]);
  expect(answers[0].headers.get("retry-after")).toBe("1");
});

it("shows no password of an asset's URI, and takes each spelling for the same asset", async () => {
  const uri = "s3://anyone:hush@open/sales";
  expect((await server.call("listAssetEvents", { uri })).items.at(-1)).toMatchObject({ taskId: "count", metadata: 3 });
  const shown = [
    await server.call("updateAsset", { uri, logicalDate: "2019-01-01" }),
    await server.call("getLineage", { uri }),
    await tryAll(server.token, ids.sales, ({ method }) => method === "get"),
    await server.call("getDag", { dagId: "audit_hidden" }),
  ];
  expect(shown[1]).toMatchObject({
    nodes: expect.arrayContaining([expect.objectContaining({ name: "audit_hidden" })]),
  });
  expect(JSON.stringify(shown)).not.toContain("hush");
});

it("lets an asset be updated only by an operator of every DAG that it can start", async () => {
  const sales = as(await tokenFor({ role: "operator", tags: ["sales"] }));
  const finance = as(await tokenFor({ role: "operator", tags: ["finance"] }, "loader"));
  const update = {
    uri: "s3://open/sales",
    logicalDate: "2021-03-02",
    intervalStart: "2021-03-01",
    metadata: { rows: 2 },
  };
  await expect(sales.call("updateAsset", update)).rejects.toMatchObject({ status: 403 });
  await expect(sales.call("updateAsset", { uri: "s3://hidden/pay" })).rejects.toMatchObject({ status: 404 });
  expect((await sales.call("updateAsset", { uri: "s3://open/rates" })).event).toMatchObject({
    dagId: null,
    started: [],
  });
  await expect(finance.call("updateAsset", { uri: update.uri })).rejects.toThrow("Give the date");
  await expect(finance.call("updateAsset", { ...update, intervalStart: "2022-01-01" })).rejects.toThrow(
    "cannot start after",
  );
  await expect(finance.call("updateAsset", { ...update, metadata: "x".repeat(20_000) })).rejects.toThrow("16,000");

  const keyed = { ...update, idempotencyKey: "load-1" };
  const { event } = await finance.call("updateAsset", keyed);
  expect(await finance.call("updateAsset", keyed)).toEqual({ event, created: false });
  expect((await server.call("listAudit", {})).items[0]).toMatchObject({
    token: "loader",
    action: "updateAsset",
    detail: { uri: update.uri },
  });
  const waits = async () =>
    (await finance.call("listAssetWaits", { dagId: "audit_hidden" })).items.find(
      (wait) => wait.logicalDate === logicalDate,
    );
  const logicalDate = "2021-03-01T23:00:00.000Z";
  expect(await waits()).toMatchObject({ logicalDate, missing: ["s3://hidden/pay"] });
  await finance.call("updateAsset", { uri: "s3://hidden/pay", logicalDate });
  expect(await waits()).toMatchObject({ text: "Has its updates, and the DAG is paused." });

  await finance.call("unpauseDag", { dagId: "audit_hidden" });
  const run = await vi.waitUntil(
    async () => (await server.runsOf("audit_hidden")).find((each) => each.logicalDate === logicalDate && each.endedAt),
    PATIENT,
  );
  expect(run).toMatchObject({
    dataInterval: { start: "2021-02-28T23:00:00.000Z" },
    result: [
      ["s3://open/sales", "outside", { rows: 2 }],
      ["s3://hidden/pay", "outside", null],
    ],
  });
  expect((await finance.call("listTriggers", { runId: run.runId })).items[0]).toMatchObject({ eventId: event.eventId });
  const started = async (caller: typeof sales) =>
    (await caller.call("listAssetEvents", { uri: update.uri })).items[0]!.started;
  expect([await started(finance), await started(sales)]).toMatchObject([[{ runId: run.runId }], []]);
});

it("shows a caller with a tag the runs from before a rename, of its own DAGs only", async () => {
  const source = readFileSync(new URL("fixtures/teams.ts", import.meta.url), "utf8");
  project.write({ "dags/teams.ts": source.replaceAll(/id: "(sales|payroll_hidden)"/g, 'id: "$1_2", formerly: "$1"') });
  await project.json("deploy");
  const sales = as(await tokenFor({ role: "viewer", tags: ["sales"] }));
  const { items } = await sales.call("listRuns", { dagId: "sales_2" });
  expect(items.map(({ runId }) => runId)).toContain(ids.sales.runId);
  expect(await sales.call("getRun", { runId: ids.sales.runId! })).toMatchObject({ dagId: "sales" });
  await expect(sales.call("getRun", { runId: ids.payroll.runId! })).rejects.toThrow("may see");
});
