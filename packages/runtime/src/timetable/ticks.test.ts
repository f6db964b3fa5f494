import { parseCron } from "@taskflow/sdk/cron";
import { expect, test } from "vitest";
import { nextTicks, type Scheduled, ticksOf } from "./ticks.js";

const dates = (dag: Omit<Scheduled, "id">, after: string, count: number) =>
  nextTicks({ id: "dag", ...dag }, Date.parse(after), count).map(({ logicalDate }) => logicalDate.slice(5, 16));

test("ticks at startDate and endDate count, and none outside them", () => {
  const dag = { schedule: { cron: "@daily" }, startDate: "2024-01-02T00:00:00Z", endDate: "2024-01-04T00:00:00Z" };
  expect(dates(dag, "2020-01-01", 9)).toEqual(["01-02T00:00", "01-03T00:00", "01-04T00:00"]);
  const ticks = ticksOf({ id: "dag", ...dag })!;
  expect(ticks.latest(Date.parse("2030-01-01"))).toBe(Date.parse(dag.endDate));
  expect(ticks.latest(Date.parse("2024-01-03T00:00:00.500Z"))).toBe(Date.parse("2024-01-03"));
  expect(ticks.latest(Date.parse(dag.startDate) - 1)).toBeUndefined();
});

test("every counts from startDate, or else from the epoch", () => {
  const schedule = { every: 15 * 60_000 };
  expect(dates({ schedule }, "2024-01-01T10:07Z", 2)).toEqual(["01-01T10:15", "01-01T10:30"]);
  expect(dates({ schedule, startDate: "2023-01-01T00:05:00Z" }, "2024-01-01T10:07Z", 1)).toEqual(["01-01T10:20"]);
});

test("several times in a gap run once, as it ends", () => {
  const dag = { schedule: { cron: "*/20 2,3 * * *" }, timezone: "America/New_York" };
  expect(dates(dag, "2024-03-10T00:00Z", 4)).toEqual(["03-10T07:00", "03-10T07:20", "03-10T07:40", "03-11T06:00"]);
});

test.each([
  ["30 23 * * *", ["03-28T01:30", "03-29T01:00", "03-30T00:30"]],
  ["0 23 * * SAT", ["03-29T01:00", "04-05T00:00", "04-12T00:00"]],
  ["0 0,22,23 28,29 3 *", ["03-28T02:00", "03-29T00:00", "03-29T01:00", "03-29T23:00"]],
])("%s keeps its tick in a gap that ends at midnight", (cron, expected) => {
  const dag = { id: "dag", schedule: { cron }, timezone: "America/Nuuk" };
  const ticks = nextTicks(dag, Date.parse("2026-03-28T00:00Z"), expected.length);
  expect(ticks.map(({ logicalDate }) => logicalDate.slice(5, 16))).toEqual(expected);
  expect(ticks.slice(1).map(({ dataInterval }) => dataInterval.start.slice(5, 16))).toEqual(expected.slice(0, -1));
  expect(ticksOf(dag)!.latest(Date.parse("2026-03-29T01:00Z"))).toBe(Date.parse("2026-03-29T01:00Z"));
});

test("a DAG with no time schedule has no ticks", () => {
  expect([dates({}, "2024-01-01", 1), dates({ schedule: { assets: ["a"] } }, "2024-01-01", 1)]).toEqual([[], []]);
});

test.each(["@never", "* * * *", "61 * * * *", "2024-01-01T00:00:00", "* * * * * * *", ""])("%j is refused", (cron) => {
  expect(() => parseCron(cron)).toThrow(/is not a cron expression: .* Write five fields/);
});

test("a list has the ticks of all its crons, each once, and intervals that run from one to the next", () => {
  const dag = { id: "dag", schedule: { cron: ["0 6 * * *", "0 6,18 * * MON"] } };
  const ticks = nextTicks(dag, Date.parse("2024-01-01"), 3).map(({ dataInterval }) => Object.values(dataInterval));
  expect(ticks.map((ends) => ends.map((end) => end.slice(8, 13)).join())).toEqual([
    "31T06,01T06",
    "01T06,01T18",
    "01T18,02T06",
  ]);
});

test.each([
  ["Europe/Berlin", "2026-03-29"],
  ["Europe/Berlin", "2026-10-25"],
  ["America/Santiago", "2026-09-05"],
  ["America/Santiago", "2026-09-06"],
  ["America/Santiago", "2026-04-04"],
  ["America/Nuuk", "2026-03-28"],
  ["Australia/Lord_Howe", "2026-10-04"],
])("in %s, leaving out %s removes the ticks of that day and no other", (timezone, day) => {
  const local = new Intl.DateTimeFormat("sv", { timeZone: timezone });
  const from = Date.parse(day) - 86_400_000;
  for (const schedule of [{ cron: "*/30 * * * *" }, { every: 1_700_001 }]) {
    const all = nextTicks({ id: "dag", schedule, timezone }, from, 150).map(({ logicalDate }) => logicalDate);
    const kept = all.filter((date) => local.format(new Date(date)) !== day);
    const ticks = nextTicks(
      { id: "dag", schedule: { ...schedule, except: [day.slice(5)] }, timezone },
      from,
      kept.length,
    );
    expect(ticks.map(({ logicalDate }) => logicalDate)).toEqual(kept);
    expect(ticks.slice(1).map(({ dataInterval }) => dataInterval.start)).toEqual(kept.slice(0, -1));
  }
});
