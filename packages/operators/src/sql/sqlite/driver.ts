import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import type { Connection } from "@taskflow/sdk/connection";
import { fileOf, MEMORY, openFile, whenUnlocked } from "../database-file.js";
import { rolledBack, type Session } from "../session.js";
import { run } from "./rows.js";

/** A database in memory ends with its connection, so that stays open. */
const inMemory = new Map<string, DatabaseSyncInstance>();

/** Opens a database with the settings that it has under Python, where the driver's defaults differ. */
function open({ extra }: Connection, file = MEMORY): DatabaseSyncInstance {
  return new DatabaseSync(file, {
    readOnly: extra.mode === "ro" && file !== MEMORY,
    enableForeignKeyConstraints: /^(on|true|1)$/i.test(extra.foreign_keys ?? ""),
    enableDoubleQuotedStringLiterals: true,
    defensive: false,
  });
}

function sessionOn(database: DatabaseSyncInstance, signal: AbortSignal, keepOpen = false): Session {
  const wasInTransaction = database.isTransaction;
  let lostTransaction = false;
  return {
    async execute(statement) {
      if (lostTransaction) throw rolledBack();
      const inTransaction = database.isTransaction;
      const isLocked = (message: string): boolean => {
        lostTransaction = inTransaction && !database.isTransaction;
        return !lostTransaction && message.includes("database is locked");
      };
      // SQLite's own wait would block this process, in which the lock's holder may be running.
      return whenUnlocked(() => run(database, statement), isLocked, signal);
    },
    release() {
      if (database.isTransaction && !wasInTransaction) database.exec("ROLLBACK");
      if (!keepOpen) database.close();
    },
  };
}

export async function openSqlite(connection: Connection, signal: AbortSignal): Promise<Session> {
  const file = fileOf(connection);
  if (file !== MEMORY) return openFile(file, (path) => sessionOn(open(connection, path), signal));
  const database = inMemory.get(connection.id) ?? open(connection);
  inMemory.set(connection.id, database);
  return sessionOn(database, signal, true);
}
