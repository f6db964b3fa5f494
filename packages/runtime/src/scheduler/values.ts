/** The few values that the scheduler itself looks into. It runs no user code, so a custom backend is reached by a call. */
import { decode, encode } from "@taskflow/sdk/codec";
import { messageOf, type ErrorInfo } from "@taskflow/sdk/errors";
import type { Expr } from "@taskflow/sdk/manifest";
import { INLINE_LIMIT, isHandle } from "../blobs/handles.js";
import { resolveInputs } from "../graph/inputs.js";
import type { Inputs, StoredValue } from "../graph/types.js";
import type { Engine } from "./engine.js";
import type { LiveRun } from "./live-run.js";

export function errorInfo(error: unknown): ErrorInfo {
  return { name: error instanceof Error ? error.name : "Error", message: messageOf(error) };
}

/** The XCom encoding of a value of that build's run. */
export async function readEncoded({ executor }: Engine, build: string, value: StoredValue): Promise<string> {
  return isHandle(value) ? executor.call(build, "readValue", { handle: value }) : value;
}

export async function storeValue({ executor }: Engine, run: LiveRun, value: unknown): Promise<StoredValue | undefined> {
  if (value === undefined) return undefined;
  const encoded = encode(value);
  return encoded.length <= INLINE_LIMIT
    ? encoded
    : executor.call(run.row.build, "writeValue", { runId: run.id, encoded });
}

export async function evaluate(
  engine: Engine,
  { row }: LiveRun,
  exprs: readonly Expr[],
  inputs: Inputs,
): Promise<unknown[]> {
  return resolveInputs(exprs, inputs, decode(row.params), async (handle) =>
    decode(await readEncoded(engine, row.build, handle)),
  );
}

/** What `flow` returned. A task's own result is shared with it, and so is known at once. */
export function runResult(
  engine: Engine,
  run: LiveRun,
  inputs: Inputs,
): StoredValue | undefined | Promise<StoredValue | undefined> {
  const expr = run.plan.dag.result!;
  if (expr.kind === "result" && run.plan.task(expr.task).depth === 0)
    return (inputs[0] as StoredValue | null) ?? undefined;
  return evaluate(engine, run, [expr], inputs).then(([value]) => storeValue(engine, run, value));
}
