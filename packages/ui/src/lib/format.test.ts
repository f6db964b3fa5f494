import { afterEach, expect, it, vi } from "vitest";
import { formatBytes, formatDuration, formatRelative, parseWallClock, wallClock } from "./format.js";

afterEach(() => vi.unstubAllEnvs());

it.each([
  [0, "0ms"],
  [999.9, "999ms"],
  [4250, "4.2s"],
  [59_999, "59s"],
  [60_000, "1m"],
  [185_000, "3m 5s"],
  [3_605_000, "1h"],
  [187_200_000, "2d 4h"],
])("gives %d ms as %s", (ms, text) => {
  expect(formatDuration(ms)).toBe(text);
});

it("says how far away a time is", () => {
  expect([-300_000, 1000, 7_300_000].map((time) => formatRelative(time, 0))).toEqual(["5m ago", "just now", "in 2h"]);
});

it("gives sizes in decimal units", () => {
  expect([0, 1500, 100e6].map(formatBytes)).toEqual(["0 B", "1.5 kB", "100 MB"]);
});

it("shows and reads local times with the offset of their own date", () => {
  vi.stubEnv("TZ", "Europe/Berlin");
  expect(wallClock("2026-01-15T23:30:00Z", "local")).toBe("2026-01-16 00:30:00.000");
  expect(wallClock("2026-07-15T23:30:00Z", "local")).toBe("2026-07-16 01:30:00.000");
  expect(wallClock("2026-07-15T23:30:00Z", "utc")).toBe("2026-07-15 23:30:00.000");
  expect(parseWallClock("2026-07-16T01:30", "local")).toBe("2026-07-15T23:30:00.000Z");
  expect(parseWallClock("2026-07-16T01:30", "utc")).toBe("2026-07-16T01:30:00.000Z");
});
