import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { isRunning } from "../support/running.js";
import { statesOf } from "../support/states.js";
import { tracedProject } from "../support/traced.js";

const DAGS = `
@dag({ id: "items", onSuccess: heard, onFailure: heard })
export class Items {
  @task() list() { trace("ran"); return range(isOpen("fewer") ? 2 : 3); }
  @task() item(n: number) {
    trace("ran");
    console.log("attempt", context().attempt);
    if (n === 1 && !isOpen("fixed")) throw new Error("bad item");
    return n * 10;
  }
  @task() total(all: number[]) { trace("ran"); return all; }
  flow(this: Flow<Items>) { return this.total(this.item.expand(this.list())); }
}

@dag({ id: "cluster" })
export class Cluster {
  @task.setup() create() { trace("ran"); }
  @task() work() { return hold("go"); }
  @task() report() { trace("ran"); }
  @task.teardown() destroy() { trace("ran"); }
  flow(this: Flow<Cluster>) {
    const [create, destroy] = [this.create(), this.destroy()];
    chain(create, this.work(), this.report(), destroy);
    chain(create, destroy);
  }
}

@dag({ id: "slow", timeout: "2s", onFailure: heard })
export class Slow {
  @task() work() { return hold("never"); }
  flow(this: Flow<Slow>) { this.work(); }
}

@dag({ id: "pair" })
export class Pair {
  @task() async left() { await hold("left"); return context().attempt; }
  @task() async right() { await hold("right"); return context().attempt; }
  flow(this: Flow<Pair>) { return [this.left(), this.right()]; }
}

@dag({ id: "daily", schedule: "@daily" })
export class Daily {
  @task({ dependsOnPast: true }) load() { trace("ran"); if (!isOpen("fixed")) fail("no data"); }
  flow(this: Flow<Daily>) { this.load(); }
}

@dag({ id: "single", maxActiveRuns: 1 })
export class Single {
  @task() work() { return hold("go"); }
  flow(this: Flow<Single>) { this.work(); }
}`;

