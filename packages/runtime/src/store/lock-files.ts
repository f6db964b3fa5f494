/** An owner's lock file is an empty SQLite database, since Node has no file locks of its own. */
import { existsSync, mkdirSync, rmSync } from "node:fs";
import path from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { isBusy } from "./sqlite.js";

function fileOf(home: string, owner: string): string {
  return path.join(home, "owners", `${owner}.lock`);
}

/** Holds the lock until the returned function is called or the process dies. Child processes do not inherit it. */
export function holdLock(home: string, owner: string): () => void {
  const file = fileOf(home, owner);
  mkdirSync(path.dirname(file), { recursive: true });
  const lock = new DatabaseSync(file);
  lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
  return () => {
    lock.close();
    removeLock(home, owner);
  };
}

export function isLocked(home: string, owner: string): boolean {
  const file = fileOf(home, owner);
  if (!existsSync(file)) return false;
  const probe = new DatabaseSync(file);
  try {
    probe.exec("PRAGMA schema_version");
    return false;
  } catch (error) {
    if (isBusy(error)) return true;
    throw error;
  } finally {
    probe.close();
  }
}

/** Whether the owner held a lock in this home, and has died. */
export function hasLostLock(home: string, owner: string): boolean {
  return existsSync(fileOf(home, owner)) && !isLocked(home, owner);
}

export function removeLock(home: string, owner: string): void {
  rmSync(fileOf(home, owner), { force: true });
}
