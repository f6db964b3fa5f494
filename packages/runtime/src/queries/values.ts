/** Stored values, as people and JSON see them. */
import { decode } from "@taskflow/sdk/codec";
import { BACKEND_PREFIX, isHandle } from "../blobs/handles.js";
import type { Caller, PulledXCom } from "../runners/types.js";
import { bytesOf } from "../secrets/hide.js";
import { withoutSealed } from "../secrets/params.js";
import type { RunRow } from "../store/rows.js";
import type { Store } from "../store.js";

/**
 * A decoded value as JSON: a date is its ISO string, a map an array of pairs, a set an array, a bigint its digits,
 * bytes their base64 and `undefined` null.
 */
export function toJson(value: unknown, around = new Set<object>()): unknown {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (typeof value !== "object" || value === null) return value ?? null;
  if (value instanceof Date || value instanceof URL) return value.toJSON();
  if (value instanceof RegExp) return String(value);
  if (value instanceof ArrayBuffer || value instanceof Uint8Array || value instanceof DataView)
    return bytesOf(value)!.toString("base64");
  if (around.has(value)) return "[Circular]";
  around.add(value);
  const json =
    Symbol.iterator in value
      ? Array.from(value as Iterable<unknown>, (item) => toJson(item, around))
      : Object.fromEntries(
          Object.entries(value).flatMap(([key, field]) => (field === undefined ? [] : [[key, toJson(field, around)]])),
        );
  around.delete(value);
  return json;
}

/** Decodes a stored value, or nested arrays of them, wherever they are kept. Null is `undefined`. */
export async function readValues(store: Store, build: string, stored: PulledXCom): Promise<unknown> {
  const read = async (each: PulledXCom, runner?: Caller): Promise<unknown> => {
    if (each === null) return undefined;
    if (typeof each !== "string") {
      const values: unknown[] = [];
      for (const item of each) values.push(await read(item, runner));
      return values;
    }
    if (!isHandle(each)) return decode(each);
    const inBackend = runner && each.startsWith(BACKEND_PREFIX);
    return decode(await (inBackend ? runner.call(build, "readValue", { handle: each }) : store.blobs.read(each)));
  };
  if (!needsBackend(stored)) return read(stored);
  const { withBackend } = await import("./backend.js");
  return withBackend(store, (runner) => read(stored, runner));
}

/** How a value is read for someone outside the run. */
export interface Showing {
  /** Leaves known secrets in it, for a program that needs the exact value. A secret param stays `***`. */
  reveal?: boolean | undefined;
}

/** `readValues`, with `***` for each known secret. */
export async function showValues(store: Store, run: RunRow, stored: PulledXCom, { reveal }: Showing): Promise<unknown> {
  const value = await readValues(store, run.build, stored);
  return reveal ? withoutSealed(value) : (await store.secrets.hider())(value, run.params);
}

function needsBackend(stored: PulledXCom): boolean {
  return Array.isArray(stored) ? stored.some(needsBackend) : Boolean(stored?.startsWith(BACKEND_PREFIX));
}
