import { findProject } from "@taskflow/runtime/project";
import { openStore, type Store } from "@taskflow/runtime/store";

/** Runs `work` on the store of the project around the working folder, and closes it. Import this lazily. */
export async function withStore<T>(work: (store: Store) => Promise<T>): Promise<T> {
  const store = await openStore(findProject());
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}
