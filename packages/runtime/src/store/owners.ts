/**
 * Who may change a run. An owner is a row in `owners`; deleting it fences that scheduler off, since each of its
 * transactions looks for the row. On SQLite an owner lives while it holds its lock file, which the system releases at
 * any death and keeps through a sleep. On PostgreSQL it lives while its lease, on the database's clock, is renewed;
 * there the lock file only tells its own machine when its journals may be salvaged.
 */
import { hostname } from "node:os";
import { durationFromEnvironment } from "@taskflow/sdk/duration";
import { newId } from "../ids.js";
import type { SchedulerKind } from "../shell/types.js";
import type { Database, Queries } from "./database.js";
import { releaseOwner } from "./recovery.js";

/** A remote worker owns no runs, but lives and is fenced off in the same way. */
export type OwnerKind = SchedulerKind | "worker";

const DEFAULT_LEASE = 15_000;

interface Liveness {
  /** An SQL expression for `owners.expires_at`. */
  expiry: string;
  /** Deletes the rows of dead owners. */
  fence(): Promise<void>;
  release(): void;
}

function lockFiles(db: Database, home: string, id: string): Liveness {
  async function fence(): Promise<void> {
    const { isLocked, removeLock } = await import("./lock-files.js");
    for (const other of await db.all<{ id: string }>("SELECT id FROM owners WHERE id <> ?", [id])) {
      if (isLocked(home, other.id)) continue;
      await db.run("DELETE FROM owners WHERE id = ?", [other.id]);
      removeLock(home, other.id);
    }
  }
  return { expiry: "NULL", fence, release() {} };
}

function lease(db: Database, id: string, onLost: () => void): Liveness {
  const length = durationFromEnvironment("TASKFLOW_LEASE") ?? DEFAULT_LEASE;
  const expiry = `${db.dialect.now} + ${length}`;
  // After an outage of the database every lease looks expired, so the others get the time to renew theirs.
  let renewedAt = Date.now();
  let patientUntil = 0;
  let released = false;
  const renew = async (): Promise<void> => {
    const renewed = await db.run(`UPDATE owners SET expires_at = ${expiry} WHERE id = ?`, [id]).catch(() => undefined);
    if (renewed === 0 && !released) onLost();
    if (renewed === undefined || Date.now() - renewedAt > length / 2) patientUntil = Date.now() + length;
    if (renewed) renewedAt = Date.now();
  };
  const timer = setInterval(() => void renew(), length / 5).unref();
  return {
    expiry,
    async fence() {
      // A process that started after a restart of the database saw no outage, so the server's own age counts too.
      const settled = `extract(epoch FROM pg_postmaster_start_time()) * 1000 + ${length} < ${db.dialect.now}`;
      const expired = `FROM owners WHERE expires_at < ${db.dialect.now} AND id <> ? AND ${settled}`;
      if (
        Date.now() < patientUntil ||
        Date.now() - renewedAt > length / 2 ||
        !(await db.get(`SELECT 1 ${expired}`, [id]))
      )
        return;
      await db.transaction((tx) => tx.run(`DELETE ${expired}`, [id]));
    },
    release() {
      released = true;
      clearInterval(timer);
    },
  };
}

/** This scheduler's identity in the store. */
export interface Owner {
  id: string;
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
  const liveness = db.dialect.name === "postgres" ? lease(db, id, onLost) : home && lockFiles(db, home, id);
  const unlock = home === undefined ? undefined : (await import("./lock-files.js")).holdLock(home, id);
  const { expiry = "NULL", fence = async () => {}, release = () => {} }: Partial<Liveness> = liveness || {};
  await db.run(`INSERT INTO owners (id, kind, host, pid, started_at, expires_at) VALUES (?, ?, ?, ?, ?, ${expiry})`, [
    id,
    kind,
    hostname(),
    process.pid,
    Date.now(),
  ]);
  return {
    id,
    fenceDead: fence,
    async leave(isRecorded) {
      release();
      await (isRecorded ? releaseOwner(db, id, []) : db.run("DELETE FROM owners WHERE id = ?", [id])).finally(unlock);
    },
  };
}

export async function isRegistered(db: Queries, owner: string): Promise<boolean> {
  return (await db.get("SELECT 1 FROM owners WHERE id = ?", [owner])) !== undefined;
}

export async function hasServer(db: Queries): Promise<boolean> {
  return (await db.get("SELECT 1 FROM owners WHERE kind = 'serve'")) !== undefined;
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
