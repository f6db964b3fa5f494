/** Which build new runs use. Only a deploy changes that, or the pools, on a store that several people share. */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Manifest } from "@taskflow/sdk/manifest";
import type { Store } from "../store.js";
import { saveFormerDags } from "../store/dag-history.js";
import { applyDeclaredPools } from "../store/declared-pools.js";
import { type DeployRow, insertDeploy, lastDeploy, readDeploys } from "../store/deploys.js";
import { liveOwners } from "../store/owners.js";
import { readSetting, saveSetting } from "../store/settings.js";
import { findPackages } from "./packages.js";
import { type Build, readBuild } from "./read.js";

type Origin = Pick<DeployRow, "kind" | "author">;

/** Whether a `taskflow serve` or `dev` is working on this store. */
export async function isServed({ db, project }: Store): Promise<boolean> {
  return (await liveOwners(db, project.home)).some(({ kind }) => kind === "serve");
}

/** Whether deploys decide the current build. A SQLite store whose server has stopped follows its sources again. */
export async function followsDeploys(store: Store): Promise<boolean> {
  const last = await lastDeploy(store.db);
  return (last !== undefined && (store.project.database !== undefined || last.kind !== "server")) || isServed(store);
}

/**
 * Stores a build for a command that works on it, given its manifest or its folder. On a store that one person uses, it
 * also applies the config's pools and, with `current`, becomes the current build. A shared store only gains the pools
 * that it lacks.
 */
export async function addBuild(store: Store, manifestPath: string, { current = false } = {}): Promise<Manifest> {
  const { db, project } = store;
  const build = await readBuild(manifestPath);
  const { config } = build.manifest;
  findPackages(build.manifest, project.root, { strict: true });
  const deployed = await followsDeploys(store);
  await applyDeclaredPools(db, config, { onlyNew: deployed || project.database !== undefined });
  current &&= !deployed;
  if (config.baseUrl && (current || !(await readSetting(db, "base_url"))))
    await saveSetting(db, "base_url", config.baseUrl);
  await store.builds.save(build, { current });
  return build.manifest;
}

/** Stores a build and applies its config's pools. New runs use it from now on, in every process. */
export async function deploy(store: Store, build: Build, origin: Origin): Promise<void> {
  findPackages(build.manifest, store.project.root, { strict: true });
  await store.builds.save(build);
  await makeCurrent(store, build.manifest, origin);
}

async function makeCurrent({ db, builds }: Store, manifest: Manifest, origin: Origin): Promise<void> {
  const { hash, config } = manifest;
  const before = await builds.current();
  await db.transaction(async (tx) => {
    await applyDeclaredPools(tx, config);
    // An address that did not come from the last build's config is a server's own, which that server keeps up to date.
    if (config.baseUrl && (await readSetting(tx, "base_url")) === before?.config.baseUrl)
      await saveSetting(tx, "base_url", config.baseUrl);
    await saveFormerDags(tx, manifest, true, before);
    await saveSetting(tx, "current_build", hash);
    const last = await lastDeploy(tx);
    if (last?.build !== hash || last.kind !== origin.kind) await insertDeploy(tx, { build: hash, ...origin });
  });
}

/**
 * Whether a server that starts on this build would undo what `taskflow deploy` did: a server has deployed it from its
 * files and it was replaced, or it was uploaded and then rolled back.
 */
export async function wasReplaced({ db }: Store, hash: string): Promise<boolean> {
  const deploys = await readDeploys(db);
  if (deploys[0]?.kind === "server") return false;
  if ((await lastDeploy(db, "server"))?.build === hash) return true;
  const own = deploys.findIndex(({ kind }) => kind === "server");
  const since = own === -1 ? deploys : deploys.slice(0, own);
  return since.some(({ build }) => build === hash) && !lineage(deploys).includes(hash);
}

/** The builds that led to the current one, oldest first, without those that were rolled back. */
function lineage(newestFirst: readonly DeployRow[]): string[] {
  const builds: string[] = [];
  for (const { build, kind } of newestFirst.toReversed()) {
    if (kind === "rollback" && builds.includes(build)) builds.length = builds.lastIndexOf(build);
    if (builds.at(-1) !== build) builds.push(build);
  }
  return builds;
}

/** Makes an earlier build current again: the one whose hash starts with `to`, or else the one before the current. */
export async function rollBack(store: Store, to: string | undefined, author: string): Promise<Manifest> {
  const deploys = await readDeploys(store.db);
  const named = new Set(deploys.map(({ build }) => build).filter((build) => to && build.startsWith(to)));
  const hash = to === undefined ? lineage(deploys).at(-2) : named.size === 1 ? [...named][0] : undefined;
  if (hash === undefined) {
    if (to === undefined) throw new TaskflowError("conflict", "There is no earlier deploy to roll back to.");
    const problem = named.size > 1 ? "Several deployed builds start" : "No deployed build starts";
    throw new TaskflowError("not_found", `${problem} with "${to}". \`taskflow deploy --list\` shows them.`);
  }
  const manifest = await store.builds.manifest(hash);
  findPackages(manifest, store.project.root, { strict: true });
  await makeCurrent(store, manifest, { kind: "rollback", author });
  return manifest;
}
