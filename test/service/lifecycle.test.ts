import { cpSync, existsSync } from "node:fs";
import path from "node:path";
import { describe, expect, it } from "vitest";
import { createProject } from "../support/project.js";
import { type Serve, startServe, WITH_TOKEN } from "../support/serve.js";
import { tracedProject } from "../support/traced.js";
import { serviceProject } from "./projects.js";

/** A DAG that waits for an approval if asked to, and then gives its version. */
const versioned = (version: string) => ({
  "dags/versioned.ts": `
    import { approval, chain, dag, type Flow, task } from "taskflow-ts";
    @dag({ id: "versioned" })
    export class Versioned {
      @task() version(): number { return ${version}; }
      flow(this: Flow<Versioned>) {
        const version = this.version();
        chain(approval("go", { prompt: "Go?" }), version);
        return version;
      }
    }`,
});

async function finish(server: Serve, runId: string) {
  await server.reaches(runId, "go", "waiting");
  await server.call("approveTask", { runId, taskId: "go" });
  return (await server.ended(runId)).result;
}

const versionOf = async (server: Serve) => finish(server, await server.trigger("versioned"));
const statusOf = (server: Serve) => server.call("getStatus", {});

describe("taskflow serve", () => {
  it("takes a new build without a restart, while a running run keeps its own", async () => {
    const project = createProject(versioned("1"), WITH_TOKEN);
    const server = await startServe(project);
    const early = await server.trigger("versioned");
    const events = server.stream("events", {});
    await events.next();

    project.write(versioned("2"));
    await project.taskflow("build");
    for await (const event of events) if (event.type === "build") break;
    expect([await versionOf(server), await finish(server, early)]).toEqual([2, 1]);

    await server.stop();
    project.write(versioned('"broken"'));
    const restarted = await startServe(project);
    expect(await versionOf(restarted)).toBe(2);
    expect(restarted.output.stderr).toContain("the last good build is served");
  });

  it("does not take an edit that was only drawn, compared or built in part", async () => {
    const project = createProject(versioned("1"), WITH_TOKEN);
    const server = await startServe(project);
    project.write(versioned("2"));
    await project.taskflow("diff", ".taskflow/build");
    await project.taskflow("build", "dags/versioned.ts");
    await project.taskflow("graph", "versioned");
    expect(await versionOf(server)).toBe(1);

    await project.taskflow("build");
    await expect.poll(() => server.output.stderr).toContain("build deployed");
    expect(await versionOf(server)).toBe(2);
  });

  it("serves a copied build with no sources, and outlives a damaged one", async () => {
    const source = createProject(versioned("1"));
    const host = createProject({}, WITH_TOKEN);
    const release = async () => {
      await source.taskflow("build", "--out", "out");
      cpSync(path.join(source.root, "out"), path.join(host.root, "release"), { recursive: true });
    };
    await release();
    const server = await startServe(host, "serve", "--manifest", "release/manifest.json");
    const { build } = await statusOf(server);

    host.write({ "release/manifest.json": "{" });
    await expect.poll(() => server.output.stderr).toContain("build refused");
    expect(await versionOf(server)).toBe(1);
    source.write(versioned("2"));
    await release();
    await expect.poll(async () => (await statusOf(server)).build).not.toBe(build);
    expect(await versionOf(server)).toBe(2);
  });

  it("drains on SIGTERM, and the next start goes on from there", async () => {
    const project = serviceProject("basics");
    const server = await startServe(project);
    const runId = await server.trigger("held");
    await server.reaches(runId, "hold", "running");
    const events = server.stream("events", { runId });
    await events.next();

    server.child.kill("SIGTERM");
    await expect.poll(async () => (await fetch(`${server.url}/healthz`)).status).toBe(503);
    await expect(server.trigger("rich")).rejects.toMatchObject({ status: 503 });
    project.write({ [`open-${runId}`]: "" });
    const heard = [];
    for await (const event of events) heard.push(event);
    expect(heard).toContainEqual(expect.objectContaining({ taskId: "hold", state: "success" }));
    expect((await server.child).exitCode).toBe(0);
    const { tasks } = await project.json("runs", "show", runId);
    expect(tasks.map(({ attempts }: { attempts: number }) => attempts)).toEqual([1, 0, 0, 0]);

    const run = await (await startServe(project)).ended(runId);
    expect([run.state, run.tasks!.map(({ attempts }) => attempts)]).toEqual(["success", [1, 1, 1, 0]]);
  });

  it("gives its port and its idle runs to a new server while it drains, and misses no tick", async () => {
    const dags = `
      @dag({ id: "long" }) export class Long { @task() work() { return hold("go"); } flow(this: Flow<Long>) { this.work(); } }
      @dag({ id: "tick", schedule: { every: "250ms" } }) export class Tick { @task() work() {} flow(this: Flow<Tick>) { this.work(); } }`;
    const project = tracedProject(dags, { env: WITH_TOKEN });
    const old = await startServe(project);
    const runId = await old.trigger("long");
    const { pid } = await project.reached("start", "work");
    // As systemd does by default.
    for (const each of [pid, old.child.pid!]) process.kill(each, "SIGTERM");
    await expect.poll(async () => (await old.runsOf("tick")).at(-1)?.state).toBe("queued");
    const waiting = (await old.runsOf("tick")).at(-1)!;

    void project.start("serve", "--port", new URL(old.url).port);
    await expect.poll(async () => (await fetch(`${old.url}/healthz`)).status).toBe(200);
    expect((await old.ended(waiting.runId)).state).toBe("success");
    project.open("go");
    expect([(await old.child).exitCode, (await old.ended(runId)).state]).toEqual([0, "success"]);
    const dates = (await old.runsOf("tick")).map(({ logicalDate }) => Date.parse(logicalDate)).sort((a, b) => a - b);
    expect(dates).toEqual(dates.map((_, at) => dates[0]! + 250 * at));
  });

  it("lets a script finish when every process gets SIGTERM, and spends no retry on one that dies of it", async () => {
    const dags = `
      import { bash } from "taskflow-ts/operators";
      @dag({ id: "scripts" }) export class Scripts {
        @task() plain() { trace("ran"); return bash\`set -e; sh -c 'touch plain; until [ -e go ]; do sleep 0.02; done'; echo done\`; }
        @task({ retries: 1, retryDelay: "1h" }) signals() { trace("ran"); return bash\`sleep 600 & [ -e go ] || { touch signals; wait; }; kill $!\`; }
        flow(this: Flow<Scripts>) { this.signals(); return this.plain(); }
      }`;
    const project = tracedProject(dags, { env: { ...WITH_TOKEN, TASKFLOW_BASH_SIGTERM: "ignore" } });
    const server = await startServe(project);
    const runId = await server.trigger("scripts");
    await expect.poll(() => ["plain", "signals"].every((name) => existsSync(`${project.root}/${name}`))).toBe(true);
    server.child.kill("SIGTERM");
    await expect.poll(() => server.output.stdout).toContain("Stopping");
    for (const { pid } of project.steps("ran")) process.kill(-pid, "SIGTERM");
    project.write({ go: "" });
    await server.child;
    expect(await project.json("resume", runId)).toMatchObject({ state: "success", result: "done" });
    expect(project.steps("ran")).toHaveLength(3);
  });

  it("stops at once on a second signal", async () => {
    const project = serviceProject("basics");
    const server = await startServe(project);
    const runId = await server.trigger("held");
    await expect
      .poll(async () => (await server.call("getLog", { runId, taskId: "hold", map: "0" })).text)
      .toContain("before");
    server.child.kill("SIGINT");
    await expect.poll(() => server.output.stdout).toContain("Stopping");
    await server.stop("SIGINT");
    expect((await project.json("runs", "show", runId)).tasks[0]).toMatchObject({ state: "failed" });
  });

  it("says why it cannot start", async () => {
    const project = createProject(versioned('"broken"'), WITH_TOKEN);
    const unbuilt = await project.taskflow("serve", "--port", "0");
    expect([unbuilt.exitCode, unbuilt.stderr]).toEqual([1, expect.stringContaining("dags/versioned.ts")]);

    project.write(versioned("1"));
    const { url } = await startServe(project);
    const second = await project.taskflow("serve", "--port", new URL(url).port);
    expect([second.exitCode, second.stderr]).toEqual([1, expect.stringContaining("The port is in use")]);
  });
});

describe("taskflow dev", () => {
  it("builds at each edit, and keeps the last good build while showing the errors", async () => {
    const project = createProject(versioned('"broken"'), WITH_TOKEN);
    const server = await startServe(project, "dev");
    const errors = async () => (await statusOf(server)).buildErrors;
    expect(await statusOf(server)).toMatchObject({ mode: "dev", build: null });

    for (const version of [1, 2]) {
      await expect.poll(errors).toContain("dags/versioned.ts");
      if (version > 1) expect(await versionOf(server)).toBe(version - 1);
      project.write(versioned(String(version)));
      await expect.poll(errors).toBeNull();
      expect(await versionOf(server)).toBe(version);
      project.write(versioned('"broken"'));
    }
    expect((await server.stop("SIGINT")).exitCode).toBe(0);
  });
});
