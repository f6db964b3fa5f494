/** Each attempt gets its own copy of the params, but only of what it reads: they may hold the list that it is mapped over. */
import { decode, encode } from "@taskflow/sdk/codec";
import type { Expr, TaskManifest } from "@taskflow/sdk/manifest";
import type { Inputs, StoredValue } from "../graph/types.js";
import { withoutSealed } from "../secrets/params.js";

type Params = Record<string, unknown>;

/** The run's params, with the task's own laid over them. A secret one that has not been opened is `***`. */
export function paramsOf(stored: StoredValue, task: TaskManifest | undefined): Params {
  const params = withoutSealed(decode(stored)) as Params;
  return task?.options.params ? { ...params, ...structuredClone(task.options.params) } : params;
}

let latest: { stored: StoredValue; params: Params } | undefined;

const keysByArgs = new WeakMap<readonly Expr[], string[] | "all">();

/** As much of the run's params as `inputValues` will look at. */
export function paramsRead(stored: StoredValue, args: readonly Expr[], inputs: Inputs): unknown {
  if (!keysByArgs.has(args)) keysByArgs.set(args, keysRead(args));
  const keys = inputs.some((term) => typeof term === "object") ? keysRead([args, inputs]) : keysByArgs.get(args)!;
  if (keys === "all") return decode(stored);
  if (keys.length === 0) return undefined;
  if (latest?.stored !== stored) latest = { stored, params: decode(stored) as Params };
  const { params } = latest;
  return Object.fromEntries(keys.filter((key) => Object.hasOwn(params, key)).map((key) => [key, copy(params[key])]));
}

function keysRead(node: unknown): string[] | "all" {
  const keys: string[] = [];
  return readsAll(node, keys) ? "all" : keys;
}

function copy(value: unknown): unknown {
  return typeof value === "object" ? decode(encode(value)) : value;
}

/** Whether an expression within `node` takes the params whole. Those that take one field add it to `keys`. */
function readsAll(node: unknown, keys: string[]): boolean {
  if (typeof node !== "object" || node === null) return false;
  const expr = node as Expr;
  if (expr.kind === "params") return true;
  if (expr.kind !== "field" || expr.of.kind !== "params")
    return Object.values(node).some((part) => readsAll(part, keys));
  keys.push(expr.key);
  return false;
}
