import { expect, it } from "vitest";
import type { Progress } from "../../store/rows.js";
import { nextStep } from "./next-step.js";

const thrown = { type: "failed", error: { name: "Error", message: "no" } } as const;
const lost = { type: "interrupted", message: "gone" } as const;

/** The delay before each retry, then the final state. */
function play(outcomes: Parameters<typeof nextStep>[0][], options: Parameters<typeof nextStep>[1]) {
  let progress: Progress = {};
  return outcomes.map((outcome) => {
    const step = nextStep(outcome, options, progress, { startedAt: 0, now: 0 });
    if (!("progress" in step)) return step.state;
    progress = step.progress;
    return progress.wakeAt;
  });
}

it("backs off up to the longest delay", () => {
  const options = { retries: 4, retryDelay: 100, retryBackoff: 3, maxRetryDelay: 1000 };
  expect(play(Array(5).fill(thrown), options)).toEqual([100, 300, 900, 1000, "failed"]);
});

it("does not retry after fail()", () => {
  expect(play([{ ...thrown, final: true }], { retries: 5 })).toEqual(["failed"]);
});

it("never restarts an interrupted attempt that has no retries", () => {
  expect(play([lost], {})).toEqual(["failed"]);
});

it("spends no retry on the first three interruptions", () => {
  expect(play(Array(5).fill(lost), { retries: 1, retryDelay: 50 })).toEqual([0, 0, 0, 50, "failed"]);
});

it("checks a sensor once more at its timeout, then fails it without a retry", () => {
  const check = (now: number) =>
    nextStep({ type: "not_yet", every: 40, timeout: 100 }, { retries: 3 }, {}, { startedAt: 0, now });
  expect(check(80)).toMatchObject({ state: "waiting", progress: { wakeAt: 100 } });
  expect(check(100)).toMatchObject({
    state: "failed",
    error: { name: "SensorTimeout", message: "The sensor was still not ready after its timeout of 100ms." },
  });
});
