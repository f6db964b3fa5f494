import { JobError, outsideJob } from "@taskflow/operators/entries/operators";
import { runDag } from "@taskflow/runtime/testing/run-dag";
import { context, dag, notYet, skip, task, type Flow, type TaskOptions } from "@taskflow/sdk/entries/index";
import { beforeEach, describe, expect, expectTypeOf, it } from "vitest";
import { tracedProject } from "../support/traced.js";

/** A service whose jobs end at their third check. `faults` makes a step throw once. */
let jobs: { input: string; token: string; checks: number }[];
let cancelled: string[];
let faults: Set<string>;
beforeEach(() => void ([jobs, cancelled, faults] = [[], [], new Set()]));
const started = () => jobs.map(({ input }) => input);

const batch = outsideJob({
  name: "batch",
  every: "1h",
  start(input: string, { token }) {
    const id = jobs.push({ input, token, checks: 0 }) - 1;
    if (faults.delete("answer")) throw new Error("The answer was lost.");
    return id;
  },
  check(id) {
    const job = jobs[id]!;
    if (faults.delete("check")) throw new Error("The service is away.");
    if (++job.checks < 3 || job.input === "endless") return { state: "running" };
    if (job.input === "bad" || faults.delete("job")) return { state: "failed", error: "no such table" };
    return { state: "success", result: job.input.toUpperCase() };
  },
  cancel(id) {
    if (faults.delete("cancel")) throw new Error("The service is away.");
    cancelled.push(jobs[id]!.input);
  },
  find: (token) => (jobs.some((job) => job.token === token) ? jobs.findIndex((job) => job.token === token) : undefined),
});

async function inTask(body: () => Promise<unknown>, options: TaskOptions = {}) {
  @dag()
  class One {
    @task(options) work() {
      return body();
    }
    flow(this: Flow<One>) {
      return this.work();
    }
  }
  const run = await runDag(One);
  return run.task("work");
}

describe("an outside job", () => {
  it("gives the type of its result alone, whatever else its check can say", async () => {
    expectTypeOf(batch).returns.resolves.toEqualTypeOf<string>();
    expectTypeOf(outsideJob<string, number, Date>).returns.returns.resolves.toEqualTypeOf<Date>();
    expect(await inTask(async () => (await batch("four")).length)).toMatchObject({ result: 4 });
  });

  it("starts once, among others in a row and at once, though the method runs again for each check", async () => {
    const run = await inTask(async () => {
      const first = await batch("bad").catch((error: unknown) => error instanceof JobError && error.message);
      return [first, await batch("a"), ...(await Promise.all([batch("b"), batch("a"), batch("c")]))];
    });
    expect(run).toMatchObject({ attempts: 1, result: ["The job 0 (batch) failed: no such table", "A", "B", "A", "C"] });
    expect([started(), cancelled]).toEqual([["bad", "a", "b", "a", "c"], []]);
  });

  it.each([
    ["check", ["a"]],
    ["answer", ["a"]],
    ["job", ["a", "a"]],
  ])("after a failure of the %s, a retry has started %j", async (fault, expected) => {
    faults.add(fault);
    expect(await inTask(() => batch("a"), { retries: 1 })).toMatchObject({ attempts: 2, result: "A" });
    expect(started()).toEqual(expected);
  });

  it("runs anew for a retry or a sensor that did not like its result", async () => {
    const body = async () => {
      await batch("a");
      if (jobs.length === 1) throw new Error("too few rows");
      if (jobs.length === 2) notYet();
    };
    expect(await inTask(body, { retries: 1 })).toMatchObject({ state: "success" });
    expect(started()).toEqual(["a", "a", "a"]);
  });

  it("is replaced if a retry has another input, and refuses one that changes at each check unless it has a key", async () => {
    faults.add("check");
    expect((await inTask(() => batch(`try${context().attempt}`), { retries: 1 })).result).toBe("TRY2");
    expect(cancelled).toEqual(["try1"]);
    let checks = 0;
    expect((await inTask(() => batch(`n${checks++}`))).error?.message).toContain("give the call a `key`");
    expect((await inTask(() => batch(`n${checks++}`, { key: "daily" }))).result).toBe("N2");
    expect(started()).toEqual(["try1", "try2", "n0", "n2"]);
    expect(cancelled).toEqual(["try1", "n0"]);
  });

  it("stays on record until its cancel has worked, also when a retry has replaced it", async () => {
    faults.add("check").add("cancel");
    expect((await inTask(() => batch(`try${context().attempt}`), { retries: 1 })).result).toBe("TRY2");
    expect(cancelled).toEqual(["try1"]);
  });

  it("is named in the log if its start gave no id and it cannot be found", async () => {
    const start = () => Promise.reject(new Error("The answer was lost."));
    const lost = outsideJob({ name: "lost", start, check: () => ({ state: "running" }), cancel() {} });
    expect(String((await inTask(() => lost())).logs)).toMatch(/token taskflow-\w+, it was not cancelled/);
  });

  it("is cancelled by its timeout, and by a task that no longer wants it", async () => {
    expect((await inTask(() => batch("endless", { timeout: "6h" }))).error?.message).toContain("timeout of 6h");
    await inTask(() => Promise.race([batch("skipped"), Promise.resolve().then(() => skip())]));
    // The second check asks only for the first job.
    await inTask(() => Promise.all([batch("a"), jobs.length === 2 && batch("returned")]));
    faults.add("check");
    await inTask(() => batch("failed"));
    await inTask(async () => started().includes("forgotten") || batch("forgotten"));
    expect(cancelled).toEqual(["endless", "skipped", "returned", "failed", "forgotten"]);
  });

  it("waits in its process outside a task, where a signal cancels it", async () => {
    expect(await batch("a", { every: 1 })).toBe("A");
    await expect(batch("endless", { signal: AbortSignal.timeout(50) })).rejects.toThrow("timeout");
    expect(cancelled).toEqual(["endless"]);
  });

  it("refuses a second kind of the same name, and a status that it does not know", async () => {
    const steps = { start: () => "id", check: () => ({ state: "done" }) as never, cancel() {} };
    expect(() => outsideJob({ name: "batch", ...steps })).toThrow('named "batch"');
    await expect(outsideJob({ name: "vague", ...steps })()).rejects.toThrow("{ state: 'done' }");
  });
});

