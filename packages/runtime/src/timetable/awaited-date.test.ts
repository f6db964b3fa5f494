import { expect, it } from "vitest";
import { awaitedDate } from "./awaited-date.js";
import { ticksOf } from "./ticks.js";

const DAY = 86_400_000;
const YESTERDAY = { offset: DAY, inDays: true } as const;

it.each(["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago"])(
  "finds the day before's tick around each change of the clocks in %s",
  (timezone) => {
    for (const cron of ["0 6 * * *", "15 2 * * *", "30 1 * * *", "0 0 * * *"]) {
      const dag = { id: "d", schedule: { cron }, timezone };
      const ticks = ticksOf(dag)!;
      for (const change of ["03-08", "03-29", "04-05", "09-06", "10-04", "10-25", "11-01"]) {
        let before = ticks.after(Date.parse(`2026-${change}`) - 2 * DAY)!;
        for (let count = 0; count < 4; count++) {
          const tick = ticks.after(before)!;
          expect(awaitedDate(tick, timezone, YESTERDAY, dag), `${cron} ${change}`).toEqual({ logicalDate: before });
          before = tick;
        }
      }
    }
  },
);

const SUMMER = Date.parse("2026-03-29T04:00Z");

it("counts hours as hours, and follows a schedule that ignores the clocks", () => {
  const hourly = { id: "d", schedule: { cron: "0 * * * *" } };
  expect(awaitedDate(SUMMER, "Europe/Berlin", { offset: DAY }, hourly)).toEqual({ logicalDate: SUMMER - DAY });
  expect(awaitedDate(SUMMER, "Europe/Berlin", YESTERDAY, hourly).logicalDate).toBe(Date.parse("2026-03-28T05:00Z"));
  const inUtc = { id: "d", schedule: { cron: "0 4 * * *" } };
  expect(awaitedDate(SUMMER, "Europe/Berlin", YESTERDAY, inUtc)).toEqual({ logicalDate: SUMMER - DAY });
});

it("tells of a date that no tick names, unless there is no schedule", () => {
  const daily = { id: "d", schedule: { cron: "0 0 * * *" } };
  expect(awaitedDate(SUMMER, undefined, {}, daily).noTick).toContain("before it is 2026-03-29T00:00:00.000Z");
  expect(awaitedDate(SUMMER, undefined, {}, { id: "d" })).toEqual({ logicalDate: SUMMER });
});
