import { expect, test } from "vitest";
import { CoreUse } from "./core-use.js";

test("tells how many cores the latest attempts kept busy, and forgets them once none ends", () => {
  let now = 0;
  const use = new CoreUse(() => now);
  expect(use.cores).toBe(0);
  for (; now < 2000; now += 2) use.add(3);
  expect(use.cores).toBeCloseTo(1.5, 1);
  now += 1000;
  expect(use.cores).toBeLessThan(0.05);
});
