/** The functions that Jinja gives every template. */
import type { GLOBAL_NAMES } from "@taskflow/sdk/jinja/names";
import { callable, Fields, Namespace } from "./python/callable.js";
import { Dict, Range } from "./python/containers.js";
import { update } from "./python/members.js";
import { expected, itemsOf, textOf, unnamed, type Value } from "./python/values.js";

function range(first: Value, second?: Value, step: Value = 1n): Range {
  const bounds = second === undefined ? [0n, first, step] : [first, second, step];
  const whole = (bound: Value): bigint =>
    typeof bound === "bigint" ? bound : expected("a whole number", bound, "`| int` makes one.");
  return new Range(...(bounds.map(unnamed).map(whole) as [bigint, bigint, bigint]));
}

const dict = (sources: Value, keywords: Value): Dict => update(new Dict(), itemsOf(sources)[0], keywords);

function cycler(first: Value, rest: Value): Fields {
  const items = [first, ...itemsOf(rest)];
  let position = 0;
  const moveTo = (next: number): Value => {
    const left = items[position] as Value;
    position = next % items.length;
    fields.current = items[position] as Value;
    return left;
  };
  const fields: Record<string, Value> = {
    current: first,
    next: callable("", () => moveTo(position + 1)),
    reset: callable("", () => {
      moveTo(0);
      return null;
    }),
  };
  return new Fields("a cycler", fields);
}

export const GLOBALS: Record<(typeof GLOBAL_NAMES)[number], Value> = {
  range: callable("start stop? step?", range),
  dict: callable("* **", dict),
  namespace: callable("* **", (sources, keywords) => {
    const entries = dict(sources, keywords).entries(true);
    return new Namespace(entries.map(([key, value]) => [textOf(key), value]));
  }),
  cycler: callable("first *", cycler),
  joiner: callable("sep?", (separator = ", ") => {
    let calls = 0;
    return callable("", () => (calls++ === 0 ? "" : separator));
  }),
};