const DAGS = `
import { appendFileSync } from "node:fs";
import { outsideJob } from "taskflow-ts/operators";
const note = (what: string, name: string) => appendFileSync(process.env.TRACE_FOLDER + "/trace", JSON.stringify({ what, name }) + "\\n");
const query = outsideJob({
  name: "query",
  every: "100ms",
  start() { trace("start"); return "job" + context().attempt; },
  check: (id) => (isOpen("done") ? { state: "success", result: id } : { state: "running" }),
  cancel: (id) => note("cancel", id),
});
@dag({ id: "load" })
export class Load {
  @task({ retries: 1 }) work() { return query(); }
  flow(this: Flow<Load>) { return this.work(); }
}
@dag({ id: "left" })
export class Left {
  @task() work(n: number) { return query(undefined, { every: "1h" }); }
  flow(this: Flow<Left>) { this.work.expand([0, 1]); }
}
const slow = outsideJob({
  name: "slow",
  start: () => "job" + context().attempt,
  async check(id) { await hold("done"); return { state: "success", result: id }; },
  cancel: (id) => note("cancel", id),
});
@dag({ id: "once" })
export class Once {
  @task() work() { return slow(); }
  flow(this: Flow<Once>) { return this.work(); }
}`;

it("is cancelled while no process follows it, by a cancel or after a clear, and outlives kill -9", async () => {
  const project = tracedProject(DAGS);
  const waiting = async (runId: string) =>
    expect.poll(async () => (await project.json("runs", "show", runId)).tasks[0].state).toBe("waiting");
  const first = project.start("run", "load");
  const { runId } = await project.reached("start", "work");
  await waiting(runId);
  await project.taskflow("tasks", "clear", runId, "work");
  await project.reached("start", "work", 2);
  expect(project.steps().slice(0, 2)).toMatchObject([{ what: "start" }, { what: "cancel", name: "job1" }]);
  await waiting(runId);
  first.kill("SIGINT");
  await first;
  expect(project.names("cancel")).toContain("job2");

  const second = project.start("resume", runId);
  await project.reached("start", "work", 3);
  await waiting(runId);
  second.kill("SIGKILL");
  await second;
  project.open("done");
  expect((await project.json("resume", runId)).result).toBe("job3");
  expect(project.names("cancel")).not.toContain("job3");
});

it("is cancelled by a mark, by a build without its task, and after an interruption with no retry left that no resume continues", async () => {
  const project = tracedProject(DAGS);
  const left = project.start("run", "left");
  const { runId: marked } = await project.reached("start", "work/0");
  await project.reached("start", "work/1");
  const waiting = async () =>
    (await project.json("runs", "show", marked)).tasks.map(({ state }: { state: string }) => state);
  await expect.poll(waiting).toEqual(["waiting", "waiting"]);
  await project.taskflow("tasks", "mark", marked, "work", "success", "--map-index", "0");
  // Only the build that started the other item's job knows how to cancel it.
  project.rewrite(
    `@dag({ id: "left" }) export class Left { @task() other() {} flow(this: Flow<Left>) { this.other(); } }`,
  );
  await project.taskflow("tasks", "clear", marked, "other");
  await left;
  project.rewrite(DAGS);
  expect(project.names("cancel")).toEqual(["job1", "job1"]);

  const crashed = async (times: number) => {
    const run = project.start("run", "once");
    const { runId } = await project.reached("start", "work", times);
    run.kill("SIGKILL");
    await run;
    return runId;
  };
  const [resumed, adopted] = [await crashed(1), await crashed(2)];
  project.open("done");
  expect((await project.json("resume", resumed)).result).toBe("job1");
  expect(project.names("cancel")).toHaveLength(2);
  void project.start("serve", "--port", "0");
  await project.reached("cancel", "job1", 3);
  expect((await project.json("resume", adopted)).result).toBe("job2");
});
