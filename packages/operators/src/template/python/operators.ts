/** What `+`, `-`, `*`, `/`, `//`, `%`, `**` and `~` do. */
import { calculateWithDates } from "../dates/arithmetic.js";
import { RelativeDelta } from "../dates/relativedelta.js";
import { Timedelta } from "../dates/timedelta.js";
import { refuse } from "../error.js";
import { Tuple } from "./containers.js";
import { percentFormat } from "./format.js";
import { escape, markedLike, Markup } from "./markup.js";
import { calculate } from "./numbers.js";
import { checkedLength, isNumeric, itemsOf, kindOf, numberOf, plain, print, unnamed, type Value } from "./values.js";

function repeat(repeated: Value, times: Value): Value | undefined {
  if (typeof times !== "bigint" && typeof times !== "boolean") return undefined;
  const [value, count] = [plain(repeated), Math.max(Number(times), 0)];
  if (typeof value === "string")
    return markedLike(repeated, checkedLength(value.length * count) ? value.repeat(count) : "");
  if (!Array.isArray(value) && !(value instanceof Tuple)) return undefined;
  const items = itemsOf(value);
  const all = Array.from(
    { length: checkedLength(items.length * count) },
    (_item, at) => items[at % items.length] as Value,
  );
  return value instanceof Tuple ? new Tuple(all) : all;
}

function join(left: Value, right: Value): Value | undefined {
  const [a, b] = [plain(left), plain(right)];
  if (Array.isArray(a) && Array.isArray(b)) return a.concat(b);
  if (a instanceof Tuple && b instanceof Tuple) return new Tuple([...a.values, ...b.values]);
  if (typeof a !== "string" || typeof b !== "string") return undefined;
  if (!(left instanceof Markup || right instanceof Markup)) return a + b;
  const [first, second] = [escape(left), escape(right)];
  return new Markup(first.print() + second.print(), first.isHtml && second.isHtml);
}

export function operate(operator: string, left: Value, right: Value): Value {
  if (operator === "~") return print(left) + print(right);
  if (isNumeric(unnamed(left)) && isNumeric(unnamed(right)))
    return calculate(operator, numberOf(left), numberOf(right));
  const a = plain(left);
  if (operator === "%" && typeof a === "string") {
    return left instanceof Markup ? refuse("escaped text cannot be a format. Format first.") : percentFormat(a, right);
  }
  const b = plain(right);
  const advice = typeof a === "string" || typeof b === "string" ? " `~` joins text, and `| int` converts it." : "";
  return (
    (operator === "+" ? join(left, right) : undefined) ??
    (operator === "*" ? (repeat(left, b) ?? repeat(right, a)) : undefined) ??
    calculateWithDates(operator, a, b) ??
    refuse(`cannot work out ${kindOf(a)} ${operator} ${kindOf(b)}.${advice}`)
  );
}

/** `-value`. */
export function negate(value: Value): Value {
  if (value instanceof Timedelta) return value.negated();
  return value instanceof RelativeDelta ? value.times(-1n) : -numberOf(value);
}
