/**
 * Who may change a run. An owner is a row in `owners`; deleting it fences that scheduler off, since each of its
 * transactions looks for the row. On SQLite an owner lives while it holds its lock file, which the system releases at
 * any death and keeps through a sleep. On PostgreSQL it lives while its lease, on the database's clock, is renewed;
 * there the lock file only tells its own machine when its journals may be salvaged.
 */
import { hostname } from "node:os";
import { newId } from "../ids.js";
import type { SchedulerKind } from "../shell/types.js";
import type { Database, Queries } from "./database.js";
import { Lease } from "./lease.js";
import { releaseOwner } from "./recovery.js";

/** A remote worker owns no runs, but lives and is fenced off in the same way. */
export type OwnerKind = SchedulerKind | "worker";

/** Deletes the rows of the other owners whose lock files are free. */
async function fenceUnlocked(db: Database, home: string, id: string): Promise<void> {
  const { isLocked, removeLock } = await import("./lock-files.js");
  for (const other of await db.all<{ id: string }>("SELECT id FROM owners WHERE id <> ?", [id])) {
    if (isLocked(home, other.id)) continue;
    await db.run("DELETE FROM owners WHERE id = ?", [other.id]);
    removeLock(home, other.id);
  }
}

/** This scheduler's identity in the store. */
export interface Owner {
  id: string;
  /** Only on PostgreSQL. */
  lease?: Lease | undefined;
  /** Deletes the rows of dead owners, which makes their runs free to adopt. */
  fenceDead(): Promise<void>;
  /**
   * Gives up the identity. Its task processes must be gone. Unless all that they did `isRecorded`, its runs and claims
   * are left to the next scheduler, which reads its journals.
   */
  leave(isRecorded: boolean): Promise<void>;
}

/** Registers a new owner. `home` is absent for a store in memory, which no other process can see. */
export async function registerOwner(
  db: Database,
  home: string | undefined,
  kind: OwnerKind,
  onLost: () => void,
): Promise<Owner> {
  const id = newId();
  const unlock = home === undefined ? undefined : (await import("./lock-files.js")).holdLock(home, id);
  const lease = db.dialect.name === "postgres" ? new Lease(db, id, onLost) : undefined;
  const sql = `INSERT INTO owners (id, kind, host, pid, started_at, expires_at) VALUES (?, ?, ?, ?, ?, ${lease?.expiry ?? "NULL"})`;
  await db.run(sql, [id, kind, hostname(), process.pid, Date.now()]).catch((error: unknown) => {
    lease?.release();
    unlock?.();
    throw error;
  });
  return {
    id,
    lease,
    async fenceDead() {
      if (lease) await lease.fence();
      else if (home !== undefined) await fenceUnlocked(db, home, id);
    },
    async leave(isRecorded) {
      lease?.release();
      await (isRecorded ? releaseOwner(db, id, []) : db.run("DELETE FROM owners WHERE id = ?", [id])).finally(unlock);
    },
  };
}

export async function isRegistered(db: Queries, owner: string): Promise<boolean> {
  return (await db.get("SELECT 1 FROM owners WHERE id = ?", [owner])) !== undefined;
}

export async function hasServer(db: Queries, otherThan = ""): Promise<boolean> {
  return (await db.get("SELECT 1 FROM owners WHERE kind = 'serve' AND id <> ?", [otherThan])) !== undefined;
}

/** The owners that are alive now. The row of a dead one stays until a scheduler fences it off. */
export async function liveOwners(db: Database, home: string): Promise<{ id: string; kind: OwnerKind }[]> {
  const sql = `SELECT id, kind FROM owners WHERE expires_at IS NULL OR expires_at >= ${db.dialect.now}`;
  const owners = await db.all<{ id: string; kind: OwnerKind }>(sql);
  if (db.dialect.name === "postgres") return owners;
  const { isLocked } = await import("./lock-files.js");
  return owners.filter(({ id }) => isLocked(home, id));
}

export async function liveOwnerIds(db: Database, home: string): Promise<string[]> {
  return (await liveOwners(db, home)).map(({ id }) => id);
}
