import { expect, test } from "vitest";
import { exactDuration, formatDuration, parseDuration, toMilliseconds } from "./duration.js";

test("every unit is read", () => {
  expect(["500ms", "1.5s", "5m", "2h", "1d", 7].map(parseDuration)).toEqual([
    500, 1500, 300_000, 7_200_000, 86_400_000, 7,
  ]);
});

test.each(["5", "5 m", "-1s", "1w", "", -1, Number.NaN, Infinity])("%j is refused, naming the field", (value) => {
  expect(() => toMilliseconds(value, "retryDelay")).toThrow(/^retryDelay must be a duration/);
});

test("a duration is shown in its two largest units", () => {
  expect([250, 1550, 59_999, 125_000, 3_600_000, 97_200_000].map(formatDuration)).toEqual([
    "250ms",
    "1.5s",
    "59.9s",
    "2m 5s",
    "1h",
    "1d 3h",
  ]);
});

test("a limit is shown as it would be written, and is never rounded", () => {
  const written = ["0ms", "250ms", "1550ms", "90s", "5m", "36h", "2d"];
  expect(written.map((text) => exactDuration(parseDuration(text)!))).toEqual(written);
});
