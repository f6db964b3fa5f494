import path from "node:path";
import { connectionFailure, isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import type { Database } from "./database.js";
import { migrate } from "./migrations.js";

const USUAL_FIX = "Check TASKFLOW_DATABASE_URL, and that the server runs and has that database.";
/** What helps, by the words of the failure. */
const POSTGRES_FIXES: [RegExp, string][] = [
  [/^Invalid URL/, "In the password of TASKFLOW_DATABASE_URL, write # as %23, / as %2F and ? as %3F."],
  [/password must be a string/, "The server asks for a password. Put it in TASKFLOW_DATABASE_URL or PGPASSWORD."],
  [/certificate's altnames/, "In TASKFLOW_DATABASE_URL, name the host as its certificate does."],
  [
    /self.signed certificate|unable to (verify|get local issuer)/,
    "Give the certificate of the server's authority as sslrootcert=FILE in TASKFLOW_DATABASE_URL.",
  ],
  [/unsupported startup parameter/, "A pooler refuses that part of the URL. Set it with ALTER ROLE instead."],
];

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
        ? `Cannot open the PostgreSQL store: ${cause}. ${POSTGRES_FIXES.find(([sign]) => sign.test(cause))?.[1] ?? USUAL_FIX}`
        : `Cannot open the store at ${location}: ${cause}. Check that the disk has room and the file is writable, or restore it from a backup.`,
    );
  }
}
