/** Which logical date a `waitFor` waits for. */
import { parseDate } from "@taskflow/sdk/graph/timing";
import type { TaskManifest } from "@taskflow/sdk/manifest";
import { wallClock } from "./cron-series.js";
import { type Scheduled, ticksOf } from "./ticks.js";

export interface AwaitedDate {
  logicalDate: number;
  /** Set if the other DAG has a time schedule of which that date is no tick. It is the error for when there is no such run. */
  noTick?: string;
}

type Offset = Pick<Extract<TaskManifest, { kind: "waitFor" }>, "offset" | "inDays">;

/** No zone moves its clocks by more. */
const LARGEST_SHIFT = 2 * 3_600_000;

/** `logicalDate` and `timezone` are the waiting run's. */
export function awaitedDate(
  logicalDate: number,
  timezone: string | undefined,
  { offset = 0, inDays }: Offset,
  other: Scheduled | undefined,
): AwaitedDate {
  const elapsed = logicalDate - offset;
  const wallAt = inDays && timezone ? wallClock(timezone) : undefined;
  const wall = wallAt && new Date(wallAt(logicalDate) - offset).toISOString().slice(0, 19);
  const onCalendar = wall ? parseDate(wall, timezone)!.getTime() + (logicalDate % 1000) : elapsed;
  const ticks = other && ticksOf(other);
  if (!ticks) return { logicalDate: onCalendar };

  // The ticks of `{ every }`, or of a cron in another zone, do not move with these clocks.
  const tick = [onCalendar, elapsed].find((date) => ticks.latest(date) === date);
  if (tick !== undefined) return { logicalDate: tick };
  // A tick at a time that the clocks skip has been moved, and either of the two dates may be such a one.
  const isBesideChange = (time: number): boolean =>
    wallAt !== undefined && wallAt(time + LARGEST_SHIFT) - wallAt(time - LARGEST_SHIFT) !== 2 * LARGEST_SHIFT;
  const moved = ticks.latest(onCalendar + LARGEST_SHIFT);
  if (moved !== undefined && moved >= onCalendar - LARGEST_SHIFT && [logicalDate, onCalendar].some(isBesideChange))
    return { logicalDate: moved };
  return { logicalDate: onCalendar, noTick: noSuchTick(other.id, onCalendar, ticks.latest(onCalendar)) };
}

function noSuchTick(dagId: string, date: number, before: number | undefined): string {
  const last = before === undefined ? "" : ` The last tick before it is ${new Date(before).toISOString()}.`;
  const problem = `"${dagId}" has no run for ${new Date(date).toISOString()}, and no tick of its schedule names that date.`;
  return `${problem}${last} Change the \`offset\`, or trigger "${dagId}" for that date and resume this run.`;
}
