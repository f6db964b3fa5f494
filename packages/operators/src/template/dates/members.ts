/** The attributes and methods of dates. */
import { refuse } from "../error.js";
import { method, own, type Members } from "../python/callable.js";
import { Tuple } from "../python/containers.js";
import { divide, floorDivide, modulo } from "../python/numbers.js";
import { Instance, isTruthy, textOf, type Value, Weekday } from "../python/values.js";
import { difference } from "./arithmetic.js";
import { dayOf, edgeOf, lastDayOf, nextWeekday, nthOf, step, STEP_UNITS } from "./calendar.js";
import { daysInMonth, FIELDS, fieldsFrom, Moment, momentOf } from "./moment.js";
import { formatTokens } from "./pendulum-format.js";
import { strftime } from "./strftime.js";
import { DAY, SECOND, Timedelta, timeText } from "./timedelta.js";
import { fixedZone, UTC, Zone } from "./zone.js";

type Member = (date: Moment) => Value;

const BY_NAME = 'give this date its zone by name, as in in_timezone("Europe/Berlin").';
const CLOCK_PARAMETERS = FIELDS.map((name) => `${name}?`).join(" ");
/** The number that `toordinal` gives 1 January 1970. */
const EPOCH_ORDINAL = 719_163n;
/** How much of `06:30:00.000000` each `timespec` keeps. */
const TIMESPECS: Record<string, number> = { hours: 2, minutes: 5, seconds: 8, milliseconds: 12, microseconds: 15 };

const fieldMembers = (names: readonly (typeof FIELDS)[number][]): Members<Moment> =>
  Object.fromEntries(names.map((name) => [name, (date: Moment) => BigInt(date.fields[name])]));
const formatted = (format: string): Member => method("", (date) => formatTokens(date, format));
const strftimeMethod: Member = method("format", (date, format) => strftime(date, textOf(format)));
const formatMethod: Member = method("fmt locale?", (date, format, locale = null) =>
  locale === null || locale === "en" ? formatTokens(date, textOf(format)) : refuse('format has only the locale "en".'),
);

/** What `time()` gives. */
export class TimeOfDay extends Instance {
  readonly kind = "a time of day";
  private readonly date: Moment;

  constructor(readonly length: bigint) {
    super();
    this.date = new Moment(length).withFields({ year: 1900 });
  }

  override attribute(name: string): Value | undefined {
    return own(TIME_MEMBERS, name)?.(this.date);
  }

  override attributeNames(): string[] {
    return Object.keys(TIME_MEMBERS);
  }

  override compare(other: Value): number | undefined {
    return other instanceof TimeOfDay ? Number(this.length - other.length) : undefined;
  }

  override identity(): string {
    return `time ${this.length}`;
  }

  override print(): string {
    return timeText(this.length);
  }
}

const TIME_MEMBERS: Members<Moment> = {
  ...fieldMembers(FIELDS.slice(3)),
  strftime: strftimeMethod,
  format: formatMethod,
  isoformat: method("", (date) => timeText(modulo(date.clock, DAY))),
};

function isoformat(date: Moment, separator: Value = "T", timespec: Value = "auto"): string {
  const text = date.isoformat(textOf(separator));
  if (timespec === "auto") return text;
  const length = own(TIMESPECS, textOf(timespec)) ?? refuse(`timespec is one of ${Object.keys(TIMESPECS).join(", ")}.`);
  return text.replace(/\d\d:\d\d:\d\d(\.\d+)?/, strftime(date, "%T.%f").slice(0, length));
}

/** `args` follow `CLOCK_PARAMETERS`, and then give the zone. */
function replaced(date: Moment, ...args: Value[]): Moment {
  const zone = args[FIELDS.length];
  if (zone === undefined) return date.withFields(fieldsFrom(args));
  return date.withFields(fieldsFrom(args), { zone: zone === null ? undefined : zoneFor(date, zone) });
}

