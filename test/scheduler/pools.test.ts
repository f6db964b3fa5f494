import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { tracedProject } from "../support/traced.js";

const CONFIG =
  "{ pools: { three: { slots: 3 }, ten: { slots: 10 }, one: { slots: 1 }, api: { slots: 9, rate: { limit: 3, per: 500 } } } }";

const DAGS = `
@dag({ id: "shared_pool" })
export class SharedPool {
  @task({ pool: "three" }) light(n: number) { return hold(20); }
  @task({ pool: "three", poolSlots: 2 }) heavy(n: number) { return hold(20); }
  flow(this: Flow<SharedPool>) { this.light.expand(range(20)); this.heavy.expand(range(6)); }
}

@dag({ id: "max_active" })
export class MaxActive {
  @task({ maxActive: 2 }) limited(n: number) { return hold(30); }
  flow(this: Flow<MaxActive>) { this.limited.expand(range(12)); }
}

@dag({ id: "max_tasks", maxActiveTasks: 2 })
export class MaxTasks {
  @task() a(n: number) { return hold(40); }
  @task({ pool: "ten" }) b(n: number) { return hold(40); }
  flow(this: Flow<MaxTasks>) { this.a.expand(range(6)); this.b.expand(range(6)); }
}

@dag({ id: "stream" })
export class Stream {
  @task({ pool: "ten" }) async light() { await hold(10); return isOpen("done") || notYet({ every: 1 }); }
  flow(this: Flow<Stream>) { for (const _ of range(5)) this.light(); }
}

@dag({ id: "giant" })
export class Giant {
  @task({ pool: "ten", poolSlots: 10 }) giant() { return hold(10); }
  flow(this: Flow<Giant>) { this.giant(); }
}

@dag({ id: "blocked" })
export class Blocked {
  @task({ pool: "one" }) async stuck(n: number) { if (n === 0) await hold("go"); }
  @task({ pool: "three", priority: -5 }) free() { trace("ran"); }
  flow(this: Flow<Blocked>) { this.stuck.expand(range(1001)); this.free(); }
}

@dag({ id: "ranked", defaults: { pool: "one" } })
export class Ranked {
  @task() work() { trace("ran"); }
  flow(this: Flow<Ranked>) {
    for (const [id, priority] of [["low", 1], ["first_high", 9], ["middle", 5], ["second_high", 9]] as const) this.work.override({ id, priority })();
  }
}

@dag({ id: "depth_first", defaults: { pool: "one" } })
export class DepthFirst {
  @task() a(n: number) { return hold(15).then(() => n); }
  @task() b(n: number) { return hold(15); }
  @taskGroup() each(this: Flow<DepthFirst>, n: XComArg<number>) { this.b(this.a(n)); }
  flow(this: Flow<DepthFirst>) { this.each.expand(range(3)); }
}

@dag({ id: "limited" })
export class Limited {
  @task({ pools: { one: 1, three: 2 } }) a(n: number) { return hold("go"); }
  @taskGroup({ maxActive: 2 }) each(this: Flow<Limited>, n: XComArg<number>) { this.a(n); }
  @task({ pool: "api" }) call(n: number) { return Date.now(); }
  flow(this: Flow<Limited>) { this.each.expand(range(4)); return this.call.expand(range(7)); }
}

@dag({ id: "no_pool" })
export class NoPool {
  @task({ pool: "tenn" }) work() { trace("ran"); }
  flow(this: Flow<NoPool>) { this.work(); }
}`;

describeOnBothDatabases("pools and limits", (newStore) => {
  async function built() {
    const project = tracedProject(DAGS, { config: CONFIG, env: await newStore() });
    expect((await project.taskflow("build")).exitCode).toBe(0);
    return project;
  }

  it("hold across three commands that share a pool", async () => {
    const project = await built();
    const runs = await Promise.all([1, 2, 3].map(() => project.json("run", "shared_pool")));
    expect(runs.map(({ state }) => state)).toEqual(["success", "success", "success"]);
    expect(project.peak(({ name }) => (name.startsWith("heavy") ? 2 : 1))).toBeLessThanOrEqual(3);
    expect(project.steps("end")).toHaveLength(78);
  });

  it("hold maxActive across commands", async () => {
    const project = await built();
    await Promise.all([1, 2].map(() => project.json("run", "max_active")));
    expect(project.peak()).toBeLessThanOrEqual(2);
    expect(project.steps("end")).toHaveLength(24);
  });

  it("hold maxActiveTasks across pools", async () => {
    const project = await built();
    await project.json("run", "max_tasks");
    expect(project.peak()).toBeLessThanOrEqual(2);
    expect(project.steps("end")).toHaveLength(12);
  });

  it("let a 10-slot task through an endless stream of 1-slot ones from another command", async () => {
    const project = await built();
    const stream = project.start("run", "stream");
    await project.reached("end", "light__4", 3);
    expect(await project.json("run", "giant")).toMatchObject({ state: "success" });
    project.open("done");
    expect((await stream).exitCode).toBe(0);
    expect(project.peak(({ name }) => (name === "giant" ? 10 : 1))).toBe(10);
  });

  it("do not let 1,000 blocked tasks hide one of another pool, say who holds the slot, and follow a resize", async () => {
    const project = await built();
    const child = project.start("run", "blocked");
    const { runId } = await project.reached("ran", "free");
    await project.reached("start", "stuck/0");
    await expect.poll(() => project.why(runId, "stuck", "--map-index", "500")).toMatch(/pool "one"[^]*stuck\[0\]/);

    await project.taskflow("pools", "set", "one", "2");
    const succeeded = async () =>
      (await project.json("runs", "show", runId)).tasks.filter(({ state }: { state: string }) => state === "success")
        .length;
    await expect.poll(succeeded).toBe(1001);
    project.open("go");
    expect((await child).exitCode).toBe(0);
  });

  it("go by priority, then arrival, and finish a mapped group's item before the next", async () => {
    const project = await built();
    await project.json("run", "ranked");
    expect(project.names("ran")).toEqual(["first_high", "second_high", "middle", "low"]);
    await project.json("run", "depth_first");
    expect(project.names("start")).toEqual(["each.a/0", "each.b/0", "each.a/1", "each.b/1", "each.a/2", "each.b/2"]);
  });

  it("keep a rate as the methods see it, and say which item waits for a pool and which for its group", async () => {
    const project = await built();
    const child = project.start("run", "limited", "--json");
    const { runId } = await project.reached("start", "each.a/0");
    await expect
      .poll(() => project.why(runId, "each.a", "--map-index", "1"))
      .toMatch(/pool "one"[^]*each.a\[0\] holds 1 slot/);
    expect(await project.why(runId, "each.a", "--map-index", "3")).toMatch(/maxActive of 2[^]*each\[1\] is in flight/);
    project.open("go");
    const times = (JSON.parse((await child).stdout).result as number[]).sort((a, b) => a - b);
    expect(Math.min(...times.slice(3).map((time, at) => time - times[at]!))).toBeGreaterThanOrEqual(500);
  });

  it("refuse a run whose pool does not exist", async () => {
    const project = await built();
    const { exitCode, stderr } = await project.taskflow("run", "no_pool");
    expect([exitCode, stderr]).toEqual([
      1,
      expect.stringContaining('needs the pool "tenn", which does not exist. Did you mean "ten"?'),
    ]);
    expect(await project.json("runs", "list")).toEqual([]);
  });
});
