/** What `value is NAME` asks. */
import type { TEST_NAMES } from "@taskflow/sdk/jinja/names";
import { refuse } from "../error.js";
import { callable, Callable } from "../python/callable.js";
import { COMPARISONS, isEqual } from "../python/compare.js";
import { Dict, isCollection, Range, Tuple } from "../python/containers.js";
import { Markup } from "../python/markup.js";
import { operate } from "../python/operators.js";
import { isLower, isUpper } from "../python/strings.js";
import { isNumeric, Marked, isUndefined, Missing, print, unnamed, type Value } from "../python/values.js";

const test = (passes: (value: Value) => boolean): Callable => callable("value", (value) => passes(unnamed(value)));
const comparison = (operator: keyof typeof COMPARISONS): Callable => callable("value other", COMPARISONS[operator]);
const isString = (value: Value): boolean => typeof value === "string" || value instanceof Marked;
const isBlank = (value: Value): boolean => value instanceof Missing && value.actsAs === "blank";

function isSame(a: Value, b: Value): boolean {
  if (
    [a, b].some((each) => each === null || typeof each === "boolean" || Array.isArray(each) || each instanceof Dict)
  ) {
    return a === b;
  }
  return refuse("sameas compares only with none, true, false, a list or a dictionary. Use ==.");
}

export const TESTS: Record<(typeof TEST_NAMES)[number], Callable> = {
  defined: test((value) => !isUndefined(value)),
  undefined: test((value) => isUndefined(value)),
  none: test((value) => value === null || (value instanceof Missing && value.actsAs === "none")),
  true: test((value) => value === true),
  false: test((value) => value === false),
  boolean: test((value) => typeof value === "boolean"),
  string: test(isString),
  number: test(isNumeric),
  integer: test((value) => typeof value === "bigint"),
  float: test((value) => typeof value === "number"),
  mapping: test((value) => value instanceof Dict),
  iterable: test((value) => isString(value) || isCollection(value) || isBlank(value)),
  sequence: test(
    (value) => isString(value) || isBlank(value) || [Array, Tuple, Range, Dict].some((type) => value instanceof type),
  ),
  callable: test((value) => value instanceof Callable || (value instanceof Missing && value.actsAs !== "none")),
  escaped: test((value) => value instanceof Markup),
  lower: test((value) => isLower(print(value))),
  upper: test((value) => isUpper(print(value))),
  odd: test((value) => isEqual(operate("%", value, 2n), 1n)),
  even: test((value) => isEqual(operate("%", value, 2n), 0n)),
  divisibleby: callable("value num", (value, divisor) => isEqual(operate("%", value, divisor), 0n)),
  sameas: callable("value other", isSame),
  in: callable("value seq", COMPARISONS.in),
  "==": comparison("=="),
  eq: comparison("=="),
  equalto: comparison("=="),
  "!=": comparison("!="),
  ne: comparison("!="),
  "<": comparison("<"),
  lt: comparison("<"),
  lessthan: comparison("<"),
  "<=": comparison("<="),
  le: comparison("<="),
  ">": comparison(">"),
  gt: comparison(">"),
  greaterthan: comparison(">"),
  ">=": comparison(">="),
  ge: comparison(">="),
};
