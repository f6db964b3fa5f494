/** The few values that the machine itself makes or looks into. A worker does it for those that are not inline. */
import { decode, encode } from "@taskflow/sdk/codec";
import type { Expr } from "@taskflow/sdk/manifest";
import { INLINE_LIMIT } from "../../blobs/handles.js";
import { inputHandles, inputValues, isHandle } from "../../graph/inputs.js";
import type { Inputs, StoredValue } from "../../graph/types.js";
import type { RunRow } from "../../store/rows.js";
import { ask, type Routine } from "../routines.js";

/** The XCom encoding of a value of a run on this build. */
export function* readEncoded(build: string, value: StoredValue): Routine<string> {
  return isHandle(value) ? yield* ask("readValue", build, { handle: value }) : value;
}

export function* storeValue(run: RunRow, value: unknown): Routine<StoredValue | undefined> {
  if (value === undefined) return undefined;
  const encoded = encode(value);
  return encoded.length <= INLINE_LIMIT ? encoded : yield* inWorker(run, { kind: "value", value: encoded }, []);
}

/** The stored form of an expression's value. */
export function* computeValue(run: RunRow, expr: Expr, inputs: Inputs): Routine<StoredValue | undefined> {
  if (inputHandles(inputs).length > 0) return yield* inWorker(run, expr, inputs);
  return yield* storeValue(run, inputValues([expr], inputs, decode(run.params))[0]);
}

function* inWorker(
  { run_id: runId, build, params }: RunRow,
  expr: Expr,
  inputs: Inputs,
): Routine<StoredValue | undefined> {
  return (yield* ask("computeValue", build, { runId, params, expr, inputs })) ?? undefined;
}
