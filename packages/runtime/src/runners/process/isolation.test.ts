import fs from "node:fs";
import { availableParallelism } from "node:os";
import { describe, expect, test, vi } from "vitest";
import { isRunning } from "../../../../../test/support/running.js";
import type { Step } from "./fixtures/harness.js";
import { setUp } from "./fixtures/setup.js";

const readPids = (file: string): number[] => JSON.parse(fs.readFileSync(file, "utf8"));
const typesOf = (results: { outcome: { type: string } }[]) => results.map(({ outcome }) => outcome.type);

describe("a fault", () => {
  test.each([
    ["exits", /^process\.exit\(3\) was called/, /^last words\nProcessExit: .*\n +at .*tasks\.ts/],
    ["killed", /killed with SIGKILL/, /SIGKILL/],
    ["rejects", /^floating \(an unhandled rejection\)$/, /tasks\.ts/],
    ["throwsLater", /^from a timer \(an uncaught exception\)$/, /tasks\.ts/],
  ])("of %s ends that attempt of a batch alone", async (task, message, log) => {
    const { run, runBatch } = setUp();
    await run(["pid"]);
    const results = await runBatch([["pid"], [task], ["pid"]]);
    expect(typesOf(results)).toEqual(["success", "failed", "success"]);
    expect(results[1]!.error.message).toMatch(message);
    expect(await results[1]!.log()).toMatch(log);
    expect(isRunning(results[0]!.value)).toBe(false);
  });

  test("of the store, while the build is unpacked, is waited out", async () => {
    const folder = vi.fn<() => Promise<string>>().mockRejectedValueOnce(new Error("Connection terminated"));
    const { run, build } = setUp({ builds: { folder } });
    folder.mockResolvedValue(build);
    expect((await run(["pid"])).outcome.type).toBe("success");
  });

  test("while the code loads is not repeated once its cause is gone", async () => {
    const { run, build } = setUp({}, "{}");
    const file = `${build}/bundle/tasks.mjs`;
    fs.renameSync(file, `${file}.away`);
    const first = await run(["pid"]);
    fs.renameSync(`${file}.away`, file);
    expect(typesOf([first, await run(["pid"])])).toEqual(["failed", "success"]);
  });

  test("of the build fails the task with its cause", async () => {
    const builds = { folder: () => Promise.reject(new Error("The package is missing.")) };
    const { run, runner } = setUp({ builds });
    expect((await run(["pid"])).error.message).toBe("The package is missing.");
    await expect(runner.call("b1", "readValue", { handle: "1" })).rejects.toThrow("The package is missing.");
  });

  test("of Node's start fails the task with what Node printed", async () => {
    vi.stubEnv("NODE_OPTIONS", "--no-such-flag");
    const { error } = await setUp().run(["pid"]).finally(vi.unstubAllEnvs);
    expect(error.message).toContain("--no-such-flag");
  });

  test("of the disk fails the task with the place that cannot be written", async () => {
    const { run, file } = setUp();
    fs.writeFileSync(file(".taskflow"), "");
    expect((await run(["pid"])).error.message).toMatch(/^Could not write a journal to .*journals/);
  });

  test("of the project's folder, which is gone, fails the task", async () => {
    const { run, root } = setUp();
    fs.rmdirSync(root);
    expect((await run(["pid"])).error.message).toContain("A task process could not start");
  });

  test("of a process that waited for its job gives the job back", async () => {
    const { run, acquire, start } = setUp();
    const { value: pid } = await run(["pid"]);
    const lane = await acquire();
    process.kill(pid, "SIGKILL");
    await expect.poll(() => isRunning(pid)).toBe(false);
    expect(typesOf(await Promise.all(start(lane, [["pid"], ["pid"]]).results))).toEqual(["unstarted", "unstarted"]);
  });
});

describe("stopping", () => {
  test("a timeout aborts the signal, and waits for the task to clean up", async () => {
    const { error, log } = await setUp({ killGrace: 60_000 }).run({ task: "cleansUp", timeout: 500 });
    expect(error).toEqual({ name: "TimeoutError", message: "The task timed out after 500 ms." });
    expect(await log()).toContain("cleaned up after TimeoutError");
  });

  test("a task that does not hold its signal gets no grace", async () => {
    const { error } = await setUp({ killGrace: 600_000 }).run({ task: "waits", args: ["never"], timeout: 20 });
    expect(error.name).toBe("TimeoutError");
  });

  test("a timeout ends a busy loop", async () => {
    const { error } = await setUp({ killGrace: 50 }).run({ task: "spins", timeout: 50 });
    expect(error.name).toBe("TimeoutError");
  });

  test("an abort is reported once the group is gone, a child that ignores SIGTERM included", async () => {
    const { acquire, start, file } = setUp({ killGrace: 50 });
    const lane = await acquire();
    const { result } = start(lane, [["spins", true]]);
    await expect.poll(() => fs.existsSync(file("pids"))).toBe(true);
    lane.abort(0);
    expect((await result).outcome).toEqual({ type: "aborted" });
    expect(readPids(file("pids")).map(isRunning)).toEqual([false, false]);
  });

  test("a job gives back what a slow attempt holds up", async () => {
    const { acquire, start, touch } = setUp();
    const { results } = start(await acquire(), [["waits", "go"], ["pid"], ["pid"]]);
    expect(typesOf(await Promise.all(results.slice(1)))).toEqual(["unstarted", "unstarted"]);
    touch("go");
    expect((await results[0]!).outcome.type).toBe("success");
  });

  test("closing interrupts what runs, and leaves no process", async () => {
    const { acquire, start, file, runner } = setUp();
    const { results } = start(await acquire(), [["spins", true], ["pid"]]);
    await expect.poll(() => fs.existsSync(file("pids"))).toBe(true);
    await runner.close();
    expect(typesOf(await Promise.all(results))).toEqual(["interrupted", "unstarted"]);
    expect(readPids(file("pids")).map(isRunning)).toEqual([false, false]);
  });
});

