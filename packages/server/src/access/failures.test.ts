import { expect, it } from "vitest";
import { FailedSignIns } from "./failures.js";

it("doubles the wait from the tenth wrong token on, up to five minutes, and forgets", () => {
  const failures = new FailedSignIns();
  const waits = Array.from({ length: 20 }, (_, guess) => {
    failures.add("a", `guess ${guess}`, 0);
    return failures.wait("a", 0) / 1000;
  });
  expect(waits.slice(8)).toEqual([0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
  failures.add("a", "later", 15 * 60_000);
  expect(failures.wait("a", 15 * 60_000)).toBe(0);
});

it("counts a repeated token once", () => {
  const failures = new FailedSignIns();
  for (let tries = 0; tries < 50; tries++) failures.add("a", "revoked", 0);
  expect(failures.wait("a", 0)).toBe(0);
});
