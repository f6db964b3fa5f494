import { expect, it } from "vitest";
import { awaitedDate } from "./awaited-date.js";
import { type Scheduled, ticksOf } from "./ticks.js";

const dateOf = (logicalDate: number, timezone: string | undefined, offset: object, other: Scheduled) =>
  awaitedDate({ logicalDate, timezone, ...offset }, other);
const DAY = 86_400_000;
const YESTERDAY = { offset: DAY, inDays: true } as const;

it.each(["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago"])(
  "finds the day before's tick around each change of the clocks in %s",
  async (timezone) => {
    for (const cron of ["0 6 * * *", "15 2 * * *", "30 1 * * *", "0 0 * * *"]) {
      const dag = { id: "d", schedule: { cron }, timezone };
      const ticks = ticksOf(dag)!;
      for (const change of ["03-08", "03-29", "04-05", "09-06", "10-04", "10-25", "11-01"]) {
        let before = ticks.after(Date.parse(`2026-${change}`) - 2 * DAY)!;
        for (let count = 0; count < 4; count++) {
          const tick = ticks.after(before)!;
          expect(await dateOf(tick, timezone, YESTERDAY, dag), `${cron} ${change}`).toEqual({ logicalDate: before });
          before = tick;
        }
      }
    }
  },
);

const SUMMER = Date.parse("2026-03-29T04:00Z");

it("counts hours as hours, and follows a schedule that ignores the clocks", async () => {
  const hourly = { id: "d", schedule: { cron: "0 * * * *" } };
  expect(await dateOf(SUMMER, "Europe/Berlin", { offset: DAY }, hourly)).toEqual({ logicalDate: SUMMER - DAY });
  expect((await dateOf(SUMMER, "Europe/Berlin", YESTERDAY, hourly)).logicalDate).toBe(Date.parse("2026-03-28T05:00Z"));
  const inUtc = { id: "d", schedule: { cron: "0 4 * * *" } };
  expect(await dateOf(SUMMER, "Europe/Berlin", YESTERDAY, inUtc)).toEqual({ logicalDate: SUMMER - DAY });
});

it("tells of a date that no tick names, unless there is no schedule", async () => {
  const daily = { id: "d", schedule: { cron: "0 0 * * *" } };
  expect((await dateOf(SUMMER, undefined, {}, daily)).noTick).toContain("before it is 2026-03-29T00:00:00.000Z");
  expect(await dateOf(SUMMER, undefined, {}, { id: "d" })).toEqual({ logicalDate: SUMMER });
});

it("counts days in the other DAG's zone if only that finds a tick, and says when a day is left out", async () => {
  const berlin = { id: "d", schedule: { cron: "0 6 * * *", except: ["03-29"] }, timezone: "Europe/Berlin" };
  expect(await dateOf(SUMMER, undefined, YESTERDAY, berlin)).toEqual({ logicalDate: Date.parse("2026-03-28T05:00Z") });
  expect((await dateOf(SUMMER, undefined, {}, berlin)).noTick).toContain("its schedule leaves that day out");
});
