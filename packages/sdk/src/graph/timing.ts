/** A DAG's schedule, time zone and dates, which are checked together because the zone gives the others their meaning. */
import { DURATION_FORMS, parseDuration } from "../duration.js";
import type { DagManifest, ScheduleManifest } from "../manifest.js";
import { parseDate } from "../parse-date.js";
import { suggest } from "../suggest.js";
import { isZone } from "../zone.js";
import { checkAssetSchedule } from "./asset-schedule.js";
import type { Report } from "./problems.js";
import { accept, isName, name, type Rule, type Rules } from "./rules.js";
import { checkCrons, checkExcept } from "./time-schedule.js";
import { describe, isPlainObject } from "./values.js";

export interface Timing {
  /** `false` for an explicit `null`. */
  schedule?: string | unknown[] | Record<string, unknown> | false;
  timezone?: string;
  startDate?: string | Date;
  endDate?: string | Date;
}
type Refuse = (field: keyof Timing, message: string, fix: string) => undefined;

const date: Rule<string | Date> = accept("a Date or an ISO string", (value) => value instanceof Date || isName(value));

export const TIMING_RULES: Rules<Timing> = {
  schedule: {
    expected: "a cron expression, a list of them, { cron }, { every } or { assets }",
    parse: (value) =>
      value === null
        ? false
        : typeof value === "string" || Array.isArray(value) || isPlainObject(value)
          ? value
          : undefined,
  },
  timezone: name,
  startDate: date,
  endDate: date,
};

/** The options, with their timing in the manifest's form. */
export function checkTiming<T extends Timing>(
  options: T,
  report: Report,
): Omit<T, keyof Timing> & Pick<DagManifest, keyof Timing> {
  const refuse: Refuse = (field, message, fix) => {
    report({ code: "invalid-schedule", message, fix, field });
  };
  const { schedule: givenSchedule, timezone: givenZone, startDate: start, endDate: end, ...others } = options;
  const timezone = givenZone && checkZone(givenZone, refuse);
  const schedule =
    givenSchedule === undefined || givenSchedule === false ? undefined : checkSchedule(givenSchedule, refuse);
  const startDate = start && checkDate("startDate", start, timezone, refuse);
  const endDate = end && checkDate("endDate", end, timezone, refuse);
  if (startDate && endDate && endDate < startDate) {
    refuse("endDate", `endDate (${endDate}) is before startDate (${startDate}).`, "Swap them, or leave one out.");
  }
  return {
    ...others,
    ...(schedule && { schedule }),
    ...(timezone && { timezone }),
    ...(startDate && { startDate }),
    ...(endDate && { endDate }),
  };
}

function checkZone(zone: string, refuse: Refuse): string | undefined {
  if (isZone(zone)) return zone;
  return refuse("timezone", `There is no time zone "${zone}".`, suggest(zone, Intl.supportedValuesOf("timeZone")));
}

function checkSchedule(
  schedule: string | unknown[] | Record<string, unknown>,
  refuse: Refuse,
): ScheduleManifest | undefined {
  if (typeof schedule === "string" || Array.isArray(schedule)) return checkCrons(schedule, undefined, refuse);
  if ("assets" in schedule) {
    const { assets, perDate, ...time } = schedule;
    const onAssets = checkAssetSchedule(assets, perDate, (message, fix) => refuse("schedule", message, fix));
    return onAssets && { ...(Object.keys(time).length > 0 && checkSchedule(time, refuse)), ...onAssets };
  }
  const { every, cron, except } = schedule;
  switch (Object.keys(schedule).sort().join()) {
    case "cron":
    case "cron,except":
      return checkCrons(cron, except, refuse);
    case "every":
    case "every,except": {
      const interval = parseDuration(every);
      if (interval) return { every: interval, ...checkExcept(except, refuse) };
      return refuse("schedule", `schedule.every cannot be ${describe(every)}.`, `Give ${DURATION_FORMS}, above zero.`);
    }
    default:
      return refuse(
        "schedule",
        "A schedule object has cron or every, which take except, or assets, or one of those two beside assets.",
        'Write { cron: "@daily", except: ["12-25"] }, { every: "15m" } or { assets: ["uri"] }.',
      );
  }
}

function checkDate(
  field: keyof Timing,
  value: string | Date,
  zone: string | undefined,
  refuse: Refuse,
): string | undefined {
  return (
    parseDate(value, zone)?.toISOString() ??
    refuse(
      field,
      `${field} is ${describe(value)}, which is not a valid date.`,
      'Write it as "2026-01-31" or "2026-01-31T06:00:00Z".',
    )
  );
}
