/** Dates that print, format and add as Python's and pendulum's do in Airflow. */
import { templateError } from "./error.js";

const DAY = 86_400_000;
const UNITS = { days: DAY, seconds: 1000, milliseconds: 1, minutes: 60_000, hours: 3_600_000, weeks: 7 * DAY };
const pad = (number: number, width = 2): string => String(number).padStart(width, "0");

const formatters = new Map<string, Intl.DateTimeFormat>();

/** Making one takes far longer than using it. */
function formatter(options: Intl.DateTimeFormatOptions): Intl.DateTimeFormat {
  const key = JSON.stringify(options).toLowerCase();
  if (!formatters.has(key)) formatters.set(key, new Intl.DateTimeFormat("en", options));
  return formatters.get(key)!;
}

/** A length of time: `macros.timedelta(days=1)`. */
export class Timedelta {
  constructor(readonly milliseconds: number) {}

  static of(amounts: Record<string, number>): Timedelta {
    let total = 0;
    for (const [unit, amount] of Object.entries(amounts)) {
      if (!Object.hasOwn(UNITS, unit)) throw templateError(`"${unit}" is not one of ${Object.keys(UNITS).join(", ")}.`);
      total += amount * UNITS[unit as keyof typeof UNITS];
    }
    return new Timedelta(total);
  }

  get days(): number {
    return Math.floor(this.milliseconds / DAY);
  }

  toString(): string {
    const time = strftime(new ZonedDate(this.milliseconds - this.days * DAY), "%-H:%M:%S");
    return this.days === 0 ? time : `${this.days} day${Math.abs(this.days) === 1 ? "" : "s"}, ${time}`;
  }
}

/** An instant and the time zone in which it is shown. A plain `Date` is shown in UTC, as in Airflow. */
export class ZonedDate extends Date {
  constructor(
    time: number,
    readonly zone = "UTC",
    /** It came from `.date()`, and prints without a time. */
    readonly dateOnly = false,
  ) {
    super(time);
  }

  static from(date: Date): ZonedDate {
    return date instanceof ZonedDate ? date : new ZonedDate(date.getTime());
  }

