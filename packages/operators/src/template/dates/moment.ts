/** Dates, with or without a time and a zone. */
import { precisionOf } from "@taskflow/sdk/timestamp";
import { refuse } from "../error.js";
import { floorDivide, modulo } from "../python/numbers.js";
import { countOf, expected, Instance, type Value } from "../python/values.js";
import { DAY, digits, HOUR, MINUTE, SECOND, timeText } from "./timedelta.js";
import { offsetText, UTC, type Zone } from "./zone.js";

export const FIELDS = ["year", "month", "day", "hour", "minute", "second", "microsecond"] as const;
export type ClockFields = Record<(typeof FIELDS)[number], number>;

/** A day past the end of its month runs on into the next. */
function midnightOf(year: number, month: number, day: number): Date {
  return new Date(new Date(0).setUTCFullYear(year, month - 1, day));
}

export const daysInMonth = (year: number, month: number): number => midnightOf(year, month + 1, 0).getUTCDate();

/** What a clock that shows these fields reads, in microseconds since 1970. */
export function clockOf(fields: Partial<ClockFields>): bigint {
  const { year = 1900, month = 1, day = 1, hour = 0, minute = 0, second = 0, microsecond = 0 } = fields;
  const check = (name: string, value: number, least: number, most: number): bigint =>
    value >= least && value <= most ? BigInt(value) : refuse(`the ${name} must be from ${least} to ${most}.`);
  check("year", year, 1, 9999);
  check("month", month, 1, 12);
  check("day", day, 1, daysInMonth(year, month));
  const time = check("hour", hour, 0, 23) * HOUR + check("minute", minute, 0, 59) * MINUTE;
  const seconds = check("second", second, 0, 59) * SECOND + check("microsecond", microsecond, 0, 999_999);
  return BigInt(midnightOf(year, month, day).getTime()) * 1000n + time + seconds;
}

/** The fields that arguments in the order of `FIELDS` give. */
export function fieldsFrom(args: readonly (Value | undefined)[]): Partial<ClockFields> {
  return Object.fromEntries(
    FIELDS.flatMap((name, at) => ((args[at] ?? null) === null ? [] : [[name, countOf(args[at]!)]])),
  );
}

const [FIRST_CLOCK, LAST_CLOCK] = [clockOf({ year: 1 }), clockOf({ year: 9999, month: 12, day: 31 }) + DAY - 1n];

export interface MomentOptions {
  /** Without one it is what Python calls naive. */
  zone?: Zone;
  /** Picks the second of two times that a change of the clocks repeats. */
  fold?: boolean;
  /** The run's dates are pendulum's. Those of `macros.datetime` are Python's own, whose arithmetic differs. */
  isPendulum?: boolean;
  /** It has no time. */
  isDate?: boolean;
}

/** A `date` or a `datetime`. */
export class Moment extends Instance {
  readonly kind = "a date";
  readonly fields: ClockFields;
  readonly zone: Zone | undefined;
  readonly fold: boolean;
  readonly isPendulum: boolean;
  readonly isDate: boolean;
  private knownOffset: bigint | undefined;
  /** The `Date` that it was made from. */
  private source: Date | undefined;

  constructor(
    /** What its clock reads, in microseconds since 1970. */
    readonly clock: bigint,
    { zone, fold = false, isPendulum = false, isDate = false }: MomentOptions = {},
  ) {
    super();
    if (clock < FIRST_CLOCK || clock > LAST_CLOCK) refuse("a date's year must be from 1 to 9999.");
    [this.zone, this.fold, this.isPendulum, this.isDate] = [zone, fold, isPendulum, isDate];
    const date = new Date(Number(floorDivide(clock, 1000n)));
    this.fields = {
      year: date.getUTCFullYear(),
      month: date.getUTCMonth() + 1,
      day: date.getUTCDate(),
      hour: date.getUTCHours(),
      minute: date.getUTCMinutes(),
      second: date.getUTCSeconds(),
      microsecond: Number(modulo(clock, SECOND)),
    };
  }

  /** An instant as a zone shows it. */
  static at(instant: bigint, zone: Zone, isPendulum: boolean): Moment {
    const offset = zone.offsetAt(instant);
    return new Moment(instant + offset, { zone, isPendulum, fold: zone.offsetsFor(instant + offset)[0] !== offset });
  }

  static fromDate(date: Date): Moment {
    if (Number.isNaN(date.getTime())) refuse("a value is an invalid Date.");
    const microseconds = BigInt(precisionOf(date)?.finer.slice(0, 3) ?? 0);
    const moment = new Moment(BigInt(date.getTime()) * 1000n + microseconds, { zone: UTC, isPendulum: true });
    moment.source = date;
    return moment;
  }

  /** A date without a zone counts as UTC, which is the local time of templates. */
  get offset(): bigint {
    if (this.knownOffset !== undefined || !this.zone) return this.knownOffset ?? 0n;
    const [before, after] = this.zone.offsetsFor(this.clock);
    const takesAfter = this.fold || (after > before && this.zone.origin === "dateutil");
    return (this.knownOffset = takesAfter ? after : before);
  }

