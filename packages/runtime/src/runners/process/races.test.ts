import fs from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { setUp } from "./fixtures/setup.js";

const action = fc.oneof(
  { arbitrary: fc.constantFrom("return", "print"), weight: 60 },
  { arbitrary: fc.constantFrom("sleep", "spin"), weight: 20 },
  { arbitrary: fc.constant("die"), weight: 1 },
);
const job = fc.record({
  steps: fc.array(fc.tuple(action, fc.nat(12)), { minLength: 1, maxLength: 12 }),
  abortAfter: fc.oneof({ arbitrary: fc.constant(undefined), weight: 15 }, { arbitrary: fc.nat(15), weight: 1 }),
});

test("around a job's deadline, every attempt ends once, and one that is given back never ran", async () => {
  const { acquire, start, file } = setUp({ parallelism: 3, killGrace: 20 });
  const jobs = fc.sample(job, { seed: 7, numRuns: 200 }).map(async ({ steps, abortAfter }, number) => {
    const lane = await acquire();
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
