import type { MapIndex } from "@taskflow/sdk/states";

/** A map index as text that sorts like it: each number follows a letter for its length, so `[3, 12]` is `a3b12`. */
export function mapKey(mapIndex: MapIndex): string {
  let key = "";
  for (const index of mapIndex) {
    const digits = String(index);
    key += String.fromCharCode(96 + digits.length) + digits;
  }
  return key;
}

/** Stands where a map key would, in the row of a run that waits for a place in a group. */
export const AWAITS_PLACE = "-";

/** The inverse of `mapKey`. */
export function parseMapKey(key: string): number[] {
  const mapIndex: number[] = [];
  for (let at = 0; at < key.length;) {
    const end = at + 1 + Math.max(0, key.charCodeAt(at) - 96);
    mapIndex.push(Number(key.slice(at + 1, end)));
    at = end;
  }
  return mapIndex;
}

/** `caption[3.1]`, or the id alone without a map index. */
export function instanceName(taskId: string, mapIndex: MapIndex): string {
  return mapIndex.length === 0 ? taskId : `${taskId}[${mapIndex.join(".")}]`;
}

/** The key of an instance in a `Map`, given its map key. It also serves a group's item or an expansion. */
export function instanceKey(taskId: string, key: string): string {
  return `${key} ${taskId}`;
}