  get instant(): bigint {
    return this.clock - this.offset;
  }

  /** Days since 1970. */
  get dayNumber(): bigint {
    return floorDivide(this.clock, DAY);
  }

  /** Monday is 0. */
  get weekday(): number {
    return Number(modulo(this.dayNumber + 3n, 7n));
  }

  get dayOfYear(): number {
    return Number((this.clock - clockOf({ year: this.fields.year })) / DAY) + 1;
  }

  get quarter(): number {
    return Math.ceil(this.fields.month / 3);
  }

  /** A week belongs to the year of its Thursday. */
  get isoWeek(): { year: number; week: number } {
    const thursday = new Moment(this.clock + BigInt(3 - this.weekday) * DAY);
    return { year: thursday.fields.year, week: Math.ceil(thursday.dayOfYear / 7) };
  }

  /** The same kind of date at another clock. Pendulum moves a time that a change skips: forward with `fold`, else back. */
  withClock(clock: bigint, changes: MomentOptions = {}): Moment {
    const { zone, fold, isPendulum, isDate } = this;
    const options = { zone, fold, isPendulum, isDate, ...changes };
    if (options.isDate)
      return new Moment(floorDivide(clock, DAY) * DAY, { isPendulum: options.isPendulum, isDate: true });
    const [before, after] = (options.isPendulum && options.zone?.offsetsFor(clock)) || [0n, 0n];
    if (after <= before) return new Moment(clock, options);
    return new Moment(clock + (options.fold ? after - before : before - after), { ...options, fold: false });
  }

  withFields(fields: Partial<ClockFields>, changes?: MomentOptions): Moment {
    return this.withClock(clockOf({ ...this.fields, ...fields }), changes);
  }

  /** The clock some months on. A month too short for the day gives its last. */
  clockAfterMonths(months: number): bigint {
    const count = this.fields.year * 12 + this.fields.month - 1 + months;
    const [year, month] = [Math.floor(count / 12), (count % 12) + 1];
    return clockOf({ ...this.fields, year, month, day: Math.min(this.fields.day, daysInMonth(year, month)) });
  }

  /** What adding a `timedelta` gives. Pendulum counts the time that passes, and Python moves the clock. */
  plus(length: bigint): Moment {
    if (this.isPendulum && this.zone) return Moment.at(this.instant + length, this.zone, true);
    return this.withClock(this.clock + length, { fold: this.isPendulum });
  }

  isoformat(separator = "T"): string {
    const { year, month, day } = this.fields;
    const date = `${digits(year, 4)}-${digits(month)}-${digits(day)}`;
    if (this.isDate) return date;
    return date + separator + timeText(modulo(this.clock, DAY)) + (this.zone ? offsetText(this.offset) : "");
  }

  /** The `Date` that stands for it without loss, if one can. */
  toDate(): Date | undefined {
    if (this.source) return this.source;
    return this.zone && this.instant % 1000n === 0n ? new Date(Number(this.instant / 1000n)) : undefined;
  }

  toJSON(): string {
    return this.toDate()?.toISOString() ?? this.isoformat();
  }

  /** Only dates of one form can be ordered or subtracted. */
  private get form(): string {
    return this.isDate ? "a date without a time" : `a time ${this.zone ? "with" : "without"} a zone`;
  }

  /** The microseconds from `other` to this. Within one zone, Python goes `byClock`. */
  since(other: Moment, byClock: boolean): bigint {
    if (this.form !== other.form) {
      refuse(`cannot mix ${this.form} and ${other.form}. Use .date() on both, or give a zone with .replace(tzinfo=).`);
    }
    const isSameZone = this.zone?.identity() === other.zone?.identity();
    return byClock && isSameZone ? this.clock - other.clock : this.instant - other.instant;
  }

  override compare(other: Value): number | undefined {
    return other instanceof Moment ? Number(this.since(other, true)) : undefined;
  }

  override identity(): string {
    // Python holds a time that a change of the clocks repeats or skips unequal to every time in another zone.
    const [before, after] = this.zone?.offsetsFor(this.clock) ?? [];
    return before === after ? `${this.form} ${this.instant}` : `${this.zone?.identity()} ${this.clock}`;
  }

  override print(): string {
    return this.isoformat(" ");
  }

  override represent(): string {
    const { zone, isDate, isPendulum } = this;
    const fields = Object.values(this.fields).slice(0, isDate ? 3 : undefined);
    while (fields.length > (isPendulum ? 6 : 5) && fields.at(-1) === 0) fields.pop();
    const type = isDate ? "Date" : "DateTime";
    if (zone && !(isPendulum && zone.origin === "pendulum" && !/^[+-]/.test(zone.name))) {
      refuse("cannot print this date inside a list or a dictionary. Make it text first, as with `| string`.");
    }
    const tzinfo = zone ? `, tzinfo=Timezone('${zone.name}')` : "";
    return `${isPendulum ? type : `datetime.${type.toLowerCase()}`}(${fields.join(", ")}${tzinfo})`;
  }
}

export function momentOf(value: Value): Moment {
  if (value instanceof Moment) return value;
  return expected("a date", value, "macros.datetime.fromisoformat(text) reads one.");
}
