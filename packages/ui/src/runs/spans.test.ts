import type { Timeline } from "@taskflow/server/api/types";
import { expect, it } from "vitest";
import { axisTicks, spansByTask } from "./spans.js";

const at = (ms: number) => new Date(ms).toISOString();

it("parts waiting from running, and lets what has not ended last until now", () => {
  const timeline = {
    earlier: [{ id: "a", state: "failed", queuedAt: at(0), startedAt: at(0), endedAt: at(5) }],
    tasks: [
      { id: "a", state: "running", queuedAt: at(10), startedAt: at(30), endedAt: null },
      { id: "b", state: "queued", queuedAt: at(40), startedAt: null, endedAt: null },
      { id: "c", state: "skipped", queuedAt: null, startedAt: null, endedAt: at(7) },
    ],
  } as Timeline;
  const spans = [...spansByTask(timeline, 100).values()].map((row) =>
    row.map(({ kind, start, end }) => `${kind} ${start}-${end}`),
  );
  expect(spans).toEqual([["work 0-5", "wait 10-30", "work 30-100"], ["wait 40-100"], []]);
});

it("puts a few round ticks on an axis of any length", () => {
  expect(axisTicks(70_000, 6)).toEqual([0, 15_000, 30_000, 45_000, 60_000]);
  expect(axisTicks(1, 6)).toEqual([0]);
  expect(axisTicks(400 * 86_400_000, 6)).toHaveLength(6);
});
