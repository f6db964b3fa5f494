import { expect, test } from "vitest";
import { spareCoreGauge } from "./spare-core.js";

test("a core is spare only if it was idle just now", () => {
  let [idle, now] = [0, 0];
  const gauge = spareCoreGauge(
    () => idle,
    () => now,
  );
  const after = (elapsed: number, idleFor: number) => {
    now += elapsed;
    idle += idleFor;
    return gauge();
  };
  expect(after(0, 5000)).toBe(false);
  expect(after(60, 50)).toBe(true);
  expect(after(10, 0)).toBe(true);
  expect(after(50, 10)).toBe(false);
  expect(after(60_000, 100_000)).toBe(false);
});
