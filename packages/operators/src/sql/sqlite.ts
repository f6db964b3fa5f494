import { mkdirSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import type { Connection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";
import { decodeUrlPart } from "@taskflow/sdk/secret-rules";
import type { Statement } from "./bind.js";
import { exactInteger, type Outcome, type Session } from "./session.js";

/** How long another writer is waited for, in milliseconds. */
const LOCK_WAIT = 60_000;
const MEMORY = ":memory:";

/** A database in memory ends with its connection, so that stays open. */
const inMemory = new Map<string, DatabaseSyncInstance>();

function open({ id, url }: Connection): DatabaseSyncInstance {
  const file = decodeUrlPart(url.replace(/^[^:]+:(\/\/)?/, "").replace(/\?.*/s, ""));
  if (file === "")
    throw new TaskflowError("invalid", `Connection "${id}" names no file. Write it as sqlite:data/${id}.db.`);
  if (file === MEMORY || file === `/${MEMORY}`) {
    const database = inMemory.get(id) ?? new DatabaseSync(MEMORY);
    inMemory.set(id, database);
    return database;
  }
  const readOnly = /[?&]mode=ro\b/.test(url);
  if (!readOnly) mkdirSync(path.dirname(file), { recursive: true });
  return new DatabaseSync(path.resolve(file), { readOnly, enableDoubleQuotedStringLiterals: false });
}

/** The driver binds every number as a float, which a text column would keep as "7.0". */
function toSqlite(value: unknown): unknown {
  if (Array.isArray(value)) throw new TaskflowError("invalid", "SQLite has no arrays. Pass JSON.stringify(list).");
  return typeof value === "boolean" || Number.isSafeInteger(value) ? BigInt(value as number) : value;
}

function run(database: DatabaseSyncInstance, { text, values, start }: Statement): Outcome {
  const count = (name: string): number => (database.prepare(`SELECT ${name}() AS n`).get() as { n: number }).n;
  // changes() outlasts a statement that only reads, and a WITH may do either.
  const before = start.startsWith("WITH") && count("total_changes");
  const prepared = database.prepare(text);
  prepared.setReadBigInts(true);
  const rows = (prepared.all(...values.map(toSqlite)) as Record<string, unknown>[]).map((found) => {
    const row = { ...found };
    for (const name in row) if (typeof row[name] === "bigint") row[name] = exactInteger(row[name]);
    return row;
  });
  const writes = before === false ? /^(INSERT|UPDATE|DELETE|REPLACE)\b/.test(start) : count("total_changes") > before;
  return { rows, changed: writes ? count("changes") : 0 };
}

export function openSqlite(connection: Connection, signal: AbortSignal): Session {
  const database = open(connection);
  const wasInTransaction = database.isTransaction;
  let rolledBack = false;
  return {
    begin: "BEGIN IMMEDIATE",
    // SQLite's own wait would block this process, in which the lock's holder may be running.
    async execute(statement) {
      if (rolledBack) throw new Error("The transaction was rolled back, because one of its statements failed.");
      const inTransaction = database.isTransaction;
      const deadline = Date.now() + LOCK_WAIT;
      for (let pause = 1; ; pause = Math.min(pause * 2, 50)) {
        try {
          return run(database, statement);
        } catch (error) {
          rolledBack = inTransaction && !database.isTransaction;
          if (rolledBack || !String(error).includes("database is locked") || Date.now() > deadline) throw error;
        }
        await sleep(pause, undefined, { signal });
      }
    },
    release() {
      if (database.isTransaction && !wasInTransaction) database.exec("ROLLBACK");
      if (database !== inMemory.get(connection.id)) database.close();
    },
  };
}