describeOnBothDatabases("commands", (newStore) => {
  const create = async (config = "{}") => tracedProject(DAGS, { env: await newStore(), config });

  it("resume runs only what did not succeed, and attempts go on counting", async () => {
    const project = await create();
    const failed = await project.json("run", "items");
    expect(statesOf(failed)).toMatchObject({ "item/1": "failed 1", total: "upstream_failed 0" });
    project.open("fixed");
    const run = await project.json("resume", failed.runId);
    expect(run.result).toEqual([0, 10, 20]);
    expect(statesOf(run)).toEqual({
      list: "success 1",
      "item/0": "success 1",
      "item/1": "success 2",
      "item/2": "success 1",
      total: "success 1",
    });
    expect([project.steps("onFailure").length, project.steps("onSuccess").length]).toEqual([1, 1]);
    expect((await project.taskflow("logs", run.runId, "item", "--map-index", "1", "--attempt", "1")).stdout).toContain(
      "bad item",
    );
  });

  it("resume takes the present sources, unless it is told to keep the run's build", async () => {
    const project = await create();
    const { runId } = await project.json("run", "items");
    project.rewrite(DAGS.replace("n === 1 &&", "n === 99 &&"));
    expect(await project.json("resume", runId, "--original")).toMatchObject({ state: "failed" });
    expect(await project.json("resume", runId)).toMatchObject({ state: "success", result: [0, 10, 20] });
  });

  it("clear reruns one item without its siblings, after a preview that changes nothing", async () => {
    const project = await create();
    project.open("fixed");
    const { runId } = await project.json("run", "items");
    const clear = ["tasks", "clear", runId, "item", "--map-index", "2", "--downstream"];
    expect((await project.taskflow(...clear, "--dry-run")).stdout).toMatch(/item\[2\][^]*total/);
    expect(await project.json("runs", "show", runId)).toMatchObject({ state: "success" });

    await project.taskflow(...clear);
    expect(statesOf(await project.json("resume", runId))).toEqual({
      list: "success 1",
      "item/0": "success 1",
      "item/1": "success 1",
      "item/2": "success 2",
      total: "success 2",
    });
  });

  it("clear maps again over a list that has shrunk", async () => {
    const project = await create();
    project.open("fixed");
    const { runId } = await project.json("run", "items");
    project.open("fewer");
    await project.taskflow("tasks", "clear", runId, "list", "--downstream");
    const run = await project.json("resume", runId);
    expect([run.result, Object.keys(statesOf(run))]).toEqual([
      [0, 10],
      ["list", "item/0", "item/1", "total"],
    ]);
  });

  it("mark lets what follows a failure run", async () => {
    const project = await create();
    const { runId } = await project.json("run", "items");
    await project.taskflow("tasks", "mark", runId, "item", "success", "--state", "failed", "--result", "7");
    expect(await project.json("resume", runId)).toMatchObject({ state: "success", result: [0, 7, 20] });
    const unused = await project.taskflow("tasks", "mark", runId, "item", "success", "--result", "8");
    expect(unused.stdout).toContain("The result was not stored.");
  });

  it("cancel reaches another process's run, kills its task and still tears down; resume sets up again", async () => {
    const project = await create("{ listeners: [{ onTaskCancelled: heard, onRunCancelled: heard }] }");
    const child = project.start("run", "cluster", "--json");
    const { runId, pid } = await project.reached("start", "work");
    expect((await project.taskflow("runs", "cancel", runId)).exitCode).toBe(0);
    const run = JSON.parse((await child).stdout);
    expect([run.state, statesOf(run)]).toEqual([
      "cancelled",
      { create: "success 1", work: "cancelled 1", report: "cancelled 0", destroy: "success 1" },
    ]);
    expect([isRunning(pid), project.names("onTaskCancelled").sort(), project.names("onRunCancelled")]).toEqual([
      false,
      ["report", "work"],
      [""],
    ]);

    project.open("go");
    expect(statesOf(await project.json("resume", runId))).toEqual({
      create: "success 2",
      work: "success 2",
      report: "success 1",
      destroy: "success 2",
    });
  });

  it("cancel tears down for a scheduler that died", async () => {
    const project = await create();
    const child = project.start("run", "cluster");
    const { runId } = await project.reached("start", "work");
    child.kill("SIGKILL");
    await child;
    await project.taskflow("runs", "cancel", runId);
    expect([(await project.json("runs", "show", runId)).state, project.names("ran")]).toEqual([
      "cancelled",
      ["create", "destroy"],
    ]);
  });

  it("clear restarts a running task and leaves its running sibling alone", async () => {
    const project = await create();
    const child = project.start("run", "pair", "--json");
    const [{ runId }] = [await project.reached("start", "left"), await project.reached("start", "right")];
    await project.taskflow("tasks", "clear", runId, "left");
    await project.reached("start", "left", 2);
    project.open("left");
    project.open("right");
    expect(JSON.parse((await child).stdout).result).toEqual([2, 1]);
  });

  it("a run's timeout cancels its tasks and fails it", async () => {
    const project = await create();
    expect(await project.json("run", "slow")).toMatchObject({
      state: "failed",
      error: { name: "RunTimeout" },
      tasks: [{ state: "cancelled" }],
    });
    expect(project.steps("onFailure")).toHaveLength(1);
  });

  it("dependsOnPast waits until the previous run's task is repaired", async () => {
    const project = await create();
    const first = await project.json("run", "daily");
    project.open("fixed");
    const second = project.start("run", "daily");
    await expect.poll(async () => (await project.json("runs", "list")).length).toBe(2);
    const [{ runId }] = await project.json("runs", "list");
    await expect.poll(() => project.why(runId, "load")).toContain(first.runId);
    await project.json("resume", first.runId);
    expect((await second).exitCode).toBe(0);
    expect(project.steps("ran").map((step) => step.runId)).toEqual([first.runId, first.runId, runId]);
  });

  it("a backfill and a rerun name the failed run that dependsOnPast makes them wait for", async () => {
    const project = await create();
    const { runId } = await project.json("run", "daily", "--logical-date", "2020-01-01");
    project.open("fixed");
    for (const command of ["backfill", "rerun"]) {
      await project.json("tasks", "mark", runId, "load", "failed");
      const held = project.start(command, "daily", "--from", "2020-01-02", "--to", "2020-01-02");
      let printed = "";
      held.stdout.on("data", (chunk: Buffer) => (printed += chunk.toString()));
      await expect
        .poll(() => printed)
        .toContain(`0/1  1 running; dependsOnPast waits for a repair of 2020-01-01T00:00:00Z: taskflow why ${runId}\n`);
      await project.json("resume", runId);
      expect(await held).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/1\/1 {2}1 success$/) });
    }
  });

  it("maxActiveRuns holds across commands", async () => {
    const project = await create();
    const first = project.start("run", "single");
    await project.reached("start", "work");
    const second = project.start("run", "single");
    await expect
      .poll(async () => (await project.json("runs", "list")).map(({ state }: { state: string }) => state))
      .toEqual(["queued", "running"]);
    project.open("go");
    expect([(await first).exitCode, (await second).exitCode, project.peak()]).toEqual([0, 0, 1]);
  });

  it("the instance policy sees every attempt, and can move it to another pool or refuse it", async () => {
    const policy = `taskInstance(ti) {
      if (ti.attempt > 1) ti.pool = "gone";
      if (ti.taskId === "total") throw new Error("not on my cluster");
    }`;
    const project = await create(`{ policies: { ${policy} } }`);
    const { runId } = await project.json("run", "items");
    project.open("fixed");
    expect((await project.taskflow("resume", runId)).stderr).toContain('needs the pool "gone"');
    await project.taskflow("pools", "set", "gone", "1");
    const { stderr, stdout } = await project.taskflow("resume", runId, "--json");
    expect([stderr, statesOf(JSON.parse(stdout))]).toMatchObject([
      expect.stringContaining("not on my cluster"),
      { "item/1": "success 2", total: "failed 0" },
    ]);
  });
});
