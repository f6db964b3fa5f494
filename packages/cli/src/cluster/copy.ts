import { existsSync } from "node:fs";
import path from "node:path";
import {
  copyStore,
  counted,
  findProject,
  isPostgresUrl,
  openDatabase,
  openStore,
  sqliteFile,
} from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { JsonOption } from "../arguments.js";
import { note, print, printJson } from "../output.js";
import { withServers } from "../servers.js";

export async function copy(given: string | undefined, { json }: JsonOption): Promise<void> {
  const project = await withServers(findProject());
  const url = given ?? project.database;
  if (url === undefined || !isPostgresUrl(url)) {
    throw new TaskflowError(
      "invalid",
      "Name the database to copy into, as in `taskflow store copy postgres://user@host/name`.",
    );
  }
  if (!existsSync(sqliteFile(project))) {
    throw new TaskflowError(
      "not_found",
      `There is no SQLite store at ${sqliteFile(project)}. Run this in the project, or set TASKFLOW_HOME.`,
    );
  }
  const target = await openDatabase(url);
  const source = await openStore({ ...project, database: undefined, broker: undefined });
  const copied = await copyStore(source, target).finally(() => Promise.all([source.close(), target.close()]));

  if (json) printJson(copied);
  else
    print(
      `Copied ${counted(copied.runs, "run")}, ${counted(copied.logs, "log")} and ${counted(copied.blobs, "blob")}.`,
    );
  note("To use the copy, set TASKFLOW_DATABASE_URL to it. The SQLite store is unchanged.");
  if (copied.secrets > 0 && !process.env.TASKFLOW_SECRET_KEY) {
    note(
      `Other machines need the key of its Variables and connections: set TASKFLOW_SECRET_KEY to the text of ${path.join(project.home, "secret.key")}.`,
    );
  }
}
