/** Lengths of time, in microseconds. */
import { refuse } from "../error.js";
import { method, own, type Members } from "../python/callable.js";
import { divide, floorDivide, fractionOf, modulo, roundedQuotient } from "../python/numbers.js";
import { Instance, numberOf, type Value } from "../python/values.js";

export const SECOND = 1_000_000n;
export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;
export const DAY = 24n * HOUR;
/** In the order of `timedelta`'s parameters. */
export const UNITS = {
  days: DAY,
  seconds: SECOND,
  microseconds: 1n,
  milliseconds: 1000n,
  minutes: MINUTE,
  hours: HOUR,
  weeks: 7n * DAY,
};

export const digits = (number: number | bigint, width = 2): string => String(number).padStart(width, "0");

/** The microseconds in these amounts of units, rounded once. */
export function lengthOf(amounts: Partial<Record<keyof typeof UNITS, Value>>): bigint {
  let [total, scale] = [0n, 1n];
  for (const [unit, amount = 0n] of Object.entries(amounts)) {
    const [numerator, denominator] = fractionOf(numberOf(amount));
    total = total * denominator + numerator * UNITS[unit as keyof typeof UNITS] * scale;
    scale *= denominator;
  }
  return roundedQuotient(total, scale);
}

/** `06:30:00`, with microseconds if there are any. */
export function timeText(length: bigint): string {
  const whole = [length / HOUR, (length / MINUTE) % 60n, (length / SECOND) % 60n].map((part) => digits(part));
  return whole.join(":") + (length % SECOND === 0n ? "" : `.${digits(length % SECOND, 6)}`);
}

/** Python's `timedelta`. */
export class Timedelta extends Instance {
  readonly kind = "a length of time";

  constructor(readonly length: bigint) {
    super();
  }

  get days(): bigint {
    return floorDivide(this.length, DAY);
  }

  /** What is left after `days`. */
  get rest(): bigint {
    return this.length - this.days * DAY;
  }

  /** Another length, of the type that arithmetic on this one gives. */
  resized(length: bigint): Timedelta {
    return new Timedelta(length);
  }

  negated(): Timedelta {
    return this.resized(-this.length);
  }

  times(factor: bigint | number): Timedelta {
    const [numerator, denominator] = fractionOf(factor);
    return this.resized(roundedQuotient(this.length * numerator, denominator));
  }

  override attribute(name: string): Value | undefined {
    return own(TIMEDELTA_MEMBERS, name)?.(this);
  }

  override attributeNames(): string[] {
    return Object.keys(TIMEDELTA_MEMBERS);
  }

  override isTruthy(): boolean {
    return this.length !== 0n;
  }

  override identity(): string {
    return `timedelta ${this.length}`;
  }

  override compare(other: Value): number | undefined {
    return other instanceof Timedelta ? Number(this.length - other.length) : undefined;
  }

  override print(): string {
    const time = timeText(modulo(this.length, DAY)).replace(/^0/, "");
    return this.days === 0n ? time : `${this.days} day${this.days ** 2n === 1n ? "" : "s"}, ${time}`;
  }

  override represent(): string {
    const parts = Object.entries({ days: this.days, seconds: this.rest / SECOND, microseconds: this.rest % SECOND });
    const given = parts.filter(([, amount]) => amount !== 0n).map((part) => part.join("="));
    return `datetime.timedelta(${given.join(", ") || 0})`;
  }
}

const TIMEDELTA_MEMBERS: Members<Timedelta> = {
  days: (delta) => delta.days,
  seconds: (delta) => delta.rest / SECOND,
  microseconds: (delta) => delta.rest % SECOND,
  total_seconds: method("", (delta) => divide(delta.length, SECOND)),
};

/** The difference of two of pendulum's dates, and what arithmetic makes of it. */
export class Interval extends Timedelta {
  constructor(
    length: bigint,
    /** How many midnights lie between the two dates, if it is their difference. */
    readonly calendarDays?: bigint,
  ) {
    super(length);
  }

  override get days(): bigint {
    return this.calendarDays === undefined ? super.days : this.length / DAY;
  }

  override get rest(): bigint {
    return this.length % DAY;
  }

  override negated(): Timedelta {
    return new Interval(-this.length, this.calendarDays && -this.calendarDays);
  }

  override resized(length: bigint): Timedelta {
    return new Interval(length);
  }

  override attribute(name: string): Value | undefined {
    return own(INTERVAL_MEMBERS, name)?.(this);
  }

  override attributeNames(): string[] {
    return Object.keys(INTERVAL_MEMBERS);
  }

  override print(): string {
    return this.represent();
  }

  override represent(): string {
    return refuse("the difference of two dates has no plain text. Print its .days, .in_hours() or .total_seconds().");
  }
}

const daysIn = ({ calendarDays, length }: Interval): bigint => calendarDays ?? length / DAY;

const INTERVAL_MEMBERS: Members<Interval> = {
  ...TIMEDELTA_MEMBERS,
  total_minutes: method("", ({ length }) => divide(length, SECOND) / 60),
  total_hours: method("", ({ length }) => divide(length, SECOND) / 3600),
  total_days: method("", ({ length }) => divide(length, SECOND) / 86_400),
  in_seconds: method("", ({ length }) => length / SECOND),
  in_minutes: method("", ({ length }) => length / MINUTE),
  in_hours: method("", ({ length }) => length / HOUR),
  in_days: method("", daysIn),
  in_weeks: method("", (interval) => daysIn(interval) / 7n),
};
