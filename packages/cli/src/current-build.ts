/** Which build a command works on. */
import { existsSync } from "node:fs";
import path from "node:path";
import { addBuild, currentBuild, followsDeploys, type Store } from "@taskflow/runtime/api";
import type { DagManifest, Manifest } from "@taskflow/sdk/manifest";

/** Whether the project has DAG files of its own, and not only a store. */
export function hasSources({ project }: Pick<Store, "project">): boolean {
  return project.configFile !== undefined || existsSync(path.join(project.root, "dags"));
}

/**
 * The build of the project's sources, made if they changed; where there are none, the store's. It becomes the current
 * build unless deploys decide that. With `dagId`, other DAGs' files may be broken: they
 * are then left out, and the build does not become current. Nor does it with `keepsCurrent`.
 */
export async function latestBuild(store: Store, dagId?: string, { keepsCurrent = false } = {}): Promise<Manifest> {
  const stored = hasSources(store) ? undefined : await store.builds.current();
  if (stored) return stored;
  const { ensureBuild, restFolder } = await import("./building.js");
  const manifestPath = await ensureBuild(store.project, dagId);
  const isWhole = path.dirname(manifestPath) !== restFolder(store.project);
  return addBuild(store, manifestPath, { current: isWhole && !keepsCurrent });
}

/** The build that was deployed or, on a store that one person uses, the latest. */
export async function servedBuild(store: Store): Promise<Manifest> {
  return (await followsDeploys(store)) ? currentBuild(store) : latestBuild(store);
}

/**
 * The build that a person's clear or resume moves a run of this DAG to: the deployed one, or as for `servedBuild` the sources'.
 * A folder with no sources may have none.
 */
export async function repairBuild(store: Store, dagId?: string): Promise<string | undefined> {
  const isGiven = !hasSources(store) || (await followsDeploys(store));
  return (await (isGiven ? store.builds.current() : latestBuild(store, dagId)))?.hash;
}

/** Whether deploys decide the current build, and the project's sources have changed since they were built into it. */
export async function hasUnbuiltEdits(store: Store): Promise<boolean> {
  if (!hasSources(store) || !(await followsDeploys(store))) return false;
  const { isBuiltAs } = await import("./building.js");
  return isBuiltAs(store.project, (await store.builds.current())?.hash) === false;
}

/** A DAG of a build. Rejects with the nearest id if there is none. */
export async function dagOf(store: Store, { hash }: Manifest, dagId: string): Promise<DagManifest> {
  return (await store.builds.plan(hash, dagId)).dag;
}
