import { readFileSync, statSync } from "node:fs";
import path from "node:path";
import { execa } from "execa";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { serviceProject } from "../service/projects.js";
import { commandFile } from "../support/installation.js";
import { startHttp } from "../support/loopback.js";
import { createProject, type Project, temporaryFolder } from "../support/project.js";
import { type Serve, startServe, WITH_TOKEN } from "../support/serve.js";
import { describeWith, startPostgres } from "../support/servers.js";

let checkout: Project;
let host: Project;
let server: Serve;
let runId: string;
beforeAll(async () => {
  checkout = serviceProject("teams", { config: 'newDags: "paused"' });
  host = createProject({}, WITH_TOKEN);
  server = await startServe(host);
});

const config = (slots: number) => ({
  "taskflow.config.ts": `export default { newDags: "paused", pools: { narrow: { slots: ${slots} } } }`,
});
const remote = (...args: string[]) => checkout.taskflow(...args, "--server", server.url);
const remoteJson = (...args: string[]) => checkout.json(...args, "--server", server.url);
const slots = async () => (await server.call("getPool", { name: "narrow" })).slots;

it("deploys to a server that has no sources, and runs, repairs and backfills there", async () => {
  const { build, dags } = await remoteJson("deploy");
  expect([dags, (await server.call("getStatus", {})).build, await slots()]).toEqual([4, build, 1]);
  const run = await remoteJson("run", "sales", "--logical-date", "2020-03-01");
  expect(run).toMatchObject({ state: "success", result: 3, logicalDate: "2020-03-01T00:00:00.000Z" });
  runId = run.runId;
  expect((await remote("tasks", "mark", runId, "count", "failed")).stdout).toContain(
    "Marked 1 instance of count as failed",
  );
  await server.ended(runId);
  expect((await remote("resume", runId)).stdout).toContain(`Run ${runId}: success`);
  const { backfill } = await remoteJson("backfill", "sales", "--from", "2020-01-02", "--to", "2020-01-03");
  expect(backfill).toMatchObject({ done: true, counts: { success: 2 } });
});

it("prints through a server what it prints beside the store", async () => {
  await server.call("setVariable", { key: "région/x", value: "eu" });
  await server.call("setConnection", { id: "db", url: "postgres://etl:hunter22@db/sales" });
  const lines = [
    "dags list",
    "dags next sales --after 2026-01-01",
    "runs list sales --limit 2 --from 2020-01-01T06:00Z",
    `runs show ${runId}`,
    `runs resume ${runId} --dry-run`,
    `tasks clear ${runId} count --dry-run --json`,
    `resume ${runId} --dry-run`,
    `tasks clear ${runId} cuont`,
    `logs ${runId} --follow`,
    `why ${runId}`,
    `xcom get ${runId} count --reveal`,
    "pools list",
    "variables get région/x",
    "connections list",
    "deploy --list",
  ];
  const shown = ({ stdout, stderr, exitCode }: Awaited<ReturnType<typeof remote>>) => ({ stdout, stderr, exitCode });
  for (const args of lines.map((line) => line.split(" "))) {
    const [there, here] = await Promise.all([remote(...args), host.taskflow(...args)]);
    expect(shown(there), args.join(" ")).toEqual(shown(here));
    expect(here.stdout || here.stderr).not.toMatch(/^$|\n\s+at /);
  }
});

it("stores no name that the API could not reach, and no text that PostgreSQL refuses", async () => {
  const [pool, variable] = await Promise.all([
    host.taskflow("pools", "set", "..", "1"),
    host.taskflow("variables", "set", ".", "1"),
  ]);
  expect([pool.exitCode, variable.exitCode]).toEqual([2, 2]);
  await expect(server.call("importVariables", { variables: { "..": "1" } })).rejects.toThrow("cannot name");
  await expect(server.call("setPool", { name: "narrow", description: "a\0" })).rejects.toThrow("NUL");
});

it("follows a log past a moment in which the server is away", async () => {
  const answers = [{ items: [] }, undefined, { live: false }, { items: [] }];
  const proxy = await startHttp((_, response) => answers.shift() ?? response.writeHead(502).end());
  const followed = await checkout.taskflow("logs", runId, "--follow", "--server", proxy.url);
  expect([followed.exitCode, answers]).toEqual([0, []]);
});

it("gives no secret through a server, and says so", async () => {
  await remote("variables", "set", "api_token", "hunter22");
  const [got, exported] = await Promise.all([remote("variables", "get", "api_token"), remote("variables", "export")]);
  expect([got.exitCode, got.stdout, exported.exitCode, JSON.parse(exported.stdout)]).toEqual([
    1,
    "",
    1,
    { "région/x": "eu" },
  ]);
  expect(exported.stderr).toContain("left out: api_token");
});

it("records who made each change, on the command line too", async () => {
  await host.taskflow("pools", "set", "spare", "2");
  const local = await host.json("run", "sales");
  const entries = (await server.call("listAudit", {})).items.map(
    ({ token, action }) => `${token.replace(/^.* \(/, "(")} ${action}`,
  );
  expect(entries.slice(0, 3)).toEqual([
    "(command line) triggerRun",
    "(command line) setPool",
    "TASKFLOW_TOKEN setVariable",
  ]);
  expect(entries.at(-1)).toBe("TASKFLOW_TOKEN deployBuild");
  expect((await server.call("listAudit", { search: local.runId })).items).toHaveLength(1);
});

