import { mkdirSync } from "node:fs";
import path from "node:path";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { Manifest } from "@taskflow/sdk/manifest";
import { FileBlobStore } from "./blobs/files.js";
import type { BlobStore } from "./blobs/types.js";
import { Builds } from "./builds/builds.js";
import { readBuild } from "./builds/read.js";
import { FileLogStore } from "./logs/files.js";
import type { LogStore } from "./logs/types.js";
import type { Project } from "./project.js";
import { createSecrets, type Secrets } from "./secrets/secrets.js";
import type { Database } from "./store/database.js";
import { applyDeclaredPools } from "./store/declared-pools.js";
import { openDatabase } from "./store/open.js";

/** Everything that a project keeps. */
export interface Store {
  project: Project;
  db: Database;
  builds: Builds;
  logs: LogStore;
  blobs: BlobStore;
  secrets: Secrets;
  /**
   * Stores a build, given its manifest or its folder, and applies its config's pools. Unless `current` is false, new
   * runs use it from now on, in every process.
   */
  deploy(manifestPath: string, options?: { current?: boolean }): Promise<Manifest>;
  close(): Promise<void>;
}

function createHome(home: string): void {
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new TaskflowError(
      "failed",
      `Cannot create ${home}: ${messageOf(error)}. Set TASKFLOW_HOME to a writable folder.`,
    );
  }
}

/** Opens the project's store, creating it on first use. */
export async function openStore(project: Project): Promise<Store> {
  const { home } = project;
  createHome(home);
  const db = await openDatabase(process.env.TASKFLOW_DATABASE_URL || path.join(home, "taskflow.db"));
  const builds = new Builds(db, project);
  return {
    project,
    db,
    builds,
    logs: new FileLogStore(path.join(home, "logs")),
    blobs: new FileBlobStore(path.join(home, "blobs")),
    secrets: createSecrets(db, home),
    async deploy(manifestPath, { current = true } = {}) {
      const build = await readBuild(manifestPath);
      await applyDeclaredPools(db, build.manifest.config);
      await builds.save(build, { current });
      return build.manifest;
    },
    close: () => db.close(),
  };
}