/** Pendulum swaps a zone of another library for its own, which has another name. */
function zoneFor(date: Moment, value: Value): Zone {
  const zone = Zone.of(value);
  if (!date.isPendulum || zone.origin === "pendulum") return zone;
  return zone.name === "UTC" ? UTC : refuse(BY_NAME);
}

function astimezone(date: Moment, value: Value = null): Moment {
  const zone = value === null ? fixedZone(0n) : Zone.of(value);
  // Pendulum loses track of a zone that is not its own.
  if (date.isPendulum && zone.origin !== "pendulum") refuse(BY_NAME);
  return Moment.at(date.instant, zone, date.isPendulum);
}

const inTimezone: Member = method("tz", (date, value) => {
  const zone = zoneFor(date, value);
  return date.zone ? Moment.at(date.instant, zone, true) : date.withClock(date.clock, { zone, fold: true });
});

const DATE: Members<Moment> = {
  ...fieldMembers(FIELDS.slice(0, 3)),
  weekday: method("", (date) => BigInt(date.weekday)),
  isoweekday: method("", (date) => BigInt(date.weekday + 1)),
  isocalendar: method("", ({ isoWeek, weekday }) => {
    const values = [isoWeek.year, isoWeek.week, weekday + 1].map(BigInt);
    return new Tuple(values, ["year", "week", "weekday"], "datetime.IsoCalendarDate");
  }),
  timetuple: method("", (date) => {
    if (date.offset !== 0n) refuse("timetuple takes a date in UTC. Use its fields, such as .day_of_year.");
    const values = [...Object.values(date.fields).slice(0, 6), date.weekday, date.dayOfYear, date.zone ? 0 : -1];
    const names = "year mon mday hour min sec wday yday isdst".split(" ").map((name) => `tm_${name}`);
    return new Tuple(values.map(BigInt), names, "time.struct_time");
  }),
  toordinal: method("", (date) => date.dayNumber + EPOCH_ORDINAL),
  strftime: strftimeMethod,
  ctime: method("", (date) => strftime(date, "%c")),
  isoformat: method("", isoformat),
  replace: method("year? month? day?", replaced),
};

const DATETIME: Members<Moment> = {
  ...DATE,
  ...fieldMembers(FIELDS.slice(3)),
  tzinfo: (date) => date.zone ?? null,
  date: method("", (date) => date.withClock(date.clock, { isDate: true })),
  time: method("", (date) => new TimeOfDay(modulo(date.clock, DAY))),
  timestamp: method("", (date) => divide(date.instant, SECOND)),
  utcoffset: method("", (date) => (date.zone ? new Timedelta(date.offset) : null)),
  tzname: method("", (date) => (date.zone ? strftime(date, "%Z") : null)),
  isoformat: method("sep? timespec?", isoformat),
  replace: method(`${CLOCK_PARAMETERS} tzinfo?`, replaced),
  astimezone: method("tz?", astimezone),
};

/** What pendulum adds to both dates and times. */
const PENDULUM: Members<Moment> = {
  day_of_week: (date) => new Weekday(BigInt(date.weekday)),
  day_of_year: (date) => BigInt(date.dayOfYear),
  week_of_year: (date) => BigInt(date.isoWeek.week),
  week_of_month: ({ fields, weekday }) => BigInt(Math.ceil((fields.day + ((weekday - fields.day + 36) % 7)) / 7)),
  days_in_month: (date) => BigInt(lastDayOf(date)),
  quarter: (date) => BigInt(date.quarter),
  is_leap_year: method("", ({ fields }) => daysInMonth(fields.year, 2) === 29),
  is_same_day: method("dt", (date, other) => date.dayNumber === momentOf(other).dayNumber),
  format: formatMethod,
  for_json: method("", isoformat),
  to_date_string: formatted("YYYY-MM-DD"),
  to_formatted_date_string: formatted("MMM DD, YYYY"),
  add: method(STEP_UNITS, (date, ...amounts) => step(date, 1, amounts)),
  subtract: method(STEP_UNITS, (date, ...amounts) => step(date, -1, amounts)),
  start_of: method("unit", (date, unit) => edgeOf(date, textOf(unit), "start")),
  end_of: method("unit", (date, unit) => edgeOf(date, textOf(unit), "end")),
  first_of: method("unit day_of_week?", (date, unit, weekday) => dayOf(date, "first", unit, weekday)),
  last_of: method("unit day_of_week?", (date, unit, weekday) => dayOf(date, "last", unit, weekday)),
  nth_of: method("unit nth day_of_week", nthOf),
  next: method("day_of_week? keep_time?", (date, weekday, keepsTime) => nextWeekday(date, 1, weekday, keepsTime)),
  previous: method("day_of_week? keep_time?", (date, weekday, keepsTime) => nextWeekday(date, -1, weekday, keepsTime)),
  set: method("year? month? day?", replaced),
  diff: method("dt abs?", (date, given, isAbsolute = true) => {
    const other = date.isDate ? date.withClock(momentOf(given).clock) : momentOf(given);
    return isTruthy(isAbsolute) && date.since(other, true) > 0n ? difference(date, other) : difference(other, date);
  }),
};

