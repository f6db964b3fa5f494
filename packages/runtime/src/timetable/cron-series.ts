import { parseCron } from "@taskflow/sdk/cron";

const DAY = 86_400_000;
/** A parsed expression holds a table of 10,000 years, 80 kB, so a server cannot keep one for every DAG. */
const MOST_PARSED = 4;

/** Not a Map: one that is cleared often keeps its old entries until a full collection. */
const parsed: { key: string; cron: ReturnType<typeof parseCron> }[] = [];

function cronOf(expression: string, timezone: string): ReturnType<typeof parseCron> {
  const key = `${timezone} ${expression}`;
  const known = parsed.find((each) => each.key === key);
  if (known) return known.cron;
  const cron = parseCron(expression, timezone);
  if (parsed.push({ key, cron }) > MOST_PARSED) parsed.shift();
  return cron;
}

/** Ticks without bounds. */
export interface Series {
  after(time: number): number | undefined;
  before(time: number): number | undefined;
}

/**
 * The ticks of a cron expression in a zone. Croner runs a time that a clock change skips as the gap ends, but only
 * within the same day. Where clocks jump from 23:00 to midnight, as in America/Nuuk, this puts the dropped tick back.
 */
export function zonedSeries(expression: string, timezone: string): Series {
  const series = seriesOf(expression, timezone);
  const hours = cronOf(expression, timezone).getPattern()!.split(" ")[2]!;
  if (timezone === "UTC" || !hours.endsWith("23")) return series;

  const wallTimes = seriesOf(expression, "UTC");
  const wallAt = wallClock(timezone);
  /** The midnight that follows a wall time, if clocks jump over that time to reach it. */
  const gapEnd = (wall: number | undefined): number | undefined => {
    if (wall === undefined) return undefined;
    const midnight = Math.floor(wall / DAY + 1) * DAY;
    const end = midnight - (wallAt(midnight + DAY) - (midnight + DAY));
    return wallAt(end) === midnight && wallAt(end - 1) < wall ? end : undefined;
  };
  return {
    after: (time) => gapEnd(wallTimes.after(wallAt(time))) ?? series.after(time),
    before: (time) => gapEnd(wallTimes.before(wallAt(time - 1) + 1)) ?? series.before(time),
  };
}

/** The ticks of all of these. One that several name counts once. */
export function unionOf(all: readonly Series[]): Series {
  const nearest = (step: keyof Series, pick: typeof Math.min) => (time: number) => {
    const ticks = all.flatMap((series) => series[step](time) ?? []);
    return ticks.length > 0 ? pick(...ticks) : undefined;
  };
  return all.length === 1 ? all[0]! : { after: nearest("after", Math.min), before: nearest("before", Math.max) };
}

/** A format takes long to make. */
const clocks = new Map<string, Intl.DateTimeFormat>();

/** Gives the wall time of an instant: the clock's reading in the zone, to the second, taken as if it were UTC. */
export function wallClock(timezone: string): (time: number) => number {
  const clock =
    clocks.get(timezone) ??
    new Intl.DateTimeFormat("sv", { timeZone: timezone, dateStyle: "short", timeStyle: "medium" });
  clocks.set(timezone, clock);
  return (time) => Date.parse(`${clock.format(time)}Z`);
}

function seriesOf(expression: string, timezone: string): Series {
  return {
    after: (time) => cronOf(expression, timezone).nextRun(new Date(time))?.getTime(),
    before: (time) => cronOf(expression, timezone).previousRuns(1, new Date(time))[0]?.getTime(),
  };
}
