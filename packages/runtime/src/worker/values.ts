/** Where an XCom value is kept: in its row, in the blob store, or in the config's `xcomBackend`. */
import { decode, decoder, encode } from "@taskflow/sdk/codec";
import type { XComBackend, XComKey } from "@taskflow/sdk/config";
import { TaskflowError } from "@taskflow/sdk/errors";
import { BACKEND_PREFIX, INLINE_LIMIT, KEYS_PER_READ, VALUE_LIMIT } from "../blobs/handles.js";
import { inputHandles, isHandle, parseRowHandle } from "../graph/inputs.js";
import type { Inputs, StoredValue } from "../graph/types.js";
import { keepSecretsIn } from "./outside-secrets.js";
import type { Surroundings } from "./surroundings.js";

const MOST_RECENT = 16;
/** The blobs that were read lately. One that is read again, as by each item of a map, is kept until memory is collected. */
const recent = new Map<StoredValue, WeakRef<() => unknown> | undefined>();

/** Encodes a value, and stores it if it cannot stay in a row. `name` is what an error calls it. */
export function storeValue(
  around: Surroundings,
  value: unknown,
  key: XComKey,
  name: string,
): StoredValue | Promise<StoredValue> {
  const stored =
    around.hasXComBackend && !around.isTrial
      ? writeToBackend(around, value, key)
      : storeEncoded(around, key.runId, encode(value, name), name);
  const kept = keepSecretsIn(around, value, key.runId);
  return kept ? Promise.all([stored, kept]).then(([result]) => result) : stored;
}

/** The encoding itself if it is small, or else the handle of a new blob. */
export function storeEncoded(
  { blobs }: Surroundings,
  runId: string,
  encoded: string,
  name: string,
): StoredValue | Promise<StoredValue> {
  if (encoded.length <= INLINE_LIMIT) return encoded;
  const bytes = Buffer.byteLength(encoded);
  if (bytes <= VALUE_LIMIT) return blobs ? blobs.write(runId, encoded) : encoded;
  throw new TaskflowError(
    "invalid",
    `${name} takes ${Math.ceil(bytes / 2 ** 20)} MiB when encoded, and the limit for one XCom value is ` +
      `${VALUE_LIMIT / 2 ** 20} MiB. Write it to a file and pass the path, or configure an xcomBackend.`,
  );
}

/** The value behind each handle among the inputs. Results that are kept in rows are read many at a time. */
export async function loadInputs(around: Surroundings, inputs: Inputs): Promise<Map<StoredValue, unknown>> {
  const loaded = new Map<StoredValue, unknown>();
  const handles = inputHandles(inputs);
  for (let next = 0; next < handles.length;) {
    const first = parseRowHandle(handles[next]!);
    if (!first) {
      loaded.set(handles[next]!, await loadValue(around, handles[next++]!));
      continue;
    }
    const keys: string[] = [];
    for (let row: typeof first | undefined = first; row?.taskId === first.taskId && keys.length < KEYS_PER_READ;) {
      keys.push(row.key);
      row = parseRowHandle(handles[next + keys.length] ?? "");
    }
    const results = await around.host.readResults(first.runId, first.taskId, keys);
    for (const key of keys) loaded.set(handles[next++]!, await loadValue(around, results[key]!));
  }
  return loaded;
}

/** The value itself, wherever it is kept. */
export async function loadValue(around: Surroundings, stored: StoredValue): Promise<unknown> {
  if (stored.startsWith(BACKEND_PREFIX)) return (await backend(around)).read(stored.slice(BACKEND_PREFIX.length));
  if (!isHandle(stored)) return decode(stored);
  const isRepeat = recent.has(stored);
  const copy = recent.get(stored)?.deref() ?? decoder(await loadEncoded(around, stored));
  if (!isRepeat && recent.size >= MOST_RECENT) recent.clear();
  recent.set(stored, isRepeat ? new WeakRef(copy) : undefined);
  return copy();
}

/** The value's encoding, wherever it is kept. */
export async function loadEncoded(around: Surroundings, stored: StoredValue): Promise<string> {
  const row = parseRowHandle(stored);
  if (row) stored = (await around.host.readResults(row.runId, row.taskId, [row.key]))[row.key]!;
  if (stored.startsWith(BACKEND_PREFIX)) return encode(await loadValue(around, stored));
  return isHandle(stored) && around.blobs ? around.blobs.read(stored) : stored;
}

/** Removes what a handle points to. */
export async function deleteValue(around: Surroundings, stored: StoredValue): Promise<void> {
  if (stored.startsWith(BACKEND_PREFIX)) await (await backend(around)).delete(stored.slice(BACKEND_PREFIX.length));
  else if (isHandle(stored)) await around.blobs?.remove(stored);
}

async function writeToBackend(around: Surroundings, value: unknown, key: XComKey): Promise<StoredValue> {
  const handle: unknown = await (await backend(around)).write(value, key);
  if (
    typeof handle !== "string" ||
    handle.length > INLINE_LIMIT ||
    handle.includes("\0") ||
    /\p{Surrogate}/u.test(handle)
  ) {
    const what = `a string of at most ${INLINE_LIMIT} characters, in valid Unicode and without NUL`;
    throw new TaskflowError("invalid", `xcomBackend.write must return the value's handle, ${what}.`);
  }
  await around.host.noteBackendValue(key.runId, BACKEND_PREFIX + handle);
  return BACKEND_PREFIX + handle;
}

async function backend(around: Surroundings): Promise<XComBackend> {
  const { xcomBackend } = await around.config();
  if (xcomBackend) return xcomBackend;
  throw new TaskflowError(
    "failed",
    "This value is kept by an xcomBackend, and the config no longer has one. Put it back, or clear the task that produced the value.",
  );
}
