import { decode } from "@taskflow/sdk/codec";
import { errorInfo, type ErrorInfo, TaskflowError } from "@taskflow/sdk/errors";
import type { Expr } from "@taskflow/sdk/manifest";
import { inputHandles, inputValues, isHandle } from "../../graph/inputs.js";
import { advance } from "../../graph/spans.js";
import type { Inputs } from "../../graph/types.js";
import type { Routine } from "../routines.js";
import { computeValue } from "../run/values.js";
import type { Gate, Verdict } from "./gate.js";

/** A key is part of a claim's name, which the store indexes. */
const LONGEST_KEY = 256;

/** A value as the end of a resource's name, if it can be a key. The number 1 and the text "1" are one key. */
function keyOf(value: unknown): string | undefined {
  if (!["string", "number", "bigint", "boolean"].includes(typeof value)) return undefined;
  const text = String(value);
  return text.length <= LONGEST_KEY ? JSON.stringify(text) : undefined;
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
    function* find(inputs: Inputs): Routine<string> {
      let key = inlineKey(expr, inputs, params);
      if (key === undefined && inputHandles(inputs).length > 0) {
        const stored = yield* computeValue(record.row, expr, inputs);
        if (stored !== undefined && !isHandle(stored)) key = keyOf(decode(stored));
      }
      if (key !== undefined) return key;
      const kinds = `a number, a boolean or a string of up to ${LONGEST_KEY} characters`;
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
    range.keys = { from: mapIndex.at(-1) ?? 0, list };
    if (errors.size === 0) return "pass";
    return Array.from({ length: count }, (_, offset): Verdict => {
      const error = errors.get(offset);
      return error ? { ending: { state: "failed", error } } : { settings: range.settings };
    });
  },
};
