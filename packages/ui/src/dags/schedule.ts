import type { Dag } from "@taskflow/server/api/types";

/** A DAG's schedule in words, with the time zone that a cron expression is read in. */
export function describeSchedule({ schedule, scheduleText, timezone }: Dag): string {
  if (!schedule || !scheduleText) return "Manual";
  return "cron" in schedule && /\d:\d/.test(scheduleText) ? `${scheduleText} (${timezone})` : scheduleText;
}

/** Whether a DAG runs by the clock, and so can be backfilled. */
export function hasTicks({ schedule }: Dag): boolean {
  return schedule !== null && ("cron" in schedule || "every" in schedule);
}
