/** What goes wrong in one run stays in that run. */
import { randomBytes } from "node:crypto";
import { encode } from "@taskflow/sdk/codec";
import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { tracedProject } from "../support/traced.js";
import { dagOf, node } from "./support/manifests.js";
import { clear, mark, start } from "./support/repairs.js";
import { Stage } from "./support/stage.js";

const success = { type: "success", value: encode(1) } as const;

describeOnBothDatabases("a row that the store may refuse", (newStore) => {
  it.each([
    ["a value with a NUL", {}, { type: "success", value: "@xcom:\0" }],
    ["an asset too long for an index", { outlets: [randomBytes(4000).toString("hex")] }, success],
  ] as const)("harms no other run: %s", async (_, options, outcome) => {
    const location = (await newStore()).TASKFLOW_DATABASE_URL;
    const stage = await Stage.open([dagOf("odd", [node("a", { options })]), dagOf("plain", [node("a")])], {}, location);
    const { scheduler } = await stage.start();
    const [odd, plain] = await Promise.all(["odd", "plain"].map((dagId) => scheduler.trigger({ dagId })));
    const attempts = [await stage.attempt(odd!.runId, "a"), await stage.attempt(plain!.runId, "a")];
    attempts[0]!.end(outcome);
    attempts[1]!.end(success);

    expect(await stage.ended(plain!.runId)).toBe("success");
    expect(await stage.ended(odd!.runId)).toBe(location ? "failed" : "success");
    if (location) expect((await stage.run(odd!.runId)).error).toMatch(/SchedulerError.*(Unicode escape|index row)/);
    expect(await stage.db.all("SELECT * FROM claims")).toEqual([]);
  });
});

it.each([
  [true, ["a job", "all journals"]],
  [false, []],
])("keeps the journals of a broken run until its failure is stored: %s", async (isStored, forgotten) => {
  const stage = await Stage.open([dagOf("d", [node("a")])]);
  const actor = await stage.start("run");
  const { runId } = await actor.scheduler.trigger({ dagId: "d" });
  const attempt = await stage.attempt(runId, "a");
  let refused = 0;
  actor.fault = (step) => {
    if (!isStored && /FROM left_attempts/.test(step)) throw new Error(`The store is away, ${++refused} times.`);
  };
  // The scheduler throws when it turns this into JSON.
  attempt.end({ type: "failed", error: { name: "Error", message: "", stack: 1n as never } });
  await (isStored ? stage.ended(runId) : stage.until(() => refused > 0));
  await actor.scheduler.stop({ drain: false });
  expect([(await stage.run(runId)).state, actor.forgotten]).toEqual([isStored ? "failed" : "running", forgotten]);
});

it("can be repaired after the store has refused the rows of a mark", async () => {
  const tasks = [node("a", { options: { outlets: ["odd"] } }), node("b", { upstream: ["a"] }), node("c")];
  const run = await start(tasks, ["a", "c"]);
  await run.ended();
  const refusal = "CREATE TRIGGER refuse BEFORE INSERT ON asset_events BEGIN SELECT RAISE(ABORT, 'Too odd.'); END";
  await run.stage.db.transaction((tx) => tx.script(refusal));
  await expect(run.send(mark("a"))).rejects.toThrow("Too odd.");

  run.failing.pop();
  await run.send(clear("c"));
  expect(await run.ended()).toBe("failed");
  expect(await run.rows()).toMatchObject({ a: { state: "failed" }, c: { state: "success" } });
});

it("withdraws the claim of a task that is marked while it waits for a pool", async () => {
  const pooled = dagOf("d", [node("a", { options: { pool: "one" } })]);
  const stage = await Stage.open([pooled], { pools: { one: { slots: 1 } } });
  const [holder, waiter] = [await stage.start("run"), await stage.start("run")];
  const attempt = await stage.attempt((await holder.scheduler.trigger({ dagId: "d" })).runId, "a");
  const { runId } = await waiter.scheduler.trigger({ dagId: "d" });
  await stage.until(() => stage.db.get("SELECT 1 FROM claims WHERE wanted > 0"));

  await waiter.scheduler.command(runId, { type: "mark", taskId: "a", mapIndex: [], state: "skipped", by: "a test" });
  attempt.end(success);
  await stage.ended(attempt.runId);
  expect(await stage.db.all("SELECT * FROM claims")).toEqual([]);
});

const DAGS = `
@dag({ id: "gather" })
export class Gather {
  @task() part(n: number) { return String(n).padEnd(15_000); }
  @task() total(parts: string[]) { return [parts.length, parts.every((part, n) => Number(part) === n)]; }
  flow(this: Flow<Gather>) { return this.total(this.part.expand(range(1500))); }
}

@dag({ id: "killer", defaults: { onFailure: heard } })
export class Killer {
  @task({ maxActive: 1 }) item(n: number) {
    trace("ran");
    if (n === 700 && context().attempt === 1) for (const pid of [process.ppid, process.pid]) process.kill(pid, "SIGKILL");
  }
  flow(this: Flow<Killer>) { this.item.expand(range(1500)); }
}`;

it("gathers more results than the scheduler keeps, and after a kill fails only the task that had begun", async () => {
  const project = tracedProject(DAGS);
  expect((await project.json("run", "gather")).result).toEqual([1500, true]);

  expect((await project.taskflow("run", "killer")).signal).toBe("SIGKILL");
  expect(await project.json("resume", project.steps()[0]!.runId)).toMatchObject({ state: "success" });
  expect(project.names("onFailure")).toEqual(["item/700"]);
  expect(project.steps("ran").filter(({ attempt }) => attempt > 1)).toMatchObject([{ name: "item/700" }]);
  expect(project.steps("ran")).toHaveLength(1501);
});
