import { expect, it } from "vitest";
import { growthOf } from "./growth.js";

it.each([
  ["a steady climb", [1000, 1200, 1400, 1600, 1800, 2000, 2200, 2400, 2600], 2400 / 1400],
  ["a step, with failed runs between", [500, null, 500, 500, 500, 1500, null, 1500], 3],
  ["one slow run", [1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000, 9000], undefined],
  ["a few milliseconds", [2, 2, 2, 9, 9, 9], undefined],
  ["a task that grew faster", [900, 900, 900, 200, 200, 200], undefined],
])("judges %s", (_, series, factor) => {
  expect(growthOf(series)!.factor).toBe(factor);
});
