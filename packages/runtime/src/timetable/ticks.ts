/** When a DAG's time schedule ticks. Times are epoch milliseconds. */
import { ONCE } from "@taskflow/sdk/cron";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { DagManifest } from "@taskflow/sdk/manifest";
import type { Tick } from "../store/schedules.js";
import { type Series, unionOf, zonedSeries } from "./cron-series.js";
import { withoutDays } from "./except.js";

/** A tick as the command line and the API show it. */
export interface TickJson {
  logicalDate: string;
  dataInterval: { start: string; end: string };
}

/** What decides a DAG's ticks. */
export type Scheduled = Pick<DagManifest, "id" | "schedule" | "timezone" | "startDate" | "endDate">;

/** The ticks between `startDate` and `endDate`. */
export interface Ticks {
  /** The first that is later than `time`. */
  after(time: number): number | undefined;
  /** The last that is no later than `time`. */
  latest(time: number): number | undefined;
  at(logicalDate: number): Tick;
}

const MOST_CACHED_CRONS = 5000;
/** The most ticks that `nextTicks` lists. */
const MOST_NEXT_TICKS = 10_000;
const LAST_DATE = 8.64e15;

const crons = new Map<string, Series>();

/** A DAG's ticks, or `undefined` if it has no time schedule. */
export function ticksOf({ schedule, timezone, startDate, endDate }: Scheduled): Ticks | undefined {
  if (!schedule || !("cron" in schedule || "every" in schedule)) return undefined;
  const start = startDate === undefined ? undefined : Date.parse(startDate);
  const end = endDate === undefined ? LAST_DATE : Date.parse(endDate);
  const named =
    "cron" in schedule
      ? unionOf([schedule.cron].flat().map((cron) => (cron === ONCE ? onceSeries(start) : cronSeries(cron, timezone))))
      : everySeries(schedule.every, start ?? 0);
  const series = schedule.except ? withoutDays(named, schedule.except, timezone) : named;
  const within = (tick: number | undefined): number | undefined =>
    tick !== undefined && tick >= (start ?? -LAST_DATE) && tick <= end ? tick : undefined;
  return {
    after: (time) => within(series.after(start === undefined ? time : Math.max(time, start - 1))),
    latest: (time) => within(series.before(Math.min(time, end) + 1)),
    at: (logicalDate) => ({ logicalDate, intervalStart: series.before(logicalDate) ?? logicalDate }),
  };
}

/** `ticksOf`, for a request that makes no sense without a time schedule. */
export function requireTicks(dag: Scheduled): Ticks {
  const ticks = ticksOf(dag);
  if (ticks) return ticks;
  throw new TaskflowError(
    "invalid",
    `DAG "${dag.id}" has no time schedule. Give it a \`schedule\` with a cron expression or \`{ every }\`.`,
  );
}

/** Up to `count` ticks later than `after`; none for a DAG with no time schedule. */
export function nextTicks(dag: Scheduled, after: number, count: number): TickJson[] {
  if (count > MOST_NEXT_TICKS) throw new TaskflowError("invalid", `Ask for at most ${MOST_NEXT_TICKS} ticks.`);
  const ticks = ticksOf(dag);
  const found: TickJson[] = [];
  for (let time = ticks?.after(after); time !== undefined && found.length < count; time = ticks!.after(time)) {
    found.push(tickJson(ticks!.at(time)));
  }
  return found;
}

export function tickJson({ logicalDate, intervalStart }: Tick): TickJson {
  const end = new Date(logicalDate).toISOString();
  return { logicalDate: end, dataInterval: { start: new Date(intervalStart).toISOString(), end } };
}

export function isOnce({ schedule }: Scheduled): boolean {
  return schedule !== undefined && "cron" in schedule && schedule.cron === ONCE;
}

/** Without a `startDate`, only `timeSource` knows the tick. */
function onceSeries(tick: number | undefined): Series {
  return {
    after: (time) => (tick !== undefined && tick > time ? tick : undefined),
    before: (time) => (tick !== undefined && tick < time ? tick : undefined),
  };
}

function everySeries(every: number, anchor: number): Series {
  const step = Math.max(1, Math.round(every));
  return {
    after: (time) => anchor + (Math.floor((time - anchor) / step) + 1) * step,
    before: (time) => anchor + (Math.ceil((time - anchor) / step) - 1) * step,
  };
}

/** DAGs with the same cron share one series, whose last answers serve the next DAG that ticks at the same time. */
function cronSeries(expression: string, timezone = "UTC"): Series {
  const key = `${timezone} ${expression}`;
  const known = crons.get(key);
  if (known) return known;
  const cron = zonedSeries(expression, timezone);
  let asked = Infinity;
  let next: number | undefined;
  let before: [time: number, tick: number | undefined] | undefined;
  const series: Series = {
    after(time) {
      if (time < asked || time >= (next ?? Infinity)) next = cron.after((asked = time));
      return next;
    },
    before(time) {
      if (before?.[0] !== time) before = [time, cron.before(time)];
      return before[1];
    },
  };
  if (crons.size >= MOST_CACHED_CRONS) crons.clear();
  crons.set(key, series);
  return series;
}