describe("what an attempt leaves behind", () => {
  test.each(["print", "throw", "reject", "exit", "context"])("cannot reach the next one: %s", async (what) => {
    const { run } = setUp();
    const first = await run(["leaves", what]);
    const next = await run(["follows"]);
    expect([next.outcome.type, next.notes, await next.log()]).toEqual(["success", undefined, "mine\n"]);
    expect(await first.log()).toMatch(/from the leftover|process\.exit\(1\)|left behind/);
  });

  test("serves the next attempt, in its context, if it is a connection that this one uses", async () => {
    const { run } = setUp();
    const [first, second, third] = [
      await run(["asks", "one"]),
      await run(["asks", "two"]),
      await run(["asks", "three"]),
    ];
    expect([await first.log(), await second.log()]).toEqual([
      expect.stringMatching(/^\S+ INFO one\n$/),
      expect.stringMatching(/^\S+ INFO two\n$/),
    ]);
    expect(third.value).toBe(first.value);
  });

  test("keeps the process for the same task alone, if it is its own timer, server, thread or patch", async () => {
    const { runBatch } = setUp();
    for (const what of ["timer", "imported timer", "sleep", "ticks", "server", "fetch", "thread", "ended waits"]) {
      const [first, again, other] = (await runBatch([["dirties", what], ["dirties", what], ["pid"]])).map(
        ({ value }) => value,
      );
      expect([what, again === first, other === first]).toEqual([what, true, what === "ended waits"]);
    }
  });

  test("interrupts the next attempt, and does not fail it, if it takes the process down", async () => {
    const { run } = setUp();
    await run(["dirties", "killer"]);
    expect((await run(["follows"])).outcome).toMatchObject({
      type: "interrupted",
      message: expect.stringContaining("earlier attempt"),
    });
  });

  test("is killed if it is a child that holds the log", async () => {
    const { outcome, value } = await setUp().run(["leavesChild"]);
    expect([outcome.type, isRunning(value)]).toEqual(["success", false]);
  });

  test("does not include its environment or folder, though what a module set as it loaded stays", async () => {
    const { runBatch, root } = setUp();
    const [, looks] = await runBatch([["changes"], ["looks"]]);
    expect(looks!.value).toEqual([undefined, "kept", root]);
  });
});

test("tells a wait that blocks the process from one that does not", async () => {
  const { run } = setUp();
  expect((await run(["rests", true])).usage!.blockedTime).toBeGreaterThan(150);
  expect((await run(["rests", false])).usage!.blockedTime ?? 0).toBeLessThan(150);
});

test("`memory` limits buffers and children, and each attempt has a peak of its own", async () => {
  // A process that still holds an earlier attempt's buffer gives the job back.
  const { runBatch } = setUp();
  const run = async (step: Step) => (await runBatch([step]))[0]!;
  const memory = 200 << 20;
  const large = await run(["fills", 150, false]);
  expect(large.usage!.peakMemory).toBeGreaterThan(150 << 20);
  expect(large.usage!.cpuTime).toBeGreaterThan(0);
  const small = await run({ task: "fills", args: [1, false], memory });
  expect([small.outcome.type, small.usage!.peakMemory < 150 << 20]).toEqual(["success", true]);
  for (const step of [
    { task: "fills", args: [250, true] },
    { task: "fills", args: [170, false] },
    { task: "fillsInChild" },
  ]) {
    const { error, usage } = await run({ ...step, memory });
    expect(error).toMatchObject({ name: "OutOfMemory", message: expect.stringContaining("`memory` is 200 MB") });
    expect(usage!.peakMemory).toBeGreaterThan(memory);
  }
});

test("what pino writes late, from a thread or not, is in its own attempt's log", async () => {
  const { runBatch } = setUp();
  const steps = ["plain", "transport"].flatMap((how) => [1, 2, 3].map((n): Step => ["logs", how, `${how} ${n}`]));
  const logs = await Promise.all((await runBatch(steps)).map(({ log }) => log()));
  expect(logs).toEqual(steps.map((step) => `{"level":30,"msg":"${(step as string[])[2]}"}\n`.repeat(2)));
});

