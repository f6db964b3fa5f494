/** Counts the `offset` of a `waitFor` on a calendar, and finds the other DAG's tick for the result. */
import { isLeftOut } from "@taskflow/sdk/cron";
import { parseDate } from "@taskflow/sdk/parse-date";
import { wallClock } from "./cron-series.js";
import { type Scheduled, type Ticks, ticksOf } from "./ticks.js";

/** No zone moves its clocks by more. */
const LARGEST_SHIFT = 2 * 3_600_000;

/** `logicalDate` and `timezone` are the waiting run's, and `elapsed` is that date less the offset in real time. */
export function awaitedTick(
  waiter: { logicalDate: number; elapsed: number; timezone: string | undefined; inDays: boolean },
  other: Scheduled | undefined,
): { logicalDate: number; noTick?: string } {
  const { logicalDate, elapsed, timezone, inDays } = waiter;
  const onCalendarOf = (zone: string | undefined): number => {
    if (!inDays || !zone) return elapsed;
    const wall = new Date(wallClock(zone)(logicalDate) - (logicalDate - elapsed)).toISOString().slice(0, 19);
    return parseDate(wall, zone)!.getTime() + (logicalDate % 1000);
  };
  const onCalendar = onCalendarOf(timezone);
  const ticks = other && ticksOf(other);
  if (!ticks) return { logicalDate: onCalendar };

  // The ticks of `{ every }`, or of a cron in another zone, do not move with the waiting DAG's clocks.
  const tick = [onCalendar, elapsed, onCalendarOf(other.timezone)].find((date) => ticks.latest(date) === date);
  if (tick !== undefined) return { logicalDate: tick };
  // A tick at a time that the clocks skip has been moved, and either of the two dates may be such a one.
  const wallAt = inDays && timezone ? wallClock(timezone) : undefined;
  const isBesideChange = (time: number): boolean =>
    wallAt !== undefined && wallAt(time + LARGEST_SHIFT) - wallAt(time - LARGEST_SHIFT) !== 2 * LARGEST_SHIFT;
  const moved = ticks.latest(onCalendar + LARGEST_SHIFT);
  if (moved !== undefined && moved >= onCalendar - LARGEST_SHIFT && [logicalDate, onCalendar].some(isBesideChange))
    return { logicalDate: moved };
  return { logicalDate: onCalendar, noTick: noSuchTick(other, ticks, onCalendar) };
}

function noSuchTick({ id, schedule, timezone = "UTC" }: Scheduled, ticks: Ticks, date: number): string {
  const before = ticks.latest(date);
  const last = before === undefined ? "" : ` The last tick before it is ${new Date(before).toISOString()}.`;
  const except = (schedule && "except" in schedule && schedule.except) || [];
  const cause = isLeftOut(except, wallClock(timezone)(date))
    ? "its schedule leaves that day out"
    : "no tick of its schedule names that date";
  const problem = `"${id}" has no run for ${new Date(date).toISOString()}, and ${cause}.`;
  return `${problem}${last} Change the \`offset\`, or trigger "${id}" for that date and resume this run.`;
}
