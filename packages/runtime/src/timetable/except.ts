/** Takes the days that a schedule leaves out from its ticks. */
import { isLeftOut } from "@taskflow/sdk/cron";
import { type Series, wallClock } from "./cron-series.js";

const DAY = 86_400_000;
/** A search that has skipped this many days gives up, since `except` then covers every tick. */
const MOST_SKIPPED = 20_000;

/** The ticks of `series` that are on none of these days in the zone. */
export function withoutDays(series: Series, except: readonly string[], timezone = "UTC"): Series {
  const toSecond = wallClock(timezone);
  const wallAt = (time: number): number => toSecond(time) + (time - Math.floor(time / 1000) * 1000);
  const dayOf = (time: number): number => Math.floor(wallAt(time) / DAY);
  const sinceMidnight = (time: number): number => wallAt(time) - dayOf(time) * DAY;

  // On a day that a clock change shortens, counting by the clock overshoots into the next day. These two correct for that.
  const lastMoment = (time: number): number => {
    const end = time + DAY - sinceMidnight(time);
    const midnight = end - sinceMidnight(end);
    return (dayOf(midnight) > dayOf(time) ? midnight : end) - 1;
  };
  const firstMoment = (time: number): number => {
    const start = time - sinceMidnight(time);
    return dayOf(start) < dayOf(time) ? start + DAY - sinceMidnight(start) : start;
  };
  const search = (step: keyof Series, edge: (tick: number) => number) => (time: number) => {
    let tick = series[step](time);
    for (let skipped = 0; tick !== undefined && isLeftOut(except, wallAt(tick)); tick = series[step](edge(tick)))
      if (++skipped > MOST_SKIPPED) return undefined;
    return tick;
  };
  return { after: search("after", lastMoment), before: search("before", firstMoment) };
}
