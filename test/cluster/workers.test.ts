import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Queue } from "bullmq";
import pg from "pg";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { LAST_WORDS } from "../support/last-words.js";
import { createProject } from "../support/project.js";
import { isRunning } from "../support/running.js";
import { startServe, WITH_TOKEN } from "../support/serve.js";
import { describeWith, startPostgres, startRedis } from "../support/servers.js";
import { statesOf } from "../support/states.js";
import { tracedProject } from "../support/traced.js";

const DAGS = `
@dag({ id: "spread" })
export class Spread {
  @task({ queue: "spark" }) big() { console.log("Привет from", process.cwd()); return "x".repeat(6_000_000); }
  @task({ queue: "quark" }) async size(text: string) { trace("ran"); await context().xcom.push("seen", true); return text.length; }
  @task({ queue: "spark" }) a(n: number) { return hold(60); }
  @task({ queue: "elsewhere" }) b(n: number) { return hold(60); }
  flow(this: Flow<Spread>) { this.a.expand(range(6)); this.b.expand(range(6)); return this.size(this.big()); }
}

@dag({ id: "steady", defaults: { retries: 1, retryDelay: "1h", pool: "three", onSuccess: heard } })
export class Steady {
  @task() first() { trace("ran"); return range(40); }
  @task() async held(all: number[]) { await hold("go"); return all; }
  @task() double(n: number) { trace("ran"); return n * 2; }
  @task() sum(all: number[]) { trace("ran"); return all.reduce((a, b) => a + b); }
  flow(this: Flow<Steady>) { return this.sum(this.double.expand(this.held(this.first()))); }
}

@dag({ id: "ticking", schedule: { every: "1s" } })
export class Ticking {
  @task({ retries: 1 }) tick() {}
  flow(this: Flow<Ticking>) { this.tick(); }
}`;

const CONFIG = `{
  pools: { three: { slots: 3 } },
  policies: { taskInstance(ti) { if (ti.queue === "elsewhere") ti.queue = "quark"; } },
}`;

