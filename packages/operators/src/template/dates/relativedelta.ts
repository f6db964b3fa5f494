/** `dateutil.relativedelta`: a step along the calendar. */
import { refuse } from "../error.js";
import { callable, Callable } from "../python/callable.js";
import { dictOf } from "../python/containers.js";
import { countOf, expected, Instance, print, type Value } from "../python/values.js";
import { daysInMonth, FIELDS, fieldsFrom, momentOf, type ClockFields, type Moment } from "./moment.js";
import { DAY, HOUR, lengthOf, MINUTE, SECOND } from "./timedelta.js";

/** `MO`, or `FR(-1)` for the last Friday on or before a date. */
class Weekday extends Callable {
  constructor(
    readonly day: number,
    readonly nth = 1,
  ) {
    super(callable("n", (nth) => new Weekday(day, countOf(nth) || 1)).call);
  }
}

const RELATIVE = ["years", "months", "weeks", "days", "hours", "minutes", "seconds", "microseconds"];

export class RelativeDelta extends Instance {
  readonly kind = "a relativedelta";

  constructor(
    private readonly months: bigint,
    private readonly length: bigint,
    /** The fields that it sets, such as `day=1`. */
    private readonly fields: Partial<ClockFields> = {},
    private readonly weekday?: Weekday,
    /** Only the difference of two dates keeps its parts as dateutil does. */
    private readonly parts?: Record<string, bigint>,
  ) {
    super();
  }

  static between(end: Moment, start: Moment): RelativeDelta {
    if (end.offset !== 0n || start.offset !== 0n) refuse("relativedelta takes two dates in UTC, or without a time.");
    const direction = end.since(start, true) < 0n ? -1 : 1;
    let count = (end.fields.year - start.fields.year) * 12 + end.fields.month - start.fields.month;
    while (Number(end.clock - start.clockAfterMonths(count)) * direction < 0) count -= direction;
    const [months, length] = [BigInt(count), end.clock - start.clockAfterMonths(count)];
    if (length % SECOND !== 0n && length < 0n) refuse("relativedelta takes the later date first.");
    const time = { hours: (length / HOUR) % 24n, minutes: (length / MINUTE) % 60n, seconds: (length / SECOND) % 60n };
    const date = { years: months / 12n, months: months % 12n, weeks: length / DAY / 7n, days: length / DAY };
    return new RelativeDelta(months, length, {}, undefined, { ...date, ...time });
  }

  times(factor: bigint): RelativeDelta {
    return new RelativeDelta(this.months * factor, this.length * factor, this.fields, this.weekday);
  }

  addTo(date: Moment): Moment {
    const { year = date.fields.year, month = date.fields.month, day = date.fields.day, ...time } = this.fields;
    const hasTime = this.length % DAY !== 0n || Object.keys(time).length > 0;
    const start = hasTime && date.isDate ? date.withClock(date.clock, { isDate: false, isPendulum: false }) : date;
    const count = year * 12 + month - 1 + Number(this.months);
    const target = { year: Math.floor(count / 12), month: (count % 12) + 1 };
    const moved = start
      .withFields({ ...target, day: Math.min(day, daysInMonth(target.year, target.month)), ...time })
      .plus(this.length);
    if (!this.weekday) return moved;
    const direction = Math.sign(this.weekday.nth);
    const days = (Math.abs(this.weekday.nth) - 1) * 7 + (((this.weekday.day - moved.weekday) * direction + 7) % 7);
    return moved.plus(BigInt(days * direction) * DAY);
  }

  override attribute(name: string): Value | undefined {
    return this.attributeNames().includes(name) ? this.parts?.[name] : undefined;
  }

  override attributeNames(): string[] {
    return Object.keys(this.parts ?? {});
  }

  override isTruthy(): boolean {
    return this.months !== 0n || this.length !== 0n || Object.keys(this.fields).length > 0 || !!this.weekday;
  }
}

function weekdayOf(value: Value | undefined): Weekday | undefined {
  if (value === undefined || value === null || value instanceof Weekday) return value ?? undefined;
  return countOf(value) >= 0 && countOf(value) < 7 ? new Weekday(countOf(value)) : expected("a weekday, 0 to 6", value);
}

const relativedelta = callable("dt1? dt2? **", (end = null, start = null, keywords) => {
  if (end !== null) return RelativeDelta.between(momentOf(end), momentOf(start));
  const given = Object.fromEntries(
    dictOf(keywords)
      .entries()
      .map(([key, value]) => [print(key), value]),
  );
  const known = [...RELATIVE, ...FIELDS, "weekday"];
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  if (unknown) refuse(`relativedelta takes (${known.join(", ")}), not "${unknown}".`);
  const { years = 0n, months = 0n, weeks = 0n, days = 0n, hours, minutes, seconds, microseconds, weekday } = given;
  const fields = fieldsFrom(FIELDS.map((name) => given[name]));
  const { year = 1, month = 1, day = 1 } = fields;
  if (Math.min(year, month, day) < 1 || month > 12) refuse("relativedelta's year, month or day is out of range.");
  const length = BigInt(countOf(weeks) * 7 + countOf(days)) * DAY + lengthOf({ hours, minutes, seconds, microseconds });
  return new RelativeDelta(BigInt(countOf(years) * 12 + countOf(months)), length, fields, weekdayOf(weekday));
});

export const RELATIVEDELTA_MODULE: Record<string, Value> = {
  relativedelta,
  ...Object.fromEntries(["MO", "TU", "WE", "TH", "FR", "SA", "SU"].map((name, day) => [name, new Weekday(day)])),
};
