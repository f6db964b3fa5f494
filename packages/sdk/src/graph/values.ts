/** From the values that wiring passes around to the manifest's expressions. */
import { maskCredentials } from "../asset-names.js";
import { encode } from "../codec.js";
import { isPlainObject } from "./plain-object.js";
import type { Expr } from "../manifest.js";
import { causeAndFix, type Finding, type Report } from "./problems.js";
import { referenceInfo } from "./reference.js";

export const UNDEFINED = { kind: "value", value: encode(undefined) } as const satisfies Expr;

/** The limits of one value in wiring: how deeply it nests, and how many parts it has if it holds references. */
export const DEEPEST_VALUE = 256;
export const MOST_PARTS = 1_000_000;

export const TOO_LARGE_VALUE: Finding = {
  code: "too-large",
  message: `A value nests more than ${DEEPEST_VALUE} levels deep, or has more than ${MOST_PARTS} parts.`,
  fix: "Collect the parts in one flat array, or put the value together in a task.",
};

export { isPlainObject };

/** A value in a few words, for messages. */
export function describe(value: unknown): string {
  const reference = referenceInfo(value);
  if (reference) return `the reference ${reference.name}`;
  if (typeof value === "string") {
    const text = maskCredentials(`"${value}`).slice(1);
    return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
  }
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return value.length === 0 ? "an empty array" : "an array";
  return isPlainObject(value) ? "an object" : `a ${value.constructor.name}`;
}

/** The expression for a mix of constants and references. `name` is what a problem calls the value. */
export function toExpr(value: unknown, name: string, report: Report): Expr {
  const constant = (part: unknown, path: string): Expr => {
    try {
      return { kind: "value", value: encode(part, path) };
    } catch (error) {
      const { message } = causeAndFix(error);
      report({ code: "invalid-argument", message, fix: "Pass plain data, or make the value inside the task." });
      return UNDEFINED;
    }
  };
  const visited = new Map<unknown, Expr | undefined>();
  let depth = 0;

  /** `undefined` for a part that holds no reference, so that it is encoded whole. */
  const dynamic = (part: unknown, path: string): Expr | undefined => {
    if (typeof part !== "object" || part === null) return undefined;
    const reference = referenceInfo(part);
    if (reference) return reference.expr;
    if (visited.has(part)) return visited.get(part);
    if (depth === DEEPEST_VALUE) {
      report(TOO_LARGE_VALUE);
      return UNDEFINED;
    }
    depth++;
    visited.set(part, undefined).set(part, container(part, path));
    depth--;
    return visited.get(part);
  };
  const members = (parts: [string, unknown][], path: string): [string, Expr][] | undefined => {
    const found = parts.map(([key, part]) => dynamic(part, `${path}.${key}`));
    if (!found.some(Boolean)) return undefined;
    return parts.map(([key, part], index) => [key, found[index] ?? constant(part, `${path}.${key}`)]);
  };
  const container = (part: object, path: string): Expr | undefined => {
    if (Array.isArray(part)) {
      const items = members(Object.entries(Array.from(part)), path);
      return items && { kind: "array", items: items.map(([, item]) => item) };
    }
    if (isPlainObject(part)) {
      const fields = members(Object.entries(part), path);
      return fields && { kind: "object", fields };
    }
    if ((part instanceof Map || part instanceof Set) && dynamic([...part], path)) {
      const message = `${path} is ${describe(part)} that holds a reference.`;
      report({ code: "invalid-argument", message, fix: "Put references in arrays or plain objects." });
      return UNDEFINED;
    }
    return undefined;
  };
  return dynamic(value, name) ?? constant(value, name);
}

/** The expressions directly inside one. */
export function partsOf(expr: Expr): Expr[] {
  switch (expr.kind) {
    case "value":
    case "result":
    case "params":
    case "item":
      return [];
    case "field":
    case "entries":
      return [expr.of];
    case "array":
      return expr.items;
    case "object":
      return expr.fields.map(([, field]) => field);
    case "merge":
      return [expr.fixed, expr.item];
    case "collect":
      return [expr.each];
    case "zip":
      return expr.fill ? [...expr.lists, expr.fill] : expr.lists;
    case "concat":
      return expr.lists;
    case "product":
      return expr.lists.map(([, list]) => list);
    case "match":
      return expr.arms.map(([, arm]) => arm);
  }
}
