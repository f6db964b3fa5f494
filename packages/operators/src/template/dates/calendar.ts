/** Pendulum's steps along the calendar. */
import { refuse } from "../error.js";
import { countOf, isTruthy, textOf, type Value } from "../python/values.js";
import { daysInMonth, FIELDS, type ClockFields, type Moment } from "./moment.js";
import { DAY, lengthOf } from "./timedelta.js";

export const STEP_UNITS = "years? months? weeks? days? hours? minutes? seconds? microseconds?";

/** With days or longer it moves the clock, and otherwise it counts the time that passes. `amounts` follow `STEP_UNITS`. */
export function step(date: Moment, sign: number, amounts: readonly Value[]): Moment {
  const [years = 0n, months = 0n, weeks = 0n, days = 0n, hours, minutes, seconds, microseconds] = amounts;
  if (date.isDate && lengthOf({ hours, minutes, seconds, microseconds }) !== 0n) {
    refuse("a date without a time moves only by days or longer.");
  }
  const length = BigInt(sign) * lengthOf({ weeks, days, hours, minutes, seconds, microseconds });
  if (![years, months, weeks, days].some(isTruthy)) return date.plus(length);
  return date.withClock(date.clockAfterMonths(sign * (countOf(years) * 12 + countOf(months))) + length, { fold: true });
}

const FIRST: ClockFields = { year: 0, month: 1, day: 1, hour: 0, minute: 0, second: 0, microsecond: 0 };
const LAST: ClockFields = { year: 0, month: 12, day: 31, hour: 23, minute: 59, second: 59, microsecond: 999_999 };

/** `start_of` and `end_of`. */
export function edgeOf(date: Moment, unit: string, edge: "start" | "end"): Moment {
  if (unit === "week") {
    const [weekday, direction] = edge === "start" ? [0, -1] : [6, 1];
    return edgeOf(date.weekday === weekday ? date : nextWeekday(date, direction, BigInt(weekday)), "day", edge);
  }
  const kept = FIELDS.slice(0, -1).findIndex((name) => name === unit) + 1;
  if (kept === 0) {
    refuse(`${edge}_of takes second, minute, hour, day, week, month or year. For a quarter, use first_of or last_of.`);
  }
  const limits = edge === "start" ? FIRST : { ...LAST, ...(unit === "month" && { day: lastDayOf(date) }) };
  return date.withFields(Object.fromEntries(FIELDS.slice(kept).map((name) => [name, limits[name]])));
}

export const lastDayOf = ({ fields }: Moment): number => daysInMonth(fields.year, fields.month);

function weekdayOf(value: Value): number {
  const weekday = countOf(value);
  return weekday >= 0 && weekday <= 6 ? weekday : refuse("a day of the week is from 0, for Monday, to 6.");
}

/** `next` and `previous`. */
export function nextWeekday(date: Moment, direction: number, weekday: Value = null, keepsTime: Value = false): Moment {
  const wanted = weekday === null ? date.weekday : weekdayOf(weekday);
  let moved = isTruthy(keepsTime) ? date : edgeOf(date, "day", "start");
  do moved = moved.withClock(moved.clock + BigInt(direction) * DAY, { fold: true });
  while (moved.weekday !== wanted);
  return moved;
}

/** `first_of` and `last_of`. */
export function dayOf(date: Moment, which: "first" | "last", unit: Value, weekday: Value = null): Moment {
  const months = new Map([
    ["month", [date.fields.month, date.fields.month]],
    ["quarter", [date.quarter * 3 - 2, date.quarter * 3]],
    ["year", [1, 12]],
  ]).get(textOf(unit));
  if (!months) refuse(`${which}_of takes month, quarter or year.`);
  const start = edgeOf(date, "day", "start").withFields({ month: months[which === "first" ? 0 : 1], day: 1 });
  const edge = which === "first" ? start : start.withFields({ day: lastDayOf(start) });
  if (weekday === null) return edge;
  const direction = which === "first" ? 1 : -1;
  return edge.withFields({
    day: edge.fields.day + direction * (((weekdayOf(weekday) - edge.weekday) * direction + 7) % 7),
  });
}

/** `nth_of`, such as the second Monday of the month. */
export function nthOf(date: Moment, unit: Value, nth: Value, weekday: Value): Moment {
  const first = dayOf(date, "first", unit, weekday);
  const clock = (first.dayNumber + BigInt(countOf(nth) - 1) * 7n) * DAY;
  if (countOf(nth) < 1 || clock > dayOf(date, "last", unit).clock) refuse(`this ${textOf(unit)} has no such day.`);
  return first.withClock(clock, { fold: true });
}
