import type { Store } from "../store.js";

/** Does nothing unless the current build's config sets `storage`. Resolves with how many objects it wrote. */
export async function applyStorage(store: Store, signal?: AbortSignal): Promise<number> {
  const storage = (await store.builds.current())?.config.storage;
  return storage === undefined ? 0 : (await import("./offload.js")).offload(store, storage, signal);
}
