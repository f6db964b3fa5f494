import { DuckDBInstance, ResultReturnType } from "@duckdb/node-api";
import type { Connection } from "@taskflow/sdk/connection";
import { fileOf, MEMORY, openFile, whenUnlocked } from "../database-file.js";
import { rolledBack, type Session } from "../session.js";
import { rowsOf } from "./values.js";

/** An open database. A process must open a file only once, as its own lock does not keep it out. */
interface Shared {
  instance: Promise<DuckDBInstance>;
  readOnly: boolean;
  users: number;
}

/** By path, or for a database in memory by a key that starts with `MEMORY`. */
const shared = new Map<string, Shared>();
const LOCKED = "Could not set lock";

/** Opens a database, or joins its users. The last to `leave` a file closes it, which lets another process in. */
async function join(key: string, readOnly: boolean): Promise<{ instance: DuckDBInstance; leave(): void }> {
  const inMemory = key.startsWith(MEMORY);
  const entry = shared.get(key) ?? {
    instance: DuckDBInstance.create(inMemory ? MEMORY : key, readOnly ? { access_mode: "READ_ONLY" } : {}),
    readOnly,
    users: 0,
  };
  if (entry.readOnly !== readOnly) throw new Error(`${LOCKED} on ${key}, which is open in another mode.`);
  // The plain key is that of a stand-in for a missing file, which is not shared.
  if (key !== MEMORY) shared.set(key, entry);
  entry.users++;
  const instance = await entry.instance.catch((error: unknown) => {
    shared.delete(key);
    throw error;
  });
  const leave = (): void => {
    if (--entry.users > 0 || (inMemory && key !== MEMORY)) return;
    shared.delete(key);
    instance.closeSync();
  };
  return { instance, leave };
}

async function sessionOn(key: string, readOnly: boolean, signal: AbortSignal): Promise<Session> {
  const isLocked = (message: string): boolean => message.includes(LOCKED);
  const database = await whenUnlocked(() => join(key, readOnly), isLocked, signal);
  const client = await database.instance.connect();
  // Otherwise the worker's own zone would shift a date on its way into a TIMESTAMP.
  await client.run("SET TimeZone = 'UTC'");
  let failed = false;
  // An interrupt is lost on a statement that has not started yet, so it is repeated.
  let interrupts: NodeJS.Timeout | undefined;
  const onAbort = (): void => void (interrupts = setInterval(() => client.interrupt(), 10));
  signal.addEventListener("abort", onAbort);
  return {
    async execute({ text, command }) {
      // DuckDB reports success for the COMMIT of a transaction that it has given up.
      if (failed && command === "COMMIT") await client.run("SELECT 1").catch(() => Promise.reject(rolledBack()));
      const result = await client.run(text).catch((error: unknown) => {
        failed = true;
        throw error;
      });
      const writes = /^(INSERT|UPDATE|DELETE|MERGE|COPY)$/.test(command);
      if (result.returnType !== ResultReturnType.QUERY_RESULT)
        return { rows: [], changed: writes ? result.rowsChanged : 0 };
      const rows = await rowsOf(result);
      return { rows, changed: writes ? rows.length : 0 };
    },
    release() {
      signal.removeEventListener("abort", onAbort);
      clearInterval(interrupts);
      client.closeSync();
      database.leave();
    },
  };
}

export function openDuckdb(connection: Connection, signal: AbortSignal): Promise<Session> {
  const file = fileOf(connection);
  if (file === MEMORY) return sessionOn(MEMORY + connection.id, false, signal);
  const readOnly = connection.extra.mode === "ro";
  return openFile(file, (path) => sessionOn(path ?? MEMORY, readOnly && path !== undefined, signal));
}