it("sends commands to the server after a login, with that token's role, until a logout", async () => {
  const env = { XDG_CONFIG_HOME: temporaryFolder(), TASKFLOW_TOKEN: "" };
  const taskflow = (line: string, input = "") =>
    execa(process.execPath, [commandFile, ...line.split(" ")], { cwd: checkout.root, env, input, reject: false });
  const { token } = await remoteJson(
    "tokens",
    "create",
    "ana",
    "--role",
    "operator",
    "--tag",
    "daily",
    "--expires",
    "1d",
  );
  expect((await taskflow(`login ${server.url}`, "wrong\n")).stderr).toContain("refuses the token");
  expect((await taskflow(`login ${server.url}/`, `\uFEFF${token}\r\n`)).stdout).toContain(
    "as ana (operator for daily), until",
  );
  const file = path.join(env.XDG_CONFIG_HOME, "taskflow/logins.json");
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(JSON.parse((await taskflow("dags list --json")).stdout)).toMatchObject([{ dagId: "sales" }]);
  expect(await taskflow("pools set narrow 0")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("needs the role admin"),
  });
  expect((await taskflow("runs list --local --json")).stdout).toBe("[]");
  await taskflow("logout");
  expect(readFileSync(file, "utf8")).not.toContain(token);
  expect((await taskflow(`runs list --server ${server.url}`)).stderr).toContain("You are not signed in");
});

it("says that no DAG has a token's tag, and that a refused token came from the environment", async () => {
  const made = await remote("tokens", "create", "typo", "--read-only", "--tag", "daily", "--tag", "dialy");
  expect(made.stderr.match(/has the tag "\w+"/g)).toEqual(['has the tag "dialy"']);
  const env = { TASKFLOW_TOKEN: "revoked" };
  const refused = await execa(process.execPath, [commandFile, "runs", "list", "--server", server.url], {
    env,
    reject: false,
  });
  expect(refused.stderr).toContain("refuses the token in TASKFLOW_TOKEN");
});

it("leaves a served store's pools to deploys, and rolls one back, also across a restart", async () => {
  const first = (await server.call("getStatus", {})).build;
  checkout.write(config(0));
  const manifest = (await checkout.json("build")).manifest;
  expect(await host.json("run", "sales", "--manifest", manifest)).toMatchObject({ state: "success" });
  expect([await slots(), (await server.call("getStatus", {})).build]).toEqual([1, first]);

  await server.stop();
  server = await startServe(host, "serve", "--manifest", manifest);
  expect(await slots()).toBe(0);
  expect(await remoteJson("deploy", "--rollback")).toMatchObject({ build: first });
  await server.stop();
  expect((await remote("pools", "list")).stderr).toContain(`Cannot reach the server at ${server.url}`);
  server = await startServe(host, "serve", "--manifest", manifest);
  expect([await slots(), (await server.call("getStatus", {})).build]).toEqual([1, first]);
  await expect(server.call("rollBack", {})).rejects.toThrow("no earlier deploy");

  const text = readFileSync(manifest, "utf8");
  const files = Object.fromEntries((JSON.parse(text).files as string[]).map((name) => [name, ""]));
  await expect(server.call("deployBuild", { manifest: text, files: {} })).rejects.toThrow("is missing");
  await expect(server.call("deployBuild", { manifest: text, files })).rejects.toThrow("does not match");
  await expect(server.call("deployBuild", { manifest: text.replace('"bundle/', '"../'), files })).rejects.toThrow(
    "not a path inside",
  );
});

describeWith("postgres", "a PostgreSQL store", () => {
  it("keeps what was deployed while no server runs, and records an answer", async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    const url = await postgres.createDatabase();
    const shared = serviceProject("teams", { env: { TASKFLOW_DATABASE_URL: url } });
    shared.write(config(8));
    const { build } = await shared.json("deploy");
    shared.write(config(0));
    expect(await shared.json("run", "sales")).toMatchObject({ state: "success" });
    const { rerun } = await shared.json("rerun", "sales", "--from", "2020-01-01", "--to", "2100-01-01");
    expect(rerun).toMatchObject({ done: true, counts: { success: 1 }, stale: 0 });
    expect(await shared.json("pools", "list")).toContainEqual(expect.objectContaining({ name: "narrow", slots: 8 }));
    const queued = await shared.json("dags", "trigger", "payroll_hidden");
    expect(queued.build).toBe(build);

    const served = await startServe(createProject({}, { ...WITH_TOKEN, TASKFLOW_DATABASE_URL: url }));
    await served.reaches(queued.runId, "sign", "waiting");
    await shared.taskflow("tasks", "approve", queued.runId, "sign");
    expect((await served.call("listAnswers", { runId: queued.runId })).items).toMatchObject([{ approved: true }]);
    await served.stop();
  });
});
