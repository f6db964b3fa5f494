import { statSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openDatabase } from "@taskflow/runtime/store/open";
import { parseMapKey } from "@taskflow/runtime/graph/map-key";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { LAST_WORDS } from "../support/last-words.js";
import { isRunning } from "../support/running.js";
import { startServe, WITH_TOKEN } from "../support/serve.js";
import { statesOf } from "../support/states.js";
import { tracedProject } from "../support/traced.js";

const BUSY = `
@dag({ id: "busy", defaults: { onSuccess: heard, onFailure: heard }, onSuccess: heard })
export class Busy {
  @task() list() { trace("ran"); return range(60); }
  @task({ pool: "two" }) quick(n: number) { trace("ran"); return n * 2; }
  @task({ pool: "two", retries: 50, retryDelay: 0 })
  async slow(n: number) { trace("ran"); await new Promise((done) => setTimeout(done, 3)); return n + 1; }
  @task() step(total: number) { trace("ran"); return total + 1; }
  @task() sum(a: number[], b: number[]) { trace("ran"); return [...a, ...b].reduce((x, y) => x + y); }
  flow(this: Flow<Busy>) {
    const items = this.list();
    let total = this.sum(this.quick.expand(items), this.slow.expand(range(12)));
    for (const _ of range(12)) total = this.step(total);
    return total;
  }
}`;

it("loses nothing when the scheduler is killed at 30 seeded points", { timeout: 600_000 }, async () => {
  const project = tracedProject(BUSY, { config: "{ pools: { two: { slots: 2 } } }" });
  await project.taskflow("pools", "list");
  await project.taskflow("build");
  const db = await openDatabase(path.join(project.root, ".taskflow/taskflow.db"));
  const traced = () => statSync(project.traceFile, { throwIfNoEntry: false })?.size ?? 0;
  const unfinished = async () =>
    (await db.get<{ run_id: string }>("SELECT run_id FROM runs WHERE state <> 'success' OR owner IS NOT NULL"))?.run_id;
  /** By run and instance: how many steps had been traced when its success was first seen in the store. */
  const recorded = new Map<string, number>();

  // A point is a number of bytes of trace, which the run's tasks and callbacks write as they go.
  const points = fc.sample(fc.noBias(fc.integer({ min: 1, max: 6000 })), { seed: 2027, numRuns: 1000 });
  for (let kills = 0; kills < 30;) {
    const runId = await unfinished();
    const child = project.start(...(runId ? ["resume", runId] : ["run", "busy"]));
    for (const point = traced() + points.pop()!; traced() < point && child.exitCode === null;) await sleep(1);
    child.kill("SIGKILL");
    if ((await child).signal === "SIGKILL") kills++;
    const seen = project.steps().length;
    for (const row of await db.all<Record<string, string>>("SELECT * FROM instances WHERE state = 'success'")) {
      const key = `${row.run_id} ${[row.task_id, ...parseMapKey(row.map_key!)].join("/")}`;
      if (!recorded.has(key)) recorded.set(key, seen);
    }
  }
  for (let runId = await unfinished(); runId; runId = await unfinished()) await project.taskflow("resume", runId);

  const steps = project.steps();
  const reruns = steps.filter(
    (step, at) => step.what === "ran" && at >= (recorded.get(`${step.runId} ${step.name}`) ?? Infinity),
  );
  expect(reruns).toEqual([]);
  const attempts = steps
    .filter(({ what }) => what === "ran")
    .map(({ runId, name, attempt }) => `${runId} ${name} ${attempt}`);
  expect(new Set(attempts).size).toBe(attempts.length);

  for (const { runId } of await project.json("runs", "list")) {
    const run = await project.json("runs", "show", runId);
    expect(run).toMatchObject({ state: "success", result: 59 * 60 + 78 + 12 });
    // A callback may come twice, but only under one id.
    const events = new Map(
      project
        .steps("onSuccess")
        .filter((step) => step.runId === runId)
        .map((step) => [step.eventId, step.name]),
    );
    expect([...events.values()].sort()).toEqual(["", ...Object.keys(statesOf(run))].sort());
  }
  const failures = await db.get("SELECT count(*) AS count FROM attempts WHERE state = 'failed' AND task_id <> 'slow'");
  expect({ count: new Set(project.steps("onFailure").map(({ eventId }) => eventId)).size }).toEqual(failures);
  expect(await db.all("SELECT * FROM claims")).toEqual([]);
  await expect.poll(() => [...new Set(project.steps("ran").map(({ pid }) => pid))].filter(isRunning)).toEqual([]);
  await db.close();
});

