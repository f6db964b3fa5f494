import { createLocalExecutor } from "../runners/process/local.js";
import type { Executor } from "../runners/types.js";
import { createHost } from "../scheduler/host.js";
import { newId } from "../scheduler/ids.js";
import type { Store } from "../store.js";

/** Lends `work` a worker process, since a config's `xcomBackend` is user code. */
export async function withBackend<T>(store: Store, work: (executor: Pick<Executor, "call">) => Promise<T>): Promise<T> {
  const executor = createLocalExecutor({ ...store, host: createHost(store) }, { ownerId: newId(), onCapacity() {} });
  try {
    return await work(executor);
  } finally {
    await executor.close();
  }
}
