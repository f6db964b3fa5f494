/** `taskflow store backup` and `taskflow store restore`. */
import { existsSync } from "node:fs";
import path from "node:path";
import { backUp, counted, findProject, restore, sqliteFile } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { JsonOption } from "../arguments.js";
import { note, report } from "../output.js";
import { withServers } from "../servers.js";
import { withStore } from "../with-store.js";

export async function backUpTo(folder: string, flags: JsonOption): Promise<void> {
  const project = await withServers(findProject());
  // Otherwise a job that starts in the wrong folder would back up an empty store every night.
  if (project.database === undefined && !existsSync(sqliteFile(project))) {
    const message = `There is no store at ${sqliteFile(project)}. Run this in the project, or set TASKFLOW_HOME.`;
    throw new TaskflowError("not_found", message);
  }
  const contents = await withStore((store) => backUp(store, path.resolve(folder)), project);
  report(flags, contents, `Backed up ${counted(contents.runs, "run")} to ${folder}.`);
  if (contents.secrets > 0) note("The backup has no key for its Variables and connections. Keep that apart.");
}

export async function restoreFrom(folder: string, flags: JsonOption): Promise<void> {
  const project = await withServers(findProject());
  const contents = await restore(project, path.resolve(folder));
  report(flags, contents, `Restored ${counted(contents.runs, "run")}.`);
  const keyFile = path.join(project.home, "secret.key");
  if (contents.secrets > 0 && !process.env.TASKFLOW_SECRET_KEY && !existsSync(keyFile))
    note(`Its Variables and connections need their key: set TASKFLOW_SECRET_KEY, or put back ${keyFile}.`);
}
