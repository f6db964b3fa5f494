import { taskGroup } from "@taskflow/sdk/decorators";
import type { Flow, Many, XComArg } from "@taskflow/sdk/wiring-types";
import { use } from "@taskflow/sdk/wiring";
import type { Lookup } from "./clearing.js";
import type { InstanceId } from "./types.js";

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
export function among<T extends InstanceId>(instances: Iterable<T>): Lookup<T> {
  const all = [...instances];
  return (taskId, mapIndex) =>
    all.filter(
      (each) => each.taskId === taskId && mapIndex.every((index, depth) => (each.mapIndex[depth] ?? index) === index),
    );
}
