/** What the databases that live in a file, SQLite and DuckDB, have in common. */
import { existsSync, mkdirSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "@taskflow/sdk/connection";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { decodeUrlPart } from "@taskflow/sdk/secret-rules";
import type { Session, Statement } from "./session.js";

export const MEMORY = ":memory:";
/** How long another writer is waited for, in milliseconds. */
const LOCK_WAIT = 60_000;
/** Statements that put something into a database that does not exist yet. */
const CREATES = /^(CREATE|ATTACH|IMPORT|PRAGMA (\S+ \. )?(USER_VERSION|APPLICATION_ID|JOURNAL_MODE) [=(])/;
const SETS_UP_SESSION = /^(BEGIN|START|COMMIT|END|ROLLBACK|SAVEPOINT|RELEASE|PRAGMA|SET|RESET|LOAD)\b/;

/** The absolute path that a connection names, or `MEMORY`. */
export function fileOf({ id, url, type }: Connection): string {
  const file = decodeUrlPart(url.replace(/^[^:]+:(\/\/)?/, "").replace(/\?.*/s, ""));
  if (file === MEMORY || file === `/${MEMORY}`) return MEMORY;
  if (file !== "") return path.resolve(file);
  throw new TaskflowError("invalid", `Connection "${id}" names no file. Write it as ${type}:data/${id}.db.`);
}

/** Repeats `work` while it fails with an error that `isLocked`. */
export async function whenUnlocked<T>(
  work: () => T | Promise<T>,
  isLocked: (message: string) => boolean,
  signal: AbortSignal,
): Promise<T> {
  const deadline = Date.now() + LOCK_WAIT;
  for (let pause = 1; ; pause = Math.min(pause * 2, 50)) {
    try {
      return await work();
    } catch (error) {
      if (!isLocked(messageOf(error)) || Date.now() > deadline) throw error;
    }
    await sleep(pause, undefined, { signal });
  }
}

/**
 * Opens a file that may be missing. Until a statement creates something, an empty database in memory stands in for it,
 * so that a mistyped path leaves no file behind. `open` gets `undefined` for that one.
 */
export async function openFile(file: string, open: (file?: string) => Session | Promise<Session>): Promise<Session> {
  if (existsSync(file)) return open(file);
  let session = await open();
  /** What the file's session must repeat. Undefined once the file is open. */
  let setup: Statement[] | undefined = [];
  return {
    async execute(statement) {
      if (setup && (CREATES.test(statement.start) || existsSync(file))) {
        mkdirSync(path.dirname(file), { recursive: true });
        const [standIn, repeated] = [session, setup];
        [session, setup] = [await open(file), undefined];
        standIn.release();
        for (const each of repeated) await session.execute(each);
      }
      const outcome = await session.execute(statement).catch((error: unknown) => {
        throw setup ? Object.assign(error as Error, { detail: `The file ${file} does not exist.` }) : error;
      });
      if (SETS_UP_SESSION.test(statement.start)) setup?.push(statement);
      return outcome;
    },
    release: () => session.release(),
  };
}
