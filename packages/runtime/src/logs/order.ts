import { mapKey } from "../graph/map-key.js";
import type { LogId } from "./types.js";

/** The logs of one task, each once, by map index and then attempt. */
export function inOrder(ids: readonly LogId[]): LogId[] {
  return ids
    .map((id) => ({ id, key: mapKey(id.mapIndex) }))
    .sort((a, b) => (a.key === b.key ? a.id.attempt - b.id.attempt : a.key < b.key ? -1 : 1))
    .filter(({ id, key }, at, all) => key !== all[at - 1]?.key || id.attempt !== all[at - 1]!.id.attempt)
    .map(({ id }) => id);
}
