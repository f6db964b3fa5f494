import { expect, it } from "vitest";
import { NoteTaker } from "./notes.js";
import type { WorkScope } from "./scope.js";

it("notes each source once, and does not search the earlier ones for it", () => {
  const notes = new NoteTaker({ ended: false } as WorkScope);
  let looks = 0;
  const sources = Array.from({ length: 1000 }, (_, index) => ({
    get taskId() {
      looks++;
      return `task${index}`;
    },
    mapIndex: [1],
  }));
  notes.pulledAll(sources);
  notes.pulledAll(sources);
  expect(looks).toBeLessThan(10 * sources.length);
  notes.pulled("task0", [1, 5]);
  notes.pulled("task0", [10]);
  expect(notes.read()!.pulled!.slice(sources.length)).toEqual([{ taskId: "task0", mapIndex: [10] }]);
});