const INTERRUPTED = `
@dag({ id: "once", defaults: { onFailure: heard, onRetry: heard } })
export class Once {
  @task() first() { trace("ran"); return 20; }
  @task() async fragile(n: number) { await hold("go"); return n + 1; }
  @task({ retries: 1, retryDelay: "1h" }) async sturdy(n: number) { await hold("go"); return n + 2; }
  flow(this: Flow<Once>) { const n = this.first(); return [this.fragile(n), this.sturdy(n)]; }
}

@dag({ id: "later" })
export class Later {
  @task({ retries: 1, retryDelay: "3s" }) flaky() { trace("ran"); if (context().attempt === 1) throw new Error("not yet"); return 1; }
  @task() sensor() { trace("checked"); return isOpen("file") ? 2 : notYet({ every: 200, timeout: "10m" }); }
  flow(this: Flow<Later>) { return [this.flaky(), this.sensor()]; }
}`;

describeOnBothDatabases("a scheduler that is killed", (newStore) => {
  it("fails an attempt with no retries once, and restarts one that has some without spending any", async () => {
    const project = tracedProject(INTERRUPTED, { env: await newStore() });
    const child = project.start("run", "once");
    const started = [await project.reached("start", "fragile"), await project.reached("start", "sturdy")];
    child.kill("SIGKILL");
    await expect.poll(() => started.filter(({ pid }) => isRunning(pid))).toEqual([]);

    project.open("go");
    const run = await project.json("resume", started[0]!.runId);
    expect(run.result).toEqual([21, 22]);
    expect(statesOf(run)).toEqual({ first: "success 1", fragile: "success 2", sturdy: "success 2" });
    expect(project.steps("onFailure")).toMatchObject([
      { name: "fragile", attempt: 1, error: expect.stringContaining("interrupted") },
    ]);
    expect(project.names("onRetry")).toEqual(["sturdy"]);
  });

  it("has its run adopted by a server, with its retry and its sensor", async () => {
    const project = tracedProject(INTERRUPTED.replace("@task() sensor", "@task({ retries: 1 }) sensor"), {
      env: await newStore(),
    });
    const child = project.start("run", "later");
    const { runId } = await project.reached("checked", "sensor", 2);
    await project.reached("ran", "flaky");
    child.kill("SIGKILL");
    await child;

    project.open("file");
    void project.start("serve", "--port", "0");
    await expect
      .poll(async () => await project.json("runs", "show", runId))
      .toMatchObject({ state: "success", result: [1, 2] });
    expect(project.steps("ran").map(({ attempt }) => attempt)).toEqual([1, 2]);
  });

  it("keeps the log of each result that only its journal had, or says that output may be missing", async () => {
    const project = tracedProject(LAST_WORDS, { env: { ...(await newStore()), TASKFLOW_VAR_TOKEN: "hunter22" } });
    await project.start("run", "lastWords");
    const { runId } = await project.reached("ran", "short");
    const expectLogs = async () => {
      expect((await project.taskflow("logs", runId, "short")).stdout).toBe("before\nПривет ***");
      expect((await project.taskflow("logs", runId, "long")).stdout).toContain("output may be missing");
    };
    await project.json("store", "backup", "saved");
    expect(statesOf(await project.json("resume", runId))).toEqual({ short: "success 1", long: "success 1" });
    await expectLogs();

    Object.assign(project.environment, { TASKFLOW_HOME: "restored", TASKFLOW_DATABASE_URL: "" });
    await project.json("store", "restore", "saved");
    await expectLogs();
  });

  it("leaks no slot to the next command", async () => {
    const source = INTERRUPTED.replace("@task() async fragile", '@task({ pool: "one" }) async fragile');
    const project = tracedProject(source, { env: await newStore(), config: "{ pools: { one: { slots: 1 } } }" });
    const child = project.start("run", "once");
    await project.reached("start", "fragile");
    child.kill("SIGKILL");
    await child;
    project.open("go");
    expect(await project.json("run", "once")).toMatchObject({ state: "success" });
  });
});

