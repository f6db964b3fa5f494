import type { Store } from "../store.js";
import { isOutage } from "../store/patience.js";

/** Does nothing unless the current build's config sets `storage`. Resolves with how many objects it wrote. */
export async function applyStorage(store: Store, signal?: AbortSignal): Promise<number> {
  // An outage of the store is reported by those that need it, and the next pass makes up for this one.
  const build = await store.builds
    .current()
    .catch((error: unknown) => (isOutage(error) ? undefined : Promise.reject(error)));
  const storage = build?.config.storage;
  return storage === undefined ? 0 : (await import("./offload.js")).offload(store, storage, signal);
}
