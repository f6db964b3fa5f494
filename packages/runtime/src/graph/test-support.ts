import { taskGroup } from "@taskflow/sdk/decorators";
import type { Flow, Many, XComArg } from "@taskflow/sdk/wiring-types";
import { use } from "@taskflow/sdk/wiring";
import type { Expr } from "@taskflow/sdk/manifest";
import type { TaskState } from "@taskflow/sdk/states";
import type { Cleared, Lookup, Resets } from "./clearing.js";
import { inputHandles, inputValues } from "./inputs.js";
import { advance, compareIndexes, StoredSpans } from "./spans.js";
import type { Inputs, InstanceId, Reason } from "./types.js";

/** In a test's wiring: a mapped group `each` with this body. */
export function perItem(list: Many<string>, body: (item: XComArg<string>) => unknown): XComArg<unknown[]> {
  class Groups {
    @taskGroup()
    each(this: Flow<Groups>, item: XComArg<string>): unknown {
      return body(item);
    }
  }
  return use(Groups).each.expand(list);
}

/** Looks instances up among these. */
export function among(instances: Iterable<InstanceId & { state: TaskState; reason?: Reason | undefined }>): Lookup {
  const spans = new StoredSpans();
  for (const each of [...instances].sort((a, b) => compareIndexes(a.mapIndex, b.mapIndex)))
    spans.append(each, each.state, 1, each.reason?.type);
  return (span) => spans.overlapping(span);
}

/** Every instance that `resets` resets, or leaves stale. */
export function instancesOf(resets: Resets, which: keyof Cleared = "reset"): InstanceId[] {
  let step = resets.next();
  while (!step.done) step = resets.next();
  return step.value[which].flatMap(({ taskId, mapIndex, count }) =>
    Array.from({ length: count }, (_, offset) => ({ taskId, mapIndex: advance(mapIndex, offset) })),
  );
}

/** `inputValues`, with `read` for the value behind each handle. */
export function resolveInputs(
  exprs: readonly Expr[],
  inputs: Inputs,
  params: unknown,
  read: (handle: string) => unknown,
): unknown[] {
  return inputValues(exprs, inputs, params, new Map(inputHandles(inputs).map((handle) => [handle, read(handle)])));
}