describeWith(["postgres", "redis"], "a cluster", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  let redis: Awaited<ReturnType<typeof startRedis>>;
  beforeAll(async () => void ([postgres, redis] = await Promise.all([startPostgres(), startRedis()])));
  afterAll(() => Promise.all([postgres.close(), redis.close()]));

  async function cluster(broker: "postgres" | "redis", dags = DAGS.replace(', schedule: { every: "1s" }', "")) {
    const url = await postgres.createDatabase();
    const env = {
      TASKFLOW_DATABASE_URL: url,
      TASKFLOW_BROKER_URL: broker === "redis" ? redis.url : url,
      TASKFLOW_LEASE: "5s",
      TASKFLOW_SECRET_KEY: "one key for all machines",
    };
    const project = tracedProject(dags, { env, config: CONFIG });
    expect((await project.taskflow("build")).exitCode).toBe(0);

    /** Starts a command in an empty folder of its own, and waits for its first line that matches. */
    async function machine(ready: RegExp, ...args: string[]) {
      const { root, taskflow } = createProject({}, project.environment);
      const child = taskflow(...args);
      onTestFinished(async () => {
        child.kill("SIGKILL");
        await child;
      });
      let output = "";
      child.stdout.on("data", (chunk) => (output += chunk));
      await expect.poll(() => output).toMatch(ready);
      return { root, child, output };
    }
    async function query(text: string) {
      const client = new pg.Client(url);
      await client.connect();
      return (await client.query(text).finally(() => client.end())).rows;
    }
    /** Checks that `steady` ended with each result recorded once and no slot or job left. */
    async function expectSteady(runId: string, heldAttempts: number) {
      await expect.poll(() => project.json("runs", "show", runId)).toMatchObject({ state: "success", result: 39 * 40 });
      const { held, ...others } = statesOf(await project.json("runs", "show", runId));
      expect([held, new Set(Object.values(others))]).toEqual([`success ${heldAttempts}`, new Set(["success 1"])]);
      expect(project.steps("ran")).toHaveLength(42);
      await expect.poll(() => new Set(project.steps("onSuccess").map(({ eventId }) => eventId)).size).toBe(43);
      await expect.poll(() => query("SELECT resource FROM claims UNION ALL SELECT id FROM jobs")).toEqual([]);
    }
    const worker = (...args: string[]) => machine(/Worker .* serves/, "worker", ...args);
    const serve = () =>
      machine(/Taskflow is at/, "serve", "--port", "0", "--manifest", `${project.root}/.taskflow/build`);
    return { project, worker, serve, query, expectSteady };
  }

  it("fails only the task that had begun when its worker is killed in the middle of a job", async () => {
    const dags = `
      @dag({ id: "killer", defaults: { onFailure: heard } })
      export class Killer {
        @task({ maxActive: 1 }) item(n: number) {
          trace("ran");
          if (n === 300) for (const pid of [process.ppid, process.pid]) process.kill(pid, "SIGKILL");
        }
        flow(this: Flow<Killer>) { this.item.expand(range(800)); }
      }`;
    const { project, worker } = await cluster("postgres", dags);
    await Promise.all([worker(), worker()]);
    expect(await project.json("run", "killer")).toMatchObject({ state: "failed" });
    expect(project.names("onFailure")).toEqual(["item/300"]);
    expect(project.steps("ran")).toHaveLength(800);
  });

  it("keeps the log of each result that only a killed worker's journal had", async () => {
    const { project, worker } = await cluster("postgres", LAST_WORDS);
    await worker();
    const run = await project.json("run", "lastWords");
    expect(statesOf(run)).toEqual({ short: "success 1", long: "success 1" });
    expect((await project.taskflow("logs", run.runId, "short")).stdout).toBe("before\nПривет hunter22");
    expect((await project.taskflow("logs", run.runId, "long")).stdout).toContain("output may be missing");
  });

  it("takes from the cache what a worker on another machine has computed", async () => {
    const dags = `
      @dag({ id: "cached" })
      export class Cached {
        @task({ cache: "1h" }) async big() { await context().xcom.push("seen", 1); return String(Math.random()).padEnd(50_000); }
        @task() head(text: string) { return text.trim(); }
        flow(this: Flow<Cached>) { return this.head(this.big()); }
      }`;
    const { project, worker } = await cluster("postgres", dags);
    const { child } = await worker();
    const first = await project.json("run", "cached");
    child.kill();
    await Promise.all([child, worker()]);
    const second = await project.json("run", "cached");
    expect(second).toMatchObject({ result: first.result, tasks: [{ id: "big", cached: true }, { state: "success" }] });
  });

  it.each(["postgres", "redis"] as const)("runs tasks on the worker of their queue, over %s", async (broker) => {
    const { project, worker } = await cluster(broker);
    const child = project.start("run", "spread", "--json");
    await expect.poll(async () => (await project.json("runs", "list")).length).toBe(1);
    const [{ runId }] = await project.json("runs", "list");
    await expect.poll(() => project.why(runId, "big")).toContain('No worker serves queue "spark"');

    const { root, output } = await worker(
      "-q",
      "spark,quark",
      "--concurrency",
      "2",
      "--name",
      "w1",
      "--health-port",
      "0",
    );
    expect(JSON.parse((await child).stdout)).toMatchObject({ state: "success", result: 6_000_000 });
    expect(project.peak()).toBeLessThanOrEqual(2);
    expect(new Set(project.steps().map(({ cwd }) => cwd))).toEqual(new Set([root]));
    expect((await project.taskflow("logs", runId, "big")).stdout).toContain(`Привет from ${root}`);
    expect(await project.json("xcom", "get", runId, "size", "--key", "seen")).toBe(true);
    expect(await project.json("workers", "list")).toMatchObject([
      { name: "w1", queues: ["spark", "quark"], concurrency: 2, running: 0 },
    ]);
    expect((await fetch(/http:\S+/.exec(output)![0])).status).toBe(200);
  });

  it("drains a worker on SIGTERM, and gives its next tasks to another", async () => {
    const { project, worker, expectSteady } = await cluster("postgres");
    const first = await worker();
    void project.start("run", "steady");
    const { runId } = await project.reached("start", "held");
    first.child.kill("SIGTERM");
    await expect.poll(() => project.json("workers", "list")).toMatchObject([{ draining: true, running: 1 }]);
    project.open("go");
    expect((await first.child).exitCode).toBe(0);
    await worker();
    await expectSteady(runId, 1);
  });

  it("masks another machine's secrets in the log of a worker that was running before they were read", async () => {
    const dags = `
      import { variable } from "taskflow-ts";
      @dag({ id: "passing" }) export class Passing {
        @task({ queue: "plain" }) warm() {}
        @task() async read(_: void) { 
          return [await variable.get("api_token"), await variable.get("pin"), process.env.TASKFLOW_VAR_PASSWORD, process.env.TASKFLOW_TOKEN];
        }
        @task({ queue: "plain" }) show(secrets: unknown[]) { console.log(secrets.join()); }
        flow(this: Flow<Passing>) { this.show(this.read(this.warm())); }
      }`;
    const { project, worker } = await cluster("postgres", dags);
    Object.assign(project.environment, { TASKFLOW_SECRET_KEY: "the key of the tests" });
    await worker("--queues", "plain");
    Object.assign(project.environment, { TASKFLOW_VAR_API_TOKEN: "first-hush", TASKFLOW_VAR_PASSWORD: "second-hush" });
    Object.assign(project.environment, { TASKFLOW_VAR_PIN: "third-hush", TASKFLOW_TOKEN: "fourth-hush" });
    await project.taskflow("variables", "set", "pin", "stored", "--secret");
    await worker();
    const { runId } = await project.json("run", "passing");
    expect((await project.taskflow("logs", runId, "show")).stdout.trim()).toBe("***,***,***,***");
  });

  it("cancels an attempt on its worker", async () => {
    const { project, worker } = await cluster("redis");
    await worker();
    const child = project.start("run", "steady", "--json");
    await project.reached("start", "held");
    child.kill("SIGINT");
    expect(statesOf(JSON.parse((await child).stdout))).toMatchObject({ held: "cancelled 1" });
    expect(await project.json("workers", "list")).toMatchObject([{ running: 0 }]);
  });

  it("survives kill -9 of a worker", async () => {
    const { project, worker, expectSteady } = await cluster("postgres");
    const doomed = await worker();
    void project.start("run", "steady");
    const { runId, pid } = await project.reached("start", "held");
    doomed.child.kill("SIGKILL");
    await expect.poll(() => isRunning(pid)).toBe(false);
    project.open("go");
    await worker();
    await expectSteady(runId, 2);
  });

  it("discards the result of a worker that was frozen past its lease, which then serves again", async () => {
    const { project, worker, expectSteady } = await cluster("redis");
    const frozen = await worker("--name", "frozen");
    void project.start("run", "steady");
    const { runId } = await project.reached("start", "held");
    frozen.child.kill("SIGSTOP");
    project.open("go");
    await project.reached("end", "held");
    await expect.poll(async () => statesOf(await project.json("runs", "show", runId)).held).toBe("queued 1");
    frozen.child.kill("SIGCONT");
    await expectSteady(runId, 2);
    expect(await project.json("workers", "list")).toMatchObject([{ name: "frozen" }]);
  });

  it("lets a server take over from one that is killed, with its running attempt, and doubles no tick", async () => {
    const { project, worker, serve, query, expectSteady } = await cluster("postgres", DAGS);
    const [doomed] = await Promise.all([serve(), worker()]);
    await project.json("dags", "trigger", "steady");
    const { runId } = await project.reached("start", "held");
    await Promise.all([serve(), serve()]);
    doomed.child.kill("SIGKILL");
    const adopted = "SELECT 1 FROM left_attempts JOIN runs USING (run_id) WHERE task_id = 'held' AND owner IS NOT NULL";
    await expect.poll(() => query(adopted)).toHaveLength(1);
    expect(await project.json("pools", "list")).toContainEqual(expect.objectContaining({ name: "three", used: 1 }));
    project.open("go");
    await expectSteady(runId, 1);
    expect(project.steps("start")).toHaveLength(1);
    const ticks = await query(
      "SELECT count(*)::int AS runs, count(DISTINCT logical_date)::int AS dates FROM runs WHERE dag_id = 'ticking'",
    );
    expect(ticks[0].runs).toBeGreaterThan(3);
    expect(ticks[0].dates).toBe(ticks[0].runs);
  });

  it("keeps a result that is made while PostgreSQL is down", async () => {
    const { project, worker, expectSteady } = await cluster("postgres");
    await worker();
    const child = project.start("run", "steady");
    const { runId } = await project.reached("start", "held");
    await postgres.stop();
    project.open("go");
    await project.reached("end", "held");
    await postgres.restart();
    await expectSteady(runId, 1);
    expect((await child).exitCode).toBe(0);
  });

  it("has commands go on after PostgreSQL was down, and the API say that it is", async () => {
    const dags = `
      @dag({ id: "daily", schedule: "@daily", startDate: "2024-01-01", endDate: "2024-01-02" })
      export class Daily {
        @task() async held() { console.log("before"); await hold("go"); console.log("after"); }
        flow(this: Flow<Daily>) { this.held(); }
      }`;
    const env = { TASKFLOW_DATABASE_URL: await postgres.createDatabase(), ...WITH_TOKEN };
    const project = tracedProject(dags, { env });
    const backfill = project.start("backfill", "daily", "--from=2024-01-01", "--to=2024-01-02", "--concurrency=1");
    const { runId } = await project.reached("start", "held");
    const [run, logs] = [project.start("run", "daily"), project.start("logs", runId, "held", "--follow")];
    const [server] = await Promise.all([
      startServe(project),
      once(logs.stdout, "data"),
      project.reached("start", "held", 2),
    ]);
    await postgres.stop();
    const { status } = await server.request("/api/v1/runs");
    await server.stop("SIGKILL");
    // Each command reads the store within this time.
    await sleep(600);
    await postgres.restart();
    project.open("go");
    expect.soft(status).toBe(503);
    expect.soft(await logs).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("after") });
    expect.soft((await run).stdout).not.toContain("no longer shown");
    expect((await backfill).exitCode).toBe(0);
    expect(project.steps("start")).toHaveLength(3);
  });

  it("goes on after Redis restarts empty", async () => {
    const { project, worker, query, expectSteady } = await cluster("redis");
    await worker();
    void project.start("run", "steady");
    const { runId } = await project.reached("start", "held");
    await redis.stop();
    project.open("go");
    await expect.poll(() => query("SELECT 1 FROM jobs WHERE worker IS NULL")).not.toEqual([]);
    await redis.restart();
    await expectSteady(runId, 1);
  });

  it("runs a job once though its ticket is delivered again", async () => {
    const { project, worker, query, expectSteady } = await cluster("redis");
    await Promise.all([worker(), worker()]);
    void project.start("run", "steady");
    const { runId } = await project.reached("start", "held");
    const [{ id, job, value }] = await query("SELECT id, job, value FROM jobs, settings WHERE name = 'store_id'");
    const queue = new Queue(`taskflow-${value}-default`, { connection: { url: redis.url } });
    const ticket = { id, build: JSON.parse(job).build, queue: "default", isolation: "process" };
    await queue.addBulk([1, 2, 3, 4].map(() => ({ name: "job", data: ticket })));
    await expect.poll(() => queue.getCompletedCount()).toBe(4);
    await queue.close();
    project.open("go");
    await expectSteady(runId, 1);
    expect(project.steps("start")).toHaveLength(1);
  });
});
