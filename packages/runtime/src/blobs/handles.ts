/** The two kinds of handle: `@blob:<bytes>:<key>` for the blob store, and `@xcom:<handle>` for an `xcomBackend`. */
import type { StoredValue } from "../graph/types.js";

export { isHandle } from "../graph/inputs.js";

/** The longest encoding that is kept in a row, in characters. */
export const INLINE_LIMIT = 16 * 1024;
/** The largest encoding of one value, in bytes. */
export const VALUE_LIMIT = 256 * 1024 * 1024;
/** How many results `Host.readResults` gives at a time. */
export const KEYS_PER_READ = 200;
/** Starts the handle of a value that the config's `xcomBackend` keeps. Only a worker can read one. */
export const BACKEND_PREFIX = "@xcom:";

/** The handle of the blob that its store calls `key`. */
export function blobHandle(key: string, bytes: number): StoredValue {
  return `@blob:${bytes}:${key}`;
}

/** The parts of a blob's handle; `undefined` for any other value. */
export function parseBlobHandle(value: StoredValue): { key: string; bytes: number } | undefined {
  const [, bytes, key] = /^@blob:(\d+):(.+)$/.exec(value) ?? [];
  return key === undefined ? undefined : { key, bytes: Number(bytes) };
}
