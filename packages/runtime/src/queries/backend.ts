import { createProcessRunner } from "../runners/process/runner.js";
import type { Caller } from "../runners/types.js";
import { createHost } from "../runners/host.js";
import { newId } from "../ids.js";
import type { Store } from "../store.js";

/** Lends `work` a worker process, since a config's `xcomBackend` is user code. */
export async function withBackend<T>(store: Store, work: (runner: Caller) => Promise<T>): Promise<T> {
  const runner = createProcessRunner({ ...store, host: createHost(store) }, { ownerId: newId(), onCapacity() {} });
  try {
    return await work(runner);
  } finally {
    await runner.close();
  }
}
