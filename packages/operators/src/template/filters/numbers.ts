/** The filters that make numbers. */
import { Timedelta } from "../dates/timedelta.js";
import { refuse } from "../error.js";
import { callable } from "../python/callable.js";
import { calculate, readFloat, readInteger, round, toFloat, truncate } from "../python/numbers.js";
import { negate } from "../python/operators.js";
import { countOf, isNumeric, kindOf, Missing, numberOf, plain, type Value } from "../python/values.js";

/** Jinja gives 0 for what is no number, which would hide bad data. Here that needs a default. */
function orDefault(number: Value | undefined, value: Value, fallback: Value | undefined): Value {
  if (number !== undefined || fallback !== undefined) return number ?? (fallback as Value);
  return refuse(`${kindOf(value)} does not read as a number. Give a default, as in \`| int(0)\`.`);
}

const operandOf = (value: Value): Value => (value instanceof Missing && value.actsAs === "none" ? null : plain(value));

function floatOf(value: Value): number | undefined {
  if (typeof value === "string") return readFloat(value);
  return isNumeric(value) ? toFloat(numberOf(value)) : undefined;
}

function intOf(value: Value, base: number): bigint | undefined {
  const exact = typeof value === "string" ? readInteger(value, base) : typeof value === "bigint" ? value : undefined;
  if (exact !== undefined) return exact;
  const float = floatOf(value);
  return float === undefined || Number.isNaN(float) ? undefined : truncate(float);
}

function rounded(value: Value, precision: Value = 0n, method: Value = "common"): Value {
  if (method === "common") return round(numberOf(value), countOf(precision));
  if (method !== "ceil" && method !== "floor") return refuse('round\'s method is "common", "ceil" or "floor".');
  const scale = calculate("**", 10n, BigInt(countOf(precision)));
  const product = calculate("*", numberOf(value), scale);
  return calculate("/", typeof product === "bigint" ? product : truncate(Math[method](product)), scale);
}

function absolute(value: Value): Value {
  if (value instanceof Timedelta) return value.length < 0n ? negate(value) : value;
  return typeof value === "number" ? Math.abs(value) : numberOf(value) < 0 ? negate(value) : numberOf(value);
}

export const NUMBER_FILTERS = {
  int: callable("value default? base?", (value, fallback, base = 10n) =>
    orDefault(intOf(operandOf(value), countOf(base)), value, fallback),
  ),
  float: callable("value default?", (value, fallback) => orDefault(floatOf(operandOf(value)), value, fallback)),
  round: callable("value precision? method?", rounded),
  abs: callable("value", absolute),
};
