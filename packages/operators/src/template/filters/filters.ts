/** Finds and applies filters and tests. Each gets the value before it as its first argument. */
import type { FILTER_NAMES } from "@taskflow/sdk/jinja/names";
import { suggest } from "@taskflow/sdk/suggest";
import { loadJson } from "../airflow-macros.js";
import { momentOf } from "../dates/moment.js";
import { DATE_FORMS } from "../dates/strftime.js";
import { refuse } from "../error.js";
import { callable, Callable, own, type Keywords } from "../python/callable.js";
import { Generator } from "../python/containers.js";
import { attributeOf } from "../python/members.js";
import { isTruthy, isUndefined, itemsOf, Missing, print, textOf, type Value } from "../python/values.js";
import { fieldAt, LIST_FILTERS } from "./lists.js";
import { NUMBER_FILTERS } from "./numbers.js";
import { PROSE_FILTERS } from "./prose.js";
import { TESTS } from "./tests.js";
import { TEXT_FILTERS } from "./text.js";

/** Finds a filter of the user's own. */
export type FindFilter = (name: string) => Promise<Callable | undefined>;

export function testNamed(name: string): Callable {
  return own(TESTS, name) ?? refuse(`unknown test "${name}". ${suggest(name, Object.keys(TESTS))}`);
}

/** As in Jinja, `none` counts as an empty list here. */
const itemsIfAny = (list: Value): readonly Value[] =>
  list instanceof Generator || isTruthy(list) ? itemsOf(list) : [];

function selection(keeps: boolean, hasAttribute: boolean): Callable {
  return new Callable((name, [list = null, ...rest], keywords) => {
    if (hasAttribute && rest.length === 0) refuse(`${name} needs the name of a field.`);
    const [path, test, ...args] = hasAttribute ? rest : [null, ...rest];
    const passes = (value: Value): boolean =>
      isTruthy(
        test === undefined ? value : (testNamed(textOf(test)).call(print(test), [value, ...args], keywords) as Value),
      );
    return new Generator(itemsIfAny(list).filter((item) => passes(fieldAt(item, path)) === keeps));
  });
}

const mapField = callable("value attribute default?", (list, path, fallback) => {
  return new Generator(itemsIfAny(list).map((item) => fieldAt(item, path, fallback)));
});

async function map(
  [list = null, name, ...args]: readonly Value[],
  keywords: Keywords,
  findOwn: FindFilter,
): Promise<Value> {
  if (name === undefined) return mapField.call("map", [list], keywords);
  const filter = await filterNamed(textOf(name), findOwn);
  const results: Value[] = [];
  for (const item of itemsIfAny(list)) results.push(await filter.call(textOf(name), [item, ...args], keywords));
  return new Generator(results);
}

const fallback = callable("value default_value? boolean?", (value, other = "", whenFalse = false) =>
  (isTruthy(whenFalse) ? value instanceof Missing || !isTruthy(value) : isUndefined(value)) ? other : value,
);

const dateFilter = (form: keyof typeof DATE_FORMS): Callable =>
  callable("value", (value) => (value === null ? null : DATE_FORMS[form](momentOf(value))));

const FILTERS: Record<Exclude<(typeof FILTER_NAMES)[number], "map">, Callable> = {
  ...TEXT_FILTERS,
  ...PROSE_FILTERS,
  ...NUMBER_FILTERS,
  ...LIST_FILTERS,
  default: fallback,
  d: fallback,
  attr: callable("value name", (value, name) => {
    const found = attributeOf(value, textOf(name));
    return found === undefined ? new Missing(`the value has no attribute "${print(name)}".`) : found;
  }),
  fromjson: loadJson,
  select: selection(true, false),
  reject: selection(false, false),
  selectattr: selection(true, true),
  rejectattr: selection(false, true),
  ds: dateFilter("ds"),
  ds_nodash: dateFilter("ds_nodash"),
  ts: dateFilter("ts"),
  ts_nodash: dateFilter("ts_nodash"),
  ts_nodash_with_tz: dateFilter("ts_nodash_with_tz"),
};

export async function filterNamed(name: string, findOwn: FindFilter): Promise<Callable> {
  if (name === "map") return new Callable((_name, positional, keywords) => map(positional, keywords, findOwn));
  const filter = own<Callable>(FILTERS, name) ?? (await findOwn(name));
  return filter ?? refuse(`unknown filter "${name}". ${suggest(name, ["map", ...Object.keys(FILTERS)])}`);
}
