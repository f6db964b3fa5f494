/** The small language in which options are checked. Zod would do it, but costs more to load than a build may spend. */
import { assetNames, unclearLogin } from "../asset-names.js";
import { DURATION_FORMS, parseDuration } from "../duration.js";
import { suggest } from "../suggest.js";
import type { Report } from "./problems.js";
import { isReference } from "./reference.js";
import { describe, isPlainObject } from "./values.js";

export interface Rule<T> {
  /** Completes "must be". */
  expected: string;
  /** The value in the manifest's form, or `undefined` if it is wrong. */
  parse(value: unknown, field: string, report: Report): T | undefined;
  /** The values allowed, if they can be listed. */
  known?: readonly string[];
  /** The options inside it, if it is an object of them. */
  holds?: readonly string[];
}

export type Rules<T> = { [K in keyof T]-?: Rule<NonNullable<T[K]>> };

/** As `describe`, but a short array or object is written out, since what is wrong may lie inside it. */
function spell(value: unknown): string {
  let text = "";
  if (isReference(value)) return describe(value);
  if (Array.isArray(value) && value.length > 0) text = `[${value.map(describe).join(", ")}]`;
  else if (isPlainObject(value))
    text = `{ ${Object.entries(value)
      .map(([key, each]) => `${key}: ${describe(each)}`)
      .join(", ")} }`.replace("{  }", "{}");
  return text !== "" && text.length <= 80 ? text : describe(value);
}

/** A rule that keeps the values that pass `test` as they are. */
export function accept<T>(expected: string, test: (value: unknown) => boolean): Rule<T> {
  return { expected, parse: (value) => (test(value) ? (value as T) : undefined) };
}

export function oneOf<T extends string>(known: readonly T[]): Rule<T> {
  return { ...accept("one of its known values", (value) => known.includes(value as T)), known };
}

export function integerFrom(least: number): Rule<number> {
  return accept(`a whole number from ${least}`, (value) => Number.isSafeInteger(value) && (value as number) >= least);
}

export const isName = (value: unknown): value is string => typeof value === "string" && value.trim() !== "";
/** A store would cut off a name at a NUL, or replace half of a surrogate pair, and so take it for another. */
export const isAssetName = (value: unknown): value is string => isName(value) && !/[\p{Cc}\p{Cs}]/u.test(value);
export const flag = accept<boolean>("true or false", (value) => typeof value === "boolean");
export const text = accept<string>("a string", (value) => typeof value === "string");
export const name = accept<string>("a string that is not empty", isName);
export const anything: Rule<{}> = { expected: "given", parse: (value) => value ?? undefined };
export const duration: Rule<number> = { expected: DURATION_FORMS, parse: parseDuration };
export const deadline: Rule<number> = {
  expected: `${DURATION_FORMS}, above zero`,
  parse: (value) => parseDuration(value) || undefined,
};
export const names: Rule<string[]> = {
  expected: "an array of strings that are not empty",
  parse: (value) => (Array.isArray(value) && value.every(isName) ? [...new Set(value)] : undefined),
};
export const assets: Rule<string[]> = {
  expected: "an array of strings that are not empty and have no control characters or broken Unicode",
  parse(value, field, report) {
    if (!Array.isArray(value) || !value.every(isAssetName)) return undefined;
    for (const [index, uri] of value.entries()) {
      const problem = unclearLogin(uri, `${field}[${index}]`);
      if (problem) report({ code: "invalid-option", ...problem, field });
    }
    return assetNames(value);
  },
};

/** A rule for an object of options within another. */
export function nested<T>(rules: Rules<T>): Rule<Partial<T>> {
  return {
    expected: "an object",
    parse: (value, field, report) => checkOptions(value, rules, report, field),
    holds: Object.keys(rules),
  };
}

/** The options that pass their rules, in the rules' order. Each of the others is reported. */
export function checkOptions<T>(options: unknown, rules: Rules<T>, report: Report, within = ""): Partial<T> {
  if (options === undefined) return {};
  if (!isPlainObject(options)) {
    const message = `${within || "The options"} must be an object, not ${describe(options)}.`;
    report({
      code: "invalid-option",
      message,
      fix: "Write the options between { and }.",
      ...(within && { field: within }),
    });
    return {};
  }
  const fieldOf = (key: string): string => (within ? `${within}.${key}` : key);
  const keys = Object.keys(rules);
  for (const key of Object.keys(options)) {
    if (Object.hasOwn(rules, key) || options[key] === undefined) continue;
    const field = fieldOf(key);
    const holder = keys.find((each) => rules[each as keyof T].holds?.includes(key));
    const fix = holder ? `Move it into ${holder}: { ${key}: ... }.` : suggest(key, keys);
    report({ code: "invalid-option", message: `There is no option "${field}".`, fix, field });
  }
  const checked: Record<string, unknown> = {};
  for (const key of keys) {
    const value = options[key];
    if (value === undefined) continue;
    const rule: Rule<unknown> = rules[key as keyof T];
    const field = fieldOf(key);
    const parsed = isReference(value) && rule !== anything ? undefined : rule.parse(value, field, report);
    if (parsed !== undefined) checked[key] = parsed;
    else {
      const message = `The option "${field}" must be ${rule.expected}, not ${spell(value)}.`;
      report({ code: "invalid-option", message, fix: fixFor(rule, value), field });
    }
  }
  return checked as Partial<T>;
}

function fixFor(rule: Rule<unknown>, value: unknown): string {
  if (isReference(value)) return "Options are fixed at build time: use a constant.";
  return rule.known ? suggest(String(value), rule.known) : "Correct the value, or leave the option out.";
}
