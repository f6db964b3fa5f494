/** Which build a command works on. */
import { existsSync } from "node:fs";
import path from "node:path";
import { currentBuild, type Store } from "@taskflow/runtime/api";
import type { DagManifest, Manifest } from "@taskflow/sdk/manifest";
import { isServed } from "./presence.js";

/** Whether the project has DAG files of its own, and not only a store. */
function hasSources({ project }: Store): boolean {
  return project.configFile !== undefined || existsSync(path.join(project.root, "dags"));
}

/**
 * The build of the project's sources, made if they changed; where there are none, the store's. It becomes the current
 * build unless a server is running, which decides that for itself.
 */
export async function latestBuild(store: Store): Promise<Manifest> {
  const stored = hasSources(store) ? undefined : await store.builds.current();
  if (stored) return stored;
  const { ensureBuild } = await import("./building.js");
  return store.deploy(await ensureBuild(store.project), { current: !(await isServed(store)) });
}

/** The build that a running server uses. Without a server, the latest. */
export async function servedBuild(store: Store): Promise<Manifest> {
  return (await isServed(store)) ? currentBuild(store) : latestBuild(store);
}

/** A DAG of a build. Rejects with the nearest id if there is none. */
export async function dagOf(store: Store, { hash }: Manifest, dagId: string): Promise<DagManifest> {
  return (await store.builds.plan(hash, dagId)).dag;
}
