import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import path from "node:path";
import { withAssetNames } from "@taskflow/sdk/asset-names";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { DagManifest, Manifest } from "@taskflow/sdk/manifest";
import { suggest } from "@taskflow/sdk/suggest";
import { fileName } from "../blobs/file-name.js";
import { planDag, type DagPlan } from "../graph/plan.js";
import { readBuildFile, readManifestText, readWorkerFiles, saveBuild } from "../store/builds.js";
import type { Database } from "../store/database.js";
import { readSetting } from "../store/settings.js";
import { refuseNewer, type Build } from "./read.js";
import { linkPackages, unpack } from "./unpack.js";

const MOST_CACHED = 16;

interface Cached {
  manifest: Manifest;
  dags: Map<string, DagManifest>;
  plans: Map<string, DagPlan>;
}

/** The stored builds, with the most recently used in memory. Never call its methods inside a transaction. */
export class Builds {
  private readonly cache = new Map<string, Promise<Cached>>();

  constructor(
    private readonly db: Database,
    private readonly project: { root: string; home: string },
  ) {}

  /** Calls `saveBuild`, and caches the build's manifest. */
  async save(build: Build, options?: { current?: boolean }): Promise<void> {
    await saveBuild(this.db, build, options);
    const { hash } = build.manifest;
    if (!this.cache.has(hash)) this.remember(hash, Promise.resolve(indexed(build.manifest)));
  }

  /** The manifest of the build that new runs use, if one was deployed. */
  async current(): Promise<Manifest | undefined> {
    const hash = await readSetting(this.db, "current_build");
    return hash === undefined ? undefined : this.manifest(hash);
  }

  /** Rejects with `not_found` if there is no such build. */
  async manifest(hash: string): Promise<Manifest> {
    return (await this.cached(hash)).manifest;
  }

  /** Rejects with `not_found`, and a suggestion, if the build has no such DAG. */
  async plan(hash: string, dagId: string): Promise<DagPlan> {
    const { dags, plans } = await this.cached(hash);
    const dag = dags.get(dagId);
    if (!dag) throw new TaskflowError("not_found", `There is no DAG "${dagId}". ${suggest(dagId, [...dags.keys()])}`);
    const plan = plans.get(dagId) ?? planDag(dag);
    plans.set(dagId, plan);
    return plan;
  }

  /** One of `Manifest.files`. */
  file(hash: string, name: string): Promise<Uint8Array | undefined> {
    return readBuildFile(this.db, hash, name);
  }

  /** A folder from which a worker can load the build: all but its `sources/`, with its packages linked. */
  async folder(hash: string): Promise<string> {
    const manifest = await this.manifest(hash);
    const folder = this.folderOf(hash);
    if (!existsSync(folder)) unpack({ manifest, files: await readWorkerFiles(this.db, hash) }, folder);
    linkPackages(manifest, folder, this.project.root);
    return folder;
  }

  /** Drops the folder and the cached manifest of a build whose rows were deleted. */
  async forget(hash: string): Promise<void> {
    this.cache.delete(hash);
    await rm(this.folderOf(hash), { recursive: true, force: true });
  }

  private folderOf(hash: string): string {
    return path.join(this.project.home, "builds", fileName(hash));
  }

  private cached(hash: string): Promise<Cached> {
    const entry = this.cache.get(hash) ?? this.load(hash);
    this.remember(hash, entry);
    return entry;
  }

  private remember(hash: string, entry: Promise<Cached>): void {
    this.cache.delete(hash);
    this.cache.set(hash, entry);
    if (this.cache.size > MOST_CACHED) this.cache.delete(this.cache.keys().next().value!);
  }

  private async load(hash: string): Promise<Cached> {
    try {
      const text = await readManifestText(this.db, hash);
      if (!text) throw new TaskflowError("not_found", `The store has no build ${hash}.`);
      const manifest = JSON.parse(text) as Manifest;
      refuseNewer(manifest, `The build ${hash}`);
      return indexed(manifest);
    } catch (error) {
      this.cache.delete(hash);
      throw error;
    }
  }
}

function indexed(stored: Manifest): Cached {
  const manifest = withAssetNames(stored);
  return { manifest, dags: new Map(manifest.dags.map((dag) => [dag.id, dag])), plans: new Map() };
}
