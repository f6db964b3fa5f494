/** Stored values, as people and JSON see them. */
import { isBoxedPrimitive } from "node:util/types";
import { decode } from "@taskflow/sdk/codec";
import { isTemporal } from "@taskflow/sdk/codec-builtins";
import { TaskflowError } from "@taskflow/sdk/errors";
import { BACKEND_PREFIX, isHandle } from "../blobs/handles.js";
import type { Caller, PulledXCom } from "../runners/types.js";
import { bytesOf } from "../secrets/hide.js";
import { withoutSealed } from "../secrets/params.js";
import type { RunRow } from "../store/rows.js";
import type { Store } from "../store.js";

/** How many repeated parts `toJson` writes out, and how many for a value that is one of many in a list. */
const MOST_REPEATS = 5_000_000;
export const MOST_LISTED_REPEATS = 50_000;
/** Repeated text and bytes count as one part for this much of their length. */
const PART_LENGTH = 32;

const TOO_LARGE = new Error("The value has too many repeats.");

/**
 * A decoded value as JSON: a date is its ISO string, a map an array of pairs, a set an array, a bigint its digits,
 * bytes their base64 and `undefined` null.
 *
 * JSON writes a shared object once for each path to it, and each hole of an array, so a small value can be endless as
 * JSON. Past `mostRepeats` such parts, this gives `undefined`.
 */
export function tryToJson(root: unknown, mostRepeats: number = MOST_REPEATS): unknown {
  /** Each object that was met, and whether the walk is inside it. */
  const isOpen = new Map<object, boolean>();
  let repeats = 0;
  function count(parts: number): void {
    if ((repeats += parts) > mostRepeats) throw TOO_LARGE;
  }
  function convert(value: unknown, inRepeat: boolean): unknown {
    const isObject = typeof value === "object" && value !== null;
    const isRepeat = inRepeat || (isObject && isOpen.has(value));
    if (isRepeat || value === undefined) count(1);
    const leaf = leafJson(value);
    if (leaf !== undefined) {
      if (isRepeat && typeof leaf === "string") count(leaf.length / PART_LENGTH);
      return leaf;
    }
    const object = value as object;
    if (isOpen.get(object)) return "[Circular]";
    isOpen.set(object, true);
    const json =
      Symbol.iterator in object
        ? Array.from(object as Iterable<unknown>, (item) => convert(item, isRepeat))
        : Object.fromEntries(
            Object.entries(object).flatMap(([key, field]) => {
              if (isRepeat) count(key.length / PART_LENGTH);
              return field === undefined ? [] : [[key, convert(field, isRepeat)]];
            }),
          );
    isOpen.set(object, false);
    return json;
  }
  try {
    return convert(root, false);
  } catch (error) {
    if (error === TOO_LARGE) return undefined;
    throw error;
  }
}

/** The JSON of a value that holds no others, and otherwise `undefined`. */
function leafJson(value: unknown): unknown {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (typeof value !== "object" || value === null) return value ?? null;
  if (isBoxedPrimitive(value)) return leafJson(value.valueOf());
  if (value instanceof Date || value instanceof URL) return value.toJSON();
  if (isTemporal(value)) return (value as { toJSON(): string }).toJSON();
  if (value instanceof RegExp) return String(value);
  if (value instanceof ArrayBuffer || value instanceof Uint8Array || value instanceof DataView)
    return bytesOf(value)!.toString("base64");
  return undefined;
}

/** `tryToJson`, for a value that was asked for by itself. */
export function toJson(value: unknown): unknown {
  const json = tryToJson(value);
  if (json !== undefined) return json;
  throw new TaskflowError(
    "invalid",
    "The value has too many shared objects or holes in arrays to be written as JSON. Read it with ?format=encoded in the API, or in a task.",
  );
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
