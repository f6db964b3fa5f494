import path from "node:path";
import { connectionFailure, isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import type { Database } from "./database.js";
import { migrate } from "./migrations.js";

/** Whether a database or broker setting names a PostgreSQL server. */
export function isPostgresUrl(location: string): boolean {
  return /^postgres(ql)?:\/\//.test(location);
}

/** Opens and migrates a store: a `postgres://` URL, the path of a SQLite file, or `":memory:"`. */
export async function openDatabase(location: string, connections?: number): Promise<Database> {
  const remote = isPostgresUrl(location);
  let db: Database | undefined;
  try {
    db = remote
      ? (await import("./postgres.js")).openPostgres(location, connections)
      : await (await import("./sqlite.js")).openSqlite(location);
    await migrate(db, remote ? undefined : path.dirname(location));
    return db;
  } catch (error) {
    await db?.close();
    if (isTaskflowError(error)) throw error;
    const cause = connectionFailure(error);
    throw new TaskflowError(
      "failed",
      remote
        ? `Cannot open the PostgreSQL store: ${cause}. Check TASKFLOW_DATABASE_URL, and that the server runs and has that database.`
        : `Cannot open the store at ${location}: ${cause}. Check that the disk has room and the file is writable, or restore it from a backup.`,
    );
  }
}
