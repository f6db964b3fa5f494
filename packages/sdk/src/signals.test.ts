import { expect, test } from "vitest";
import { fail, notYet, signalOf, skip } from "./signals.js";

const thrownBy = (body: () => void) =>
  Promise.resolve()
    .then(body)
    .catch((error: unknown) => error);

test("each signal is recognised, with its times in milliseconds", async () => {
  const bodies = [
    () => skip("no files"),
    () => fail("no key"),
    () => notYet(),
    () => notYet({ every: "30s", timeout: "1h" }),
  ];
  expect((await Promise.all(bodies.map(thrownBy))).map(signalOf)).toEqual([
    { type: "skip", message: "no files" },
    { type: "fail", message: "no key" },
    { type: "notYet", every: 60_000 },
    { type: "notYet", every: 30_000, timeout: 3_600_000 },
  ]);
});

test("a failure's stack starts at the caller", async () => {
  const { stack } = (await thrownBy(() => fail("no key"))) as Error;
  expect(stack?.split("\n").slice(0, 2)).toEqual(["TaskFailed: no key", expect.stringContaining("signals.test.ts")]);
});

test("other thrown values are no signals", () => {
  expect([new Error("x"), "text", null, undefined].map(signalOf)).toEqual([undefined, undefined, undefined, undefined]);
});
