import { CronDate } from "croner";

const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/;

/** The instant that a `Date` or an ISO string names. Text without an offset is a time in `timezone`. */
export function parseDate(value: string | Date, timezone = "UTC"): Date | undefined {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? undefined : value;
  const [, day, minutes = "00:00", seconds = ":00", offset] = ISO_DATE.exec(value) ?? [];
  // Date rolls 30 February over into March, so the day must survive a round trip.
  if (!day || new Date(day).toJSON()?.slice(0, 10) !== day) return undefined;
  const local = `${day}T${minutes}${seconds}`;
  const instant = parseDate(new Date(local + (offset ?? "Z")));
  return !instant || offset || timezone === "UTC" ? instant : new CronDate(local, timezone).getDate();
}