const ownZone = ({ zone }: Moment): Zone | null => (zone?.origin === "pendulum" ? zone : null);
const RFC_2822 = formatted("ddd, DD MMM YYYY HH:mm:ss ZZ");
const ATOM = formatted("YYYY-MM-DDTHH:mm:ssZ");

const PENDULUM_DATE: Members<Moment> = { ...DATE, ...PENDULUM };

const PENDULUM_DATETIME: Members<Moment> = {
  ...DATETIME,
  ...PENDULUM,
  int_timestamp: (date) => floorDivide(date.instant, SECOND),
  float_timestamp: (date) => divide(date.instant, SECOND),
  offset: (date) => (date.zone ? date.offset / SECOND : null),
  offset_hours: (date) => (date.zone ? Number(date.offset / SECOND) / 60 / 60 : null),
  timezone: ownZone,
  tz: ownZone,
  timezone_name: (date) => ownZone(date)?.name ?? null,
  is_utc: method("", (date) => !!date.zone && date.offset === 0n),
  is_past: method("", (date) => date.instant < BigInt(Date.now()) * 1000n),
  is_future: method("", (date) => date.instant > BigInt(Date.now()) * 1000n),
  in_timezone: inTimezone,
  in_tz: inTimezone,
  naive: method("", (date) => new Moment(date.clock, { isPendulum: true })),
  set: method(`${CLOCK_PARAMETERS} tz?`, (date, ...args) =>
    replaced(date, ...(args.at(-1) === null ? args.slice(0, -1) : args)),
  ),
  on: method("year month day", replaced),
  at: method("hour minute? second? microsecond?", (date, hour, minute = 0n, second = 0n, microsecond = 0n) =>
    replaced(date, null, null, null, hour, minute, second, microsecond),
  ),
  to_time_string: formatted("HH:mm:ss"),
  to_datetime_string: formatted("YYYY-MM-DD HH:mm:ss"),
  to_day_datetime_string: formatted("ddd, MMM D, YYYY h:mm A"),
  to_iso8601_string: method("", (date) =>
    date.isoformat().replace("+00:00", ownZone(date)?.name === "UTC" ? "Z" : "$&"),
  ),
  to_rfc3339_string: method("", isoformat),
  to_atom_string: ATOM,
  to_w3c_string: ATOM,
  to_rfc822_string: formatted("ddd, DD MMM YY HH:mm:ss ZZ"),
  to_rfc1123_string: RFC_2822,
  to_rfc2822_string: RFC_2822,
  to_rss_string: RFC_2822,
  to_cookie_string: formatted("dddd, DD-MMM-YYYY HH:mm:ss zz"),
};

export function membersOfMoment({ isPendulum, isDate }: Moment): Members<Moment> {
  if (isPendulum) return isDate ? PENDULUM_DATE : PENDULUM_DATETIME;
  return isDate ? DATE : DATETIME;
}
