import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import path from "node:path";
import { beforeAll, expect, it } from "vitest";
import type { Project } from "../support/project.js";
import { type Serve, startServe } from "../support/serve.js";
import { serviceProject } from "./projects.js";

let project: Project;
let server: Serve;
let runId: string;
beforeAll(async () => {
  const NODE_OPTIONS = `--import=${new URL("fixtures/telemetry.mjs", import.meta.url).href}`;
  project = serviceProject("basics", { env: { NODE_OPTIONS } });
  server = await startServe(project);
  runId = await server.trigger("flaky");
  await server.ended(runId);
  await server.ended(await server.trigger("greet", { user: "kk", times: 5 }));
});

const jsonLines = (text: string) =>
  text.split("\n").flatMap((line) => (line.startsWith("{") ? [JSON.parse(line)] : []));

it("counts each run and attempt once, in Prometheus's format", async () => {
  await server.call("setPool", { name: 'odd "name"\\', slots: 7 });
  const lines = (await (await server.request("/metrics")).text()).trimEnd().split("\n");
  expect(lines.filter((line) => /^taskflow_(runs|attempts)_total.* [1-9]/.test(line)).sort()).toEqual([
    'taskflow_attempts_total{dag="flaky",state="failed"} 1',
    'taskflow_attempts_total{dag="flaky",state="up_for_retry"} 1',
    'taskflow_attempts_total{dag="greet",state="success"} 7',
    'taskflow_runs_total{dag="flaky",state="failed"} 1',
    'taskflow_runs_total{dag="greet",state="success"} 1',
  ]);
  expect(lines).toContain('taskflow_runs_total{dag="greet",state="failed"} 0');
  expect(lines).toContain('taskflow_attempt_duration_seconds_bucket{dag="greet",le="+Inf"} 7');
  expect(lines).toContain('taskflow_pool_slots{pool="odd \\"name\\"\\\\"} 7');
  expect(lines.filter((line) => !/^(# (HELP|TYPE) \w+ .+|\w+(\{.+\})? [\d.e-]+)$/.test(line))).toEqual([]);
});

it.skipIf(spawnSync("promtool", ["--version"]).error)("has metrics and alert rules that promtool accepts", async () => {
  const promtool = (args: string[], input = "") => spawnSync("promtool", args, { input, encoding: "utf8" });
  const metrics = await (await server.request("/metrics")).text();
  expect(promtool(["check", "metrics"], metrics)).toMatchObject({ status: 0, stderr: "" });
  const cases = path.join(import.meta.dirname, "fixtures/alert-rules.test.yaml");
  expect(promtool(["test", "rules", cases])).toMatchObject({ status: 0, stderr: "" });
  const rules = readFileSync(path.join(import.meta.dirname, "../../deploy/alert-rules.yaml"), "utf8");
  for (const [name] of rules.matchAll(/taskflow_\w+/g)) expect(metrics).toContain(`# TYPE ${name} `);
});

it("logs runs, failures and changes as JSON", async () => {
  await expect
    .poll(() => jsonLines(server.output.stderr).filter((line) => line.runId === runId))
    .toMatchObject([
      { msg: "run started", level: "info", dagId: "flaky" },
      { msg: "attempt failed", level: "warn", taskId: "load", attempt: 1 },
      { msg: "attempt failed", error: "the source is down", attempt: 2 },
      { msg: "run ended", state: "failed" },
    ]);
  const request = { msg: "request", path: "/api/v1/dags/flaky/runs", status: 201, token: "TASKFLOW_TOKEN" };
  expect(jsonLines(server.output.stderr)).toContainEqual(expect.objectContaining(request));
});

it("gives the user's OpenTelemetry SDK a span per run, with one below it per attempt", () => {
  const all = jsonLines(readFileSync(path.join(project.root, "spans.jsonl"), "utf8"));
  const spans = all.filter(({ attributes }) => attributes["taskflow.run_id"] === runId);
  const parent = spans.at(-1).id;
  expect(spans).toMatchObject([
    { name: "task load", parent, attributes: { "taskflow.attempt": 1 }, status: { code: 2 } },
    { name: "task load", parent, attributes: { "taskflow.attempt": 2 }, status: { message: "the source is down" } },
    { name: "run flaky", attributes: { "taskflow.state": "failed" } },
  ]);
  const own = all.filter(({ name }) => name === "query");
  expect(own.slice(0, 2).map((span) => span.parent)).toEqual([spans[0].id, spans[1].id]);
});

it("gives the same spans under taskflow run", async () => {
  const run = await project.json("run", "flaky");
  const all = jsonLines(readFileSync(path.join(project.root, "spans.jsonl"), "utf8"));
  const names = all.filter(({ attributes }) => attributes["taskflow.run_id"] === run.runId).map(({ name }) => name);
  expect(names).toEqual(["task load", "task load", "run flaky"]);
});
