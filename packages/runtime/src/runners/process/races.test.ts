import fs from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import type { Lane } from "../types.js";
import type { Step } from "./fixtures/harness.js";
import { setUp } from "./fixtures/setup.js";

const action = fc.oneof(
  { arbitrary: fc.constantFrom("return", "print"), weight: 60 },
  { arbitrary: fc.constantFrom("sleep", "spin"), weight: 20 },
  { arbitrary: fc.constant("die"), weight: 1 },
);
const job = fc.record({
  steps: fc.array(fc.tuple(action, fc.nat(12)), { minLength: 1, maxLength: 12 }),
  isQuick: fc.boolean(),
  abortAfter: fc.oneof({ arbitrary: fc.constant(undefined), weight: 15 }, { arbitrary: fc.nat(15), weight: 1 }),
});

test("around a job's deadline, every attempt ends once, and one that is given back never ran", async () => {
  const { acquire, start, file } = setUp({ parallelism: 3, killGrace: 20 });
  const jobs = fc.sample(job, { seed: 7, numRuns: 200 }).map(async ({ steps, isQuick, abortAfter }, number) => {
    const lane = await acquire("process", "b1", isQuick);
    const { results } = start(
      lane,
      steps.map((step, index) => ["acts", `${number}.${index}`, ...step]),
    );
    if (abortAfter !== undefined) setTimeout(() => lane.abort(0), abortAfter);
    return (await Promise.all(results)).map((result, index) => ({
      ...result,
      id: `${number}.${index}`,
      action: steps[index]![0],
    }));
  });
  const attempts = (await Promise.all(jobs)).flat();

  const ran = fs.readFileSync(file("ran"), "utf8").split("\n");
  for (const { id, action, outcome, value, log } of attempts.filter((each) => each.outcome.type !== "aborted")) {
    const expected = outcome.type === "unstarted" ? ["unstarted", 0] : [action === "die" ? "failed" : "success", 1];
    expect([id, outcome.type, ran.filter((each) => each === id).length]).toEqual([id, ...expected]);
    if (outcome.type === "success") expect([value, await log()]).toEqual([id, action === "print" ? `${id}\n` : ""]);
  }
  expect(attempts.map(({ outcome }) => outcome.type)).toEqual(
    expect.arrayContaining(["success", "failed", "unstarted"]),
  );
});

/** Starts a job in the only process, and a second one behind it. */
async function followed(first: Step[]) {
  const harness = setUp({ parallelism: 1 });
  const { runner, acquire, start, run } = harness;
  await run(["pid"]);
  const ahead = start(await acquire(), first).results;
  const placement = { build: "b1", queue: "default", isolation: "process" } as const;
  expect(runner.acquire(placement)).toEqual({ type: "process" });
  const behind = start(runner.acquire(placement, true) as Lane, [["acts", "behind", "return", 0]]).result;
  expect(runner.acquire(placement, true)).toEqual({ type: "process" });
  const ran = () => fs.readFileSync(harness.file("ran"), "utf8").trim().split("\n");
  return { ...harness, ahead: Promise.all(ahead), behind, ran };
}

test("a quick job waits in the process of another, and runs after it", { retry: 3 }, async () => {
  const { ahead, behind, ran } = await followed([["acts", "ahead", "sleep", 2], ["pid"]]);
  expect((await behind).value).toBe("behind");
  expect((await ahead)[1]!.endedAt).toBeLessThanOrEqual((await behind).startedAt);
  expect(ran()).toEqual(["ahead", "behind"]);
});

test.each([
  ["sleep", "success"],
  ["spin", "success"],
  ["die", "failed"],
])("a job behind an attempt that does %s comes back unstarted, and never runs", async (action, type) => {
  const { ahead, behind, run, ran } = await followed([["acts", "ahead", action, 200], ["pid"]]);
  expect((await behind).outcome.type).toBe("unstarted");
  expect((await ahead)[0]!.outcome.type).toBe(type);
  expect((await run(["echo", 1])).value).toBe(1);
  expect(ran()).toEqual(["ahead"]);
});
