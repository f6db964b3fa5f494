/** What the operators do with dates and lengths of time. */
import { refuse } from "../error.js";
import { divide, floorDivide, fractionOf, modulo, roundedQuotient } from "../python/numbers.js";
import { isNumeric, numberOf, type Value } from "../python/values.js";
import { Moment } from "./moment.js";
import { RelativeDelta } from "./relativedelta.js";
import { DAY, Interval, Timedelta } from "./timedelta.js";

/** `end - start`. */
export function difference(end: Moment, start: Moment): Timedelta {
  const isPendulum = end.isPendulum || (start.isPendulum && !start.isDate);
  const length = end.since(start, !isPendulum);
  return isPendulum ? new Interval(length, end.dayNumber - start.dayNumber) : new Timedelta(length);
}

function shift(date: Moment, delta: Timedelta, sign: bigint): Moment {
  const moved = date.plus(sign * (date.isDate ? delta.days * DAY : delta.length));
  if (!(delta instanceof Interval) || !date.isPendulum) return moved;
  // Pendulum splits an interval into months and days, and its versions disagree on what adding those gives.
  if (delta.days ** 2n < 28n ** 2n && date.offset === moved.offset) return moved;
  return refuse("the difference of two dates cannot be added across a month or a change of the clocks. Use .add().");
}

function withTimedelta(operator: string, a: Timedelta, b: Value): Value | undefined {
  if (isNumeric(b)) {
    const [numerator, denominator] = fractionOf(numberOf(b));
    if (operator === "*") return a.times(numberOf(b));
    if (operator === "/") return a.resized(roundedQuotient(a.length * denominator, numerator));
    return operator === "//" && typeof b === "bigint" ? a.resized(floorDivide(a.length, b)) : undefined;
  }
  if (!(b instanceof Timedelta)) return undefined;
  if (operator === "+") return (b instanceof Interval ? b : a).resized(a.length + b.length);
  if (operator === "-") return a.resized(a.length - b.length);
  if (operator === "%") return a.resized(modulo(a.length, b.length));
  if (operator === "/") return divide(a.length, b.length);
  return operator === "//" ? floorDivide(a.length, b.length) : undefined;
}

/** The result, or `undefined` if the operator does not take these values. */
export function calculateWithDates(operator: string, a: Value, b: Value): Value | undefined {
  const isSwapped =
    (operator === "+" && b instanceof Moment && !(a instanceof Moment)) || (operator === "*" && isNumeric(a));
  const [left, right] = isSwapped ? [b, a] : [a, b];
  if (left instanceof Timedelta) return withTimedelta(operator, left, right);
  if (left instanceof RelativeDelta && operator === "*" && typeof right === "bigint") return left.times(right);
  if (!(left instanceof Moment) || (operator !== "+" && operator !== "-")) return undefined;
  const sign = operator === "+" ? 1n : -1n;
  if (right instanceof Timedelta) return shift(left, right, sign);
  if (right instanceof RelativeDelta) return right.times(sign).addTo(left);
  return right instanceof Moment && operator === "-" ? difference(left, right) : undefined;
}
