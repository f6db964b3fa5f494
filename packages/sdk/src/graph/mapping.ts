/** The arguments of `partial` and `expand`, for tasks and groups alike. */
import type { Expr } from "../manifest.js";
import type { Builder } from "./builder.js";
import type { Mapping } from "./draft.js";
import { isReference } from "./reference.js";
import { describe, isPlainObject } from "./values.js";

type Fixed = Record<string, unknown>;

/** `fixed` so far, with the argument of one more `partial`. */
export function addFixed(builder: Builder, label: string, fixed: Fixed | undefined, more: unknown): Fixed {
  if (isPlainObject(more)) return { ...fixed, ...more };
  const message = `${label}.partial takes an object of fixed arguments, not ${describe(more)}.`;
  builder.report({ code: "invalid-expand", message, fix: "Name each field: partial({ user: params.user })." });
  return { ...fixed };
}

/** What `expand(...args)` maps over. After a problem, an empty list. */
export function checkMapping(builder: Builder, label: string, fixed: Fixed | undefined, args: unknown[]): Mapping {
  const [each] = args;
  const wrong = args.length === 1 ? findMistake(fixed, each) : `takes one argument, not ${args.length}`;
  if (wrong) {
    const fix = "Write expand(list), expand({ name: list }) or partial({ fixed }).expand({ name: list }).";
    builder.report({ code: "invalid-expand", message: `${label}.expand ${wrong}.`, fix });
  }
  const name = `The list of ${label}.expand`;
  const itemName = `the item of ${label}`;
  if (isPlainObject(each)) {
    const keys = Object.keys(each);
    const field = (of: Expr, key: string): object =>
      builder.reference({ expr: { kind: "field", of, key }, name: `${key}, from ${itemName},` });
    return {
      list: { kind: "product", lists: keys.map((key) => [key, builder.expr(wrong ? [] : each[key], name)]) },
      argument: (item) => ({ ...fixed, ...Object.fromEntries(keys.map((key) => [key, field(item, key)])) }),
    };
  }
  return {
    list: builder.expr(wrong ? [] : each, name),
    argument(item) {
      const expr: Expr = fixed ? { kind: "merge", fixed: builder.expr(fixed, `${label}.partial`), item } : item;
      return builder.reference({ expr, name: itemName, known: fixed });
    },
  };
}

/** Whether a value is a list, or may be one when the DAG runs. */
export function isList(value: unknown): boolean {
  return Array.isArray(value) || isReference(value);
}

function findMistake(fixed: Fixed | undefined, each: unknown): string | undefined {
  if (isPlainObject(each)) {
    if (Object.keys(each).length === 0) return "was given no list to map over";
    for (const [key, list] of Object.entries(each)) {
      if (fixed && Object.hasOwn(fixed, key)) return `maps over "${key}", which partial has fixed`;
      if (!isList(list)) return `needs a list for "${key}", not ${describe(list)}`;
    }
    return undefined;
  }
  if (!isList(each)) return `takes a list or an object of lists, not ${describe(each)}`;
  if (!fixed || !Array.isArray(each)) return undefined;
  for (const item of each) {
    if (isReference(item)) continue;
    if (!isPlainObject(item)) return `needs objects after partial, not ${describe(item)}`;
    const twice = Object.keys(item).find((key) => Object.hasOwn(fixed, key));
    if (twice !== undefined) return `maps over "${twice}", which partial has fixed`;
  }
  return undefined;
}