describe("shared isolation", () => {
  /** A waiting attempt keeps the process in use, so that its `Intake` stays wide enough for two lanes. */
  async function setUpTwoLanes() {
    const harness = setUp({ killGrace: 1, parallelism: 1 });
    const { run, acquire } = harness;
    void run(["waits", "never"], "shared");
    for (let count = 0; count < 5; count++) await run(["pid"], "shared");
    return { ...harness, lanes: [await acquire("shared"), await acquire("shared")] };
  }

  test("runs many attempts in one process, each with its own context and log", async () => {
    const { run, touch } = setUp({ parallelism: 1 });
    const running = Array.from({ length: 200 }, (_, index) => run(["waits", "go", `hello ${index}`], "shared"));
    await run(["pid"], "shared");
    touch("go");
    const results = await Promise.all(running);
    expect(new Set(results.map(({ value }) => value)).size).toBe(1);
    for (const [index, { log }] of results.entries()) {
      expect(await log()).toMatch(new RegExp(`^hello ${index}\n\\S+Z INFO done \\[ ${index} ]\n$`));
    }
  });

  test.skipIf(availableParallelism() < 2)(
    "adds processes while attempts keep them busy, up to one for each core",
    async () => {
      const { run } = setUp();
      const pids = new Set<number>();
      const computeUntil = async (isDone: () => boolean) => {
        while (!isDone()) pids.add((await run(["computes", 20], "shared")).value);
      };
      let more = 12;
      await Promise.all(Array.from({ length: 6 }, () => computeUntil(() => pids.size > 1 && more-- <= 0)));
      expect(pids.size).toBeGreaterThan(1);
      expect(pids.size).toBeLessThanOrEqual(availableParallelism());
    },
  );

  test.skipIf(availableParallelism() < 2)(
    "spreads a burst that computes, and not one that is light",
    { retry: 2 },
    async () => {
      const { run } = setUp();
      const pidsOf = async (count: number, step: Step) =>
        new Set(
          (await Promise.all(Array.from({ length: count }, () => run(step, "shared")))).map(({ value }) => value),
        );
      expect((await pidsOf(2, ["computes", 1500])).size).toBe(2);
      expect((await pidsOf(50, ["pid"])).size).toBe(1);
    },
  );

  test.each<Step>([
    { task: "exits" },
    { task: "rejects" },
    { task: "throwsInMicrotask" },
    { task: "waits", args: ["never"], timeout: 20 },
  ])("keeps the others running when one attempt does %j", async (step) => {
    const { run, touch } = setUp();
    const [other, faulty] = [run(["waits", "go"], "shared"), run(step, "shared")];
    expect((await faulty).outcome.type).toBe("failed");
    touch("go");
    expect((await other).outcome.type).toBe("success");
  });

  test("keeps the result of an attempt that ended just before another took the process down", async () => {
    const { start, lanes } = await setUpTwoLanes();
    const results = await Promise.all([start(lanes[0]!, [["pid"]]).result, start(lanes[1]!, [["killedSoon"]]).result]);
    expect(results).toMatchObject([{ outcome: { type: "success" } }, { error: { name: "ProcessKilled" } }]);
  });

  test("aborts an attempt that blocks the process from its start, and gives back one that never began", async () => {
    const { start, file, lanes } = await setUpTwoLanes();
    const results = [start(lanes[0]!, [["spins"]]).result, start(lanes[1]!, [["pid"]]).result];
    await expect.poll(() => fs.existsSync(file("pids"))).toBe(true);
    lanes[0]!.abort(0);
    expect(typesOf(await Promise.all(results))).toEqual(["aborted", "unstarted"]);
  });

  test("interrupts the others when a busy loop must be killed", async () => {
    // The attempt's own timeout must count from the end of its load, in place of `callTimeout`.
    const { run } = setUp({ killGrace: 1, callTimeout: 3_600_000, parallelism: 1 });
    const results = await Promise.all([run(["waits", "go"], "shared"), run({ task: "spins", timeout: 20 }, "shared")]);
    expect(results).toMatchObject([
      { outcome: { type: "interrupted", message: expect.stringContaining('blocked when "spins" had to stop') } },
      { error: { name: "TimeoutError" } },
    ]);
  });
});

describe("the pool", () => {
  test("gives a process to each of several tasks that wait for each other, up to the parallelism", async () => {
    const { run } = setUp({ parallelism: 5 });
    const results = await Promise.all(Array.from({ length: 12 }, () => run(["meets", 5])));
    expect(new Set(results.map(({ value }) => value)).size).toBe(5);
  });

  test("ends an idle process of another build to make room", async () => {
    const { run } = setUp({ parallelism: 1 });
    const [old, fresh] = [await run(["pid"]), await run(["pid"], "process", "b2")];
    await expect.poll(() => [isRunning(old.value), isRunning(fresh.value)]).toEqual([false, true]);
  });

  test("ends a process that stays idle", async () => {
    const { run } = setUp({ idleTimeout: 200 });
    const { value: pid } = await run(["pid"]);
    await expect.poll(() => isRunning(pid)).toBe(false);
    expect((await run(["pid"])).outcome.type).toBe("success");
  });
});
