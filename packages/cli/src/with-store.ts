import { findProject, openStore, type Project, type Store } from "@taskflow/runtime/api";
import { withServers } from "./servers.js";

/** Runs `work` on the store of the project around the working folder, and closes it. Import this lazily. */
export async function withStore<T>(work: (store: Store) => Promise<T>, project: Project = findProject()): Promise<T> {
  const store = await openStore(await withServers(project));
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}
