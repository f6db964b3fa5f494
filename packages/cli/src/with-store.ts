import { findProject, isOutage, openStore, type Project, type Store } from "@taskflow/runtime/api";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { withServers } from "./servers.js";

/** Runs `work` on the store of the project around the working folder, and closes it. Import this lazily. */
export async function withStore<T>(work: (store: Store) => Promise<T>, project: Project = findProject()): Promise<T> {
  const store = await openStore(await withServers(project));
  try {
    return await work(store);
  } catch (error) {
    if (store.db.dialect.name !== "postgres" || !isOutage(error)) throw error;
    throw new TaskflowError("failed", `The store is away or full: ${messageOf(error)}. Try again once it is back.`);
  } finally {
    await store.close();
  }
}
