/** Copies a SQLite store, with its logs and blobs, into an empty PostgreSQL database. The source loses nothing. */
import { readFile } from "node:fs/promises";
import path from "node:path";
import { TaskflowError } from "@taskflow/sdk/errors";
import { glob } from "tinyglobby";
import { DatabaseBlobStore } from "./blobs.js";
import { journalFolder, readJournals } from "../runners/process/journal.js";
import { DatabaseLogStore } from "./logs.js";
import { SqliteLogs } from "./sqlite-logs.js";
import { runLog, type LogId, type LogPiece } from "../logs/types.js";
import { liveOwners } from "./owners.js";
import { completeLogs } from "../runners/lost-logs.js";
import { recoveredFrom } from "../runners/recovered.js";
import { readDeadOwners, releaseOwner } from "./recovery.js";
import type { Store } from "../store.js";
import { type Database, placeholders, type Queries, type SqlValue, type Table, type Transaction } from "./database.js";

/** These describe live processes or the database itself, except `short_logs`, which `copyLogs` reads. */
const LEFT_BEHIND = new Set([
  "migrations",
  "owners",
  "claims",
  "commands",
  "workers",
  "jobs",
  "tickets",
  "left_attempts",
  "paces",
  "short_logs",
]);
const PAGE_ROWS = 2000;
/** Rows of these may be megabytes each. */
const PAGE_ROWS_OF: Record<string, number> = { builds: 1, build_files: 20, log_chunks: 100, blob_parts: 10 };
const LOG_PIECE = 4 << 20;
/** Most logs are short, so the starts of many go in one statement. */
const LOGS_AT_ONCE = 64;
const FIRST_PIECE = 64 << 10;

export type Row = Record<string, SqlValue>;

export interface Copied {
  runs: number;
  logs: number;
  blobs: number;
  /** Variables and connections, which stay encrypted with the source's key. */
  secrets: number;
}

/** All or nothing. `content` is the folder that has the source's logs and blobs. */
export async function copyStore(
  source: Store,
  target: Database,
  content: string = source.project.home,
): Promise<Copied> {
  const { db, project } = source;
  if ((await liveOwners(db, project.home)).length > 0) {
    throw new TaskflowError(
      "conflict",
      "A `taskflow run` or `taskflow serve` is using this store. Stop it, then copy again.",
    );
  }
  await recoverDeadOwners(source);
  return target.transaction(async (tx) => {
    await tx.script("SET LOCAL idle_in_transaction_session_timeout = 0");
    if ((await countRows(tx, "runs")) + (await countRows(tx, "secrets")) > 0) {
      throw new TaskflowError(
        "conflict",
        "That database already has runs, Variables or connections, so nothing was copied. Use an empty one.",
      );
    }
    for (const name of await copiedTables(db)) await copyTable(db, tx, name);
    const [logs, blobs] = [await copyLogs(source, content, tx), await copyBlobs(path.join(content, "blobs"), tx)];
    return { runs: await countRows(tx, "runs"), logs, blobs, secrets: await countRows(tx, "secrets") };
  });
}

/** Other machines could not read the journals of a scheduler that has died on this one. */
async function recoverDeadOwners({ db, logs, project }: Store): Promise<void> {
  await db.run("DELETE FROM owners");
  for (const owner of await readDeadOwners(db)) {
    const recovered = recoveredFrom(await readJournals(journalFolder(project.home, owner)));
    await completeLogs(db, logs, recovered);
    await releaseOwner(db, owner, recovered);
  }
}

export async function countRows(db: Queries, table: string): Promise<number> {
  return (await db.get<{ count: number }>(`SELECT count(*) AS count FROM ${table}`))!.count;
}

/** The names of a SQLite store's tables, without those that are `LEFT_BEHIND`. */
export async function copiedTables(db: Queries): Promise<string[]> {
  const sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
  return (await db.all<{ name: string }>(sql)).map(({ name }) => name).filter((name) => !LEFT_BEHIND.has(name));
}

/** A table of a SQLite store. `isNumbered` says that its key is one integer. */
export async function describeTable(db: Queries, name: string): Promise<Table<Row> & { isNumbered: boolean }> {
  const sql = "SELECT name, pk, type FROM pragma_table_info(?)";
  const info = await db.all<{ name: string; pk: number; type: string }>(sql, [name]);
  const key = info.filter(({ pk }) => pk > 0).sort((a, b) => a.pk - b.pk);
  const isNumbered = key.length === 1 && key[0]!.type === "INTEGER";
  return { name, key: key.map((column) => column.name), columns: info.map((column) => column.name), isNumbered };
}

export function pageRows(table: string): number {
  return PAGE_ROWS_OF[table] ?? PAGE_ROWS;
}

async function copyTable(source: Queries, tx: Transaction, name: string): Promise<void> {
  const table = await describeTable(source, name);
  const { key } = table;
  for (let last: Row | undefined; ;) {
    const after = last ? `WHERE (${key.join()}) > (${placeholders(key)})` : "";
    const sql = `SELECT * FROM ${name} ${after} ORDER BY ${key.join()} LIMIT ${pageRows(name)}`;
    const rows: Row[] = await source.all<Row>(sql, last ? key.map((column) => last![column]!) : []);
    if (rows.length === 0) break;
    await tx.upsert(table, rows);
    // Waits for the server, so that pages do not pile up in memory.
    await tx.get("SELECT 1");
    last = rows.at(-1);
  }
  // The numbers that the database assigns go on from the copied ones.
  if (table.isNumbered) {
    await tx.script(`SELECT setval(pg_get_serial_sequence('${name}', '${key[0]}'), max(${key[0]})) FROM ${name}`);
  }
}

/** What is in the config's `storage` stays there. */
async function copyLogs({ db, builds }: Store, content: string, tx: Transaction): Promise<number> {
  const logs = new SqliteLogs(db, content);
  const target = new DatabaseLogStore(tx);
  let copied = 0;
  for (const run of await db.all<{ run_id: string; build: string; dag_id: string }>(
    "SELECT run_id, build, dag_id FROM runs",
  )) {
    const stored = await db.all<{ task_id: string }>("SELECT DISTINCT task_id FROM instances WHERE run_id = ?", [
      run.run_id,
    ]);
    const planned = (await builds.plan(run.build, run.dag_id)).tasks.map(({ id }) => id);
    const tasks = new Set([runLog(run.run_id).taskId, ...planned, ...stored.map((row) => row.task_id)]);
    const ids: LogId[] = (await Promise.all([...tasks].map((taskId) => logs.list(run.run_id, taskId)))).flat();
    for (let next = 0; next < ids.length; next += LOGS_AT_ONCE) {
      const read = async (id: LogId): Promise<LogPiece> => ({ id, bytes: await logs.read(id, 0, FIRST_PIECE) });
      const firsts = await Promise.all(ids.slice(next, next + LOGS_AT_ONCE).map(read));
      await target.appendAll(firsts);
      for (const { id } of firsts.filter(({ bytes }) => bytes.length === FIRST_PIECE)) {
        const size = await logs.size(id);
        for (let start = FIRST_PIECE; start < size; start += LOG_PIECE)
          await target.append(id, await logs.read(id, start, start + LOG_PIECE));
      }
    }
    copied += ids.length;
  }
  return copied;
}

/** A blob keeps its key, so the handles in the copied rows stay true. */
async function copyBlobs(folder: string, tx: Transaction): Promise<number> {
  const target = new DatabaseBlobStore(tx);
  const keys = await glob("*/*", { cwd: folder });
  for (const key of keys) await target.put(path.posix.dirname(key), key, await readFile(path.join(folder, key)));
  return keys.length;
}