describeOnBothDatabases("a new store", (newStore) => {
  it("is created once by processes that start together", async () => {
    const project = tracedProject("", { env: await newStore() });
    const results = await Promise.all([1, 2, 3, 4].map((n) => project.taskflow("pools", "set", `p${n}`, `${n}`)));
    expect(results.map(({ stderr, exitCode }) => exitCode && stderr)).toEqual([0, 0, 0, 0]);
    expect(await project.json("pools", "list")).toHaveLength(5);
  });
});

describe("a backup that is taken during a wide map", () => {
  const WIDE = `
    @dag({ id: "wide" }) export class Wide {
      @task() held() { return hold("go"); }
      @task() item(n: number) {
        trace("ran");
        if (!isOpen("go")) console.log(n);
        if (!isOpen("go")) for (const until = performance.now() + 0.5; performance.now() < until; );
        return n;
      }
      flow(this: Flow<Wide>) { this.held(); this.item.expand(range(6000)); }
    }`;

  it.each(["goes on", "is dead"])("fails only what was under way, if its scheduler %s", async (fate) => {
    const project = tracedProject(WIDE);
    const child = project.start("run", "wide");
    const { runId } = await project.reached("start", "held");
    await project.reached("ran", "item/200");
    if (fate === "is dead") child.kill("SIGKILL");
    await project.json("store", "backup", "saved");
    child.kill("SIGKILL");
    await child;
    const saved = await openDatabase(path.join(project.root, "saved/taskflow.db"));
    const rows = await saved.all<Record<string, string>>("SELECT * FROM instances WHERE task_id = 'item'");
    const unlogged = await saved.all(`SELECT * FROM recovered LEFT JOIN short_logs USING (task_id, map_key)
      WHERE result ->> '$.outcome.type' = 'success' AND content IS NULL`);
    await saved.close();
    expect(unlogged).toEqual([]);
    const nameOf = (row: Record<string, string>) => `item/${parseMapKey(row.map_key!)[0]}`;
    const recorded = new Set(rows.filter(({ state }) => state === "success").map(nameOf));
    const before = project.names("ran");

    project.open("go");
    Object.assign(project.environment, WITH_TOKEN, { TASKFLOW_HOME: "restored" });
    await project.json("store", "restore", "saved");
    const server = await startServe(project);
    await server.ended(runId);
    const { error } = await server.call("getInstance", { runId, taskId: "held" });
    expect(error?.name).toBe("Interrupted");
    const { items } = await server.call("listInstances", { runId, taskId: "item", state: "failed" });
    const mayFail = new Set(
      fate === "is dead"
        ? project
            .steps("ran")
            .slice(0, before.length)
            .map(({ pid }) => pid)
        : [],
    );
    expect(items.length).toBeLessThanOrEqual(mayFail.size);
    const kept = fate === "is dead" ? new Set(before) : recorded;
    expect(
      project
        .names("ran")
        .slice(before.length)
        .filter((name) => kept.has(name)),
    ).toEqual([]);
    expect(new Set(project.names("ran")).size).toBeGreaterThanOrEqual(6000 - items.length);
    await server.stop();
  });
});
