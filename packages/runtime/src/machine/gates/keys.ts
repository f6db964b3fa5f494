import { decode } from "@taskflow/sdk/codec";
import { errorInfo, type ErrorInfo, TaskflowError } from "@taskflow/sdk/errors";
import type { Expr } from "@taskflow/sdk/manifest";
import { inputHandles, inputValues, isHandle } from "../../graph/inputs.js";
import { advance } from "../../graph/spans.js";
import type { Inputs } from "../../graph/types.js";
import type { Routine } from "../routines.js";
import { computeValue } from "../run/values.js";
import type { Gate, GateVerdict } from "./gate.js";

const LONGEST_KEY = 256;

/** A value as text, if it can be a key. The number 1 and the text "1" are one key. */
function keyOf(value: unknown): string | undefined {
  if (!["string", "number", "bigint", "boolean"].includes(typeof value)) return undefined;
  const text = String(value);
  return text.length <= LONGEST_KEY ? text : undefined;
}

/** What stands for a key in the store's claims: its 64-bit FNV-1a hash. Two keys with one hash would share a limit. */
function hashOf(key: string): string {
  let hash = 0xcbf29ce484222325n;
  for (let at = 0; at < key.length; at++)
    hash = BigInt.asUintN(64, (hash ^ BigInt(key.charCodeAt(at))) * 0x100000001b3n);
  return hash.toString(36);
}

/** The key, unless it lies in a value that is kept elsewhere. */
function inlineKey(expr: Expr, inputs: Inputs, params: unknown): string | undefined {
  try {
    return keyOf(inputValues([expr], inputs, params)[0]);
  } catch (error) {
    if (inputHandles(inputs).length === 0) throw error;
    return undefined;
  }
}

/** Finds each instance's key for `maxActiveBy`, and fails those that have none. */
export const keys: Gate = {
  applies: ({ task }) => task.manifest.options.maxActiveBy !== undefined && "code" in task.manifest,

  *check(range) {
    const { task, record, source, mapIndex, count } = range;
    const { field } = task.manifest.options.maxActiveBy!;
    const expr: Expr = { kind: "field", of: task.manifest.args[0] ?? { kind: "array", items: [] }, key: field };
    const params = decode(record.row.params);
    const names = new Map<string, string>();
    function* find(inputs: Inputs): Routine<string> {
      let key = inlineKey(expr, inputs, params);
      // Only a key that the store has as plain text already may be stored with a reason.
      const isPlain = key !== undefined && !record.config.xcomBackend;
      if (key === undefined && inputHandles(inputs).length > 0) {
        const stored = yield* computeValue(record.row, expr, inputs);
        if (stored !== undefined && !isHandle(stored)) key = keyOf(decode(stored));
      }
      if (key !== undefined) {
        const hash = hashOf(key);
        if (isPlain) names.set(hash, key);
        return hash;
      }
      const kinds = `a number, a boolean or a string of up to ${LONGEST_KEY} characters, and no secret param`;
      throw new TaskflowError(
        "failed",
        `maxActiveBy needs the field "${field}" of the first argument to be ${kinds}. Give every instance one.`,
      );
    }

    const list: string[] = [];
    const errors = new Map<number, ErrorInfo>();
    for (let offset = 0; offset < count && range.count > 0; offset++) {
      try {
        list[offset] = yield* find(source.inputs({ task, mapIndex: advance(mapIndex, offset) }));
      } catch (error) {
        errors.set(offset, errorInfo(error));
      }
    }
    range.keys = { from: mapIndex.at(-1) ?? 0, list, names };
    if (errors.size === 0) return "pass";
    return Array.from({ length: count }, (_, offset): GateVerdict => {
      const error = errors.get(offset);
      return error ? { ending: { state: "failed", error } } : { settings: range.settings };
    });
  },
};