  /** Milliseconds ahead of UTC. */
  get offset(): number {
    if (this.zone === "UTC") return 0;
    const name = formatter({ timeZone: this.zone, timeZoneName: "longOffset" }).format(this);
    const [, sign = "+", hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(name) ?? [];
    return Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  }

  /** A date whose UTC fields read as the clock does in this zone. */
  get clock(): Date {
    return new Date(this.getTime() + this.offset);
  }

  /** The instant at which this zone's clock reads `clock`. */
  atClock(clock: number, dateOnly = this.dateOnly): ZonedDate {
    const guess = new ZonedDate(clock - this.offset, this.zone);
    return new ZonedDate(clock - guess.offset, this.zone, dateOnly);
  }

  plus(milliseconds: number): ZonedDate {
    return new ZonedDate(this.getTime() + milliseconds, this.zone, this.dateOnly);
  }

  /** Days and longer follow the calendar, and a month too short for the day gives its last. */
  add({ years = 0, months = 0, weeks = 0, days = 0, ...time }: Record<string, number>): ZonedDate {
    const { clock } = this;
    const day = clock.getUTCDate();
    clock.setUTCMonth(clock.getUTCMonth() + years * 12 + months + 1, 0);
    clock.setUTCDate(Math.min(day, clock.getUTCDate()) + weeks * 7 + days);
    return this.atClock(clock.getTime()).plus(Timedelta.of(time).milliseconds);
  }

  midnight(): ZonedDate {
    return this.atClock(this.clock.setUTCHours(0, 0, 0, 0), true);
  }
}

const nameOf = (clock: Date, options: Intl.DateTimeFormatOptions): string =>
  formatter({ ...options, timeZone: "UTC" }).format(clock);

function dayOfYear(clock: Date): number {
  return Math.floor((clock.getTime() - Date.UTC(clock.getUTCFullYear(), 0, 1)) / DAY) + 1;
}

/** The Thursday of a date's week, whose year and week are ISO's. */
const thursday = (clock: Date): Date => new Date(clock.getTime() + (4 - (clock.getUTCDay() || 7)) * DAY);

const CODES: Record<string, (clock: Date, date: ZonedDate) => string> = {
  Y: (clock) => pad(clock.getUTCFullYear(), 4),
  y: (clock) => pad(clock.getUTCFullYear() % 100),
  m: (clock) => pad(clock.getUTCMonth() + 1),
  d: (clock) => pad(clock.getUTCDate()),
  H: (clock) => pad(clock.getUTCHours()),
  I: (clock) => pad(clock.getUTCHours() % 12 || 12),
  M: (clock) => pad(clock.getUTCMinutes()),
  S: (clock) => pad(clock.getUTCSeconds()),
  f: (clock) => pad(clock.getUTCMilliseconds() * 1000, 6),
  p: (clock) => (clock.getUTCHours() < 12 ? "AM" : "PM"),
  j: (clock) => pad(dayOfYear(clock), 3),
  u: (clock) => String(clock.getUTCDay() || 7),
  w: (clock) => String(clock.getUTCDay()),
  V: (clock) => pad(Math.ceil(dayOfYear(thursday(clock)) / 7)),
  G: (clock) => String(thursday(clock).getUTCFullYear()),
  a: (clock) => nameOf(clock, { weekday: "short" }),
  A: (clock) => nameOf(clock, { weekday: "long" }),
  b: (clock) => nameOf(clock, { month: "short" }),
  B: (clock) => nameOf(clock, { month: "long" }),
  F: (_clock, date) => strftime(date, "%Y-%m-%d"),
  T: (_clock, date) => strftime(date, "%H:%M:%S"),
  s: (_clock, date) => String(Math.floor(date.getTime() / 1000)),
  z: (_clock, { offset }) => (offset < 0 ? "-" : "+") + strftime(new ZonedDate(Math.abs(offset)), "%H%M"),
  Z: (_clock, date) => date.zone,
  "%": () => "%",
};

export function strftime(date: ZonedDate, format: string): string {
  const { clock } = date;
  return format.replaceAll(/%(-?)(.)/g, (code, unpadded: string, letter: string) => {
    const text = CODES[letter]?.(clock, date);
    if (text === undefined) throw templateError(`strftime has no ${code}. It has %${Object.keys(CODES).join(" %")}.`);
    return unpadded ? text.replace(/^0+(?=.)/, "") : text;
  });
}

/** Reads a date whose `format` uses %Y, %m, %d, %H, %M and %S. */
export function strptime(text: string, format: string): ZonedDate {
  const pattern = format.replaceAll(/%([YmdHMS])|\W/g, (char, letter?: string) =>
    letter ? `(?<${letter}>\\d{${letter === "Y" ? "4" : "1,2"}})` : `\\${char}`,
  );
  const found = new RegExp(`^${pattern}$`).exec(text)?.groups;
  const { Y = "1900", m = "1", d = "1", H = "0", M = "0", S = "0" } = found ?? {};
  const date = new ZonedDate(Date.UTC(+Y, +m - 1, +d, +H, +M, +S));
  if (found && strftime(date, "%-m %-d %-H %-M") === [+m, +d, +H, +M].join(" ")) return date;
  throw templateError(`"${text}" is not a date of the form ${format}.`);
}

/** `2024-01-31T06:00:00+00:00`, with `separator` for the `T`. */
export function formatDate(date: ZonedDate, separator: string): string {
  if (date.dateOnly) return strftime(date, "%F");
  const time = strftime(date, date.getUTCMilliseconds() ? "%T.%f%z" : "%T%z").replace(/\d\d$/, ":$&");
  return strftime(date, "%F") + separator + time;
}

/** The forms of a date that Airflow has both as names and as filters. */
export const DATE_FORMS = {
  ds: (date: ZonedDate): string => strftime(date, "%F"),
  ds_nodash: (date: ZonedDate): string => strftime(date, "%Y%m%d"),
  ts: (date: ZonedDate): string => formatDate(date, "T"),
  ts_nodash: (date: ZonedDate): string => strftime(date, "%Y%m%dT%H%M%S"),
};
