import path from "node:path";
import { TaskflowError } from "@taskflow/sdk/errors";
import { FileBlobStore } from "./blobs/files.js";
import type { BlobStore } from "./blobs/types.js";
import { Builds } from "./builds/builds.js";
import { createHome } from "./home.js";
import type { LogStore } from "./logs/types.js";
import type { Project } from "./project.js";
import { createSecrets, type Secrets } from "./secrets/secrets.js";
import { overlay } from "./storage/overlay.js";
import type { Database } from "./store/database.js";
import { isPostgresUrl, openDatabase } from "./store/open.js";
import { SqliteLogStore } from "./store/sqlite-logs.js";

/** Everything that a project keeps. */
export interface Store {
  project: Project;
  db: Database;
  builds: Builds;
  logs: LogStore;
  blobs: BlobStore;
  secrets: Secrets;
  close(): Promise<void>;
}

export function sqliteFile({ home }: Project): string {
  return path.join(home, "taskflow.db");
}

function checkServers({ database, broker }: Project): void {
  const refuse = (message: string): never => {
    throw new TaskflowError("invalid", message);
  };
  if (database !== undefined && !isPostgresUrl(database)) {
    refuse(
      "TASKFLOW_DATABASE_URL (or the config's `database`) must start with postgres://. For SQLite leave it out; TASKFLOW_HOME moves its file.",
    );
  }
  if (broker === undefined) return;
  if (!isPostgresUrl(broker) && !/^rediss?:\/\//.test(broker)) {
    refuse("TASKFLOW_BROKER_URL (or the config's `broker`) must start with postgres://, redis:// or rediss://.");
  }
  if (database === undefined)
    refuse("A broker needs a store that workers can reach. Set TASKFLOW_DATABASE_URL to a postgres:// URL too.");
}

/** Machines that share a PostgreSQL store share no folder, so it holds the logs and blobs too. */
async function openContent({ home, database }: Project, db: Database): Promise<Pick<Store, "logs" | "blobs">> {
  if (database === undefined) {
    return { logs: new SqliteLogStore(db, home), blobs: new FileBlobStore(path.join(home, "blobs")) };
  }
  return (await import("./store/content.js")).databaseContent(db);
}

/** Opens the project's store, creating it on first use. */
export async function openStore(project: Project): Promise<Store> {
  const { home } = project;
  checkServers(project);
  createHome(home);
  const db = await openDatabase(project.database ?? sqliteFile(project), project.connections);
  const builds = new Builds(db, project);
  const content = await openContent(project, db);
  return {
    project,
    db,
    builds,
    ...overlay(db, content),
    secrets: createSecrets(db, home),
    async close() {
      if (content.logs instanceof SqliteLogStore) await content.logs.flush();
      await db.close();
    },
  };
}
