import { expect, it } from "vitest";
import { roomFor } from "./capacity.js";

const workers = [
  { queues: ["spark", "quark"], concurrency: 2 },
  { queues: ["quark"], concurrency: 3 },
  { queues: ["mail"], concurrency: 1 },
];
const room = (queue: string, out: Record<string, number>) => roomFor(queue, workers, new Map(Object.entries(out)));

it("shares a worker's concurrency among its queues", () => {
  expect([room("quark", {}), room("quark", { spark: 2 }), room("quark", { spark: 1, quark: 4 })]).toEqual([5, 3, 0]);
});

it("counts another queue's jobs only where they cannot run elsewhere", () => {
  expect([room("spark", { quark: 3, mail: 5 }), room("spark", { quark: 4 })]).toEqual([2, 1]);
});

it("has no room on a queue that nobody serves", () => {
  expect(room("gpu", { spark: 1 })).toBe(0);
});
