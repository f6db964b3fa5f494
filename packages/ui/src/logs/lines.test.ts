import fc from "fast-check";
import { expect, it } from "vitest";
import { extend, linesOf, parseLine } from "./lines.js";

const rangeOf = (log: string, start: number, end: number) => ({
  attempt: 1,
  text: log.slice(start, end),
  start,
  end,
  size: log.length,
  live: false,
});

it("gives the same lines wherever the log was cut", () => {
  const property = fc.property(
    fc.string({ unit: fc.constantFrom("a", "b", "\n") }),
    fc.array(fc.nat()),
    (log, cuts) => {
      const ends = [...cuts.map((cut) => cut % (log.length + 1)).sort((a, b) => a - b), log.length];
      const lines = linesOf(ends.map((end, index) => rangeOf(log, ends[index - 1] ?? 0, end)));
      expect(lines.map(({ text }) => text)).toEqual(log === "" ? [] : log.replace(/\n$/, "").split("\n"));
      expect(new Set(lines.map(({ key }) => key)).size).toBe(lines.length);
    },
  );
  fc.assert(property, { seed: 1 });
});

it("slides the window, and ignores a range that does not touch it", () => {
  const [a, b, c, d] = [0, 2, 4, 6].map((start) => rangeOf("a\nb\nc\nd\n", start, start + 2));
  expect(extend([a!, b!], c!, 4)).toEqual([b, c]);
  expect(extend([b!, c!], a!, 4)).toEqual([a, b]);
  expect(extend([a!, b!], d!, 4)).toEqual([a, b]);
  expect(extend([a!, b!], b!, 4)).toEqual([a, b]);
});

it("shows a line as a terminal would leave it", () => {
  expect(parseLine("\u001B[31mred\u001B[0m\r")).toEqual({ text: "red" });
  expect(parseLine("10%\r50%\r100%")).toEqual({ text: "100%" });
});

it("finds the time and level, but not in what only looks like a time", () => {
  expect(parseLine("2026-01-02T03:04:05.006Z WARN slow")).toEqual({
    time: "2026-01-02T03:04:05.006Z",
    level: "warn",
    text: "slow",
  });
  expect(parseLine("2026-99-99T03:04:05.006Z WARN slow")).toEqual({ text: "2026-99-99T03:04:05.006Z WARN slow" });
});
