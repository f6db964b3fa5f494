import { nextTicks } from "@taskflow/runtime/timetable/ticks";
import { expect, test } from "vitest";
import { readCases } from "./support/case.js";

interface ScheduleCase {
  name: string;
  cron?: string;
  every_seconds?: number;
  timezone: string;
  start: string;
  /** The run's time, and the start and end of its interval. */
  expected: [string, string, string][];
}

const MINUTE = 60_000;
const DAY = 86_400_000;

/** How far a zone's clocks are ahead of UTC at an instant. */
function offsetAt(timeZone: string, time: number): number {
  return Date.parse(`${new Date(time).toLocaleString("sv", { timeZone }).replace(" ", "T")}Z`) - time;
}

/** Where we put a tick that Airflow put at `time`, for a cron that does not name every hour. */
function moved({ cron, timezone }: ScheduleCase, time: number, namesWallTime: (wall: number) => boolean): number {
  if (!cron) return time;
  const offset = offsetAt(timezone, time);
  const shift = offset - offsetAt(timezone, time - DAY);
  const justChanged = shift !== 0 && offsetAt(timezone, time - Math.abs(shift)) !== offset;
  const everyHour = Array.from(
    { length: 24 },
    (_, hour) => Math.floor((time + offset) / DAY) * DAY + ((time + offset) % 3_600_000) + hour * 3_600_000,
  ).every(namesWallTime);
  if (!justChanged || everyHour) return time;
  // A repeated time runs on its first occurrence, and a skipped one as the gap ends.
  if (shift < 0) return time + shift;
  if (namesWallTime(time + offset)) return time;
  while (offsetAt(timezone, time - MINUTE) === offset) time -= MINUTE;
  return time;
}

test.each(readCases<ScheduleCase>("schedules").map((each) => [each.name, each] as const))("%s", (_name, given) => {
  const { cron, every_seconds, timezone, start, expected } = given;
  const schedule = cron ? { cron } : { every: every_seconds! * 1000 };
  const namesWallTime = (wall: number) =>
    Date.parse(nextTicks({ id: "wall", schedule }, wall - 1, 1)[0]!.logicalDate) === wall;
  const recorded = [expected[0]![1], ...expected.map(([time]) => time)];
  const ticks = [
    ...new Set(recorded.map((time) => new Date(moved(given, Date.parse(time), namesWallTime)).toISOString())),
  ];

  // Our first run is for the first tick, which in Airflow only opens the first interval.
  const dag = { id: "case", schedule, timezone, startDate: new Date(start).toISOString() };
  const [first, ...rest] = nextTicks(dag, 0, ticks.length);
  expect(first!.logicalDate).toBe(ticks[0]);
  expect(rest).toEqual(
    ticks.slice(1).map((end, index) => ({ logicalDate: end, dataInterval: { start: ticks[index], end } })),
  );
});
