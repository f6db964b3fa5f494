/** The sessions of people who signed in through a provider. The store keeps only the hash of a session's token. */
import type { Queries } from "./database.js";

export interface SessionRow {
  name: string;
  issuer: string;
  /** A JSON array. */
  group_names: string;
  expires_at: number;
}

/** Also removes the sessions that have expired. */
export async function insertSession(db: Queries, hash: string, row: SessionRow): Promise<void> {
  await db.run("DELETE FROM sessions WHERE expires_at <= ?", [Date.now()]);
  const sql = "INSERT INTO sessions (hash, name, issuer, group_names, expires_at) VALUES (?, ?, ?, ?, ?)";
  await db.run(sql, [hash, row.name, row.issuer, row.group_names, row.expires_at]);
}

/** Finds a session that has not expired. */
export function findSession(db: Queries, hash: string): Promise<SessionRow | undefined> {
  const sql = "SELECT name, issuer, group_names, expires_at FROM sessions WHERE hash = ? AND expires_at > ?";
  return db.get(sql, [hash, Date.now()]);
}

export async function deleteSession(db: Queries, hash: string): Promise<void> {
  await db.run("DELETE FROM sessions WHERE hash = ?", [hash]);
}
