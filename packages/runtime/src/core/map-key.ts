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

/** The inverse of `mapKey`. */
export function parseMapKey(key: string): number[] {
  return key.split(/[a-z]/).slice(1).map(Number);
}
