/** API tokens, of which the store keeps only hashes. */
import type { Role } from "@taskflow/sdk/roles";
import type { Queries } from "./database.js";

export interface TokenRow {
  name: string;
  role: Role;
  /** A JSON array, or null for all DAGs. */
  tags: string | null;
  created_at: number;
  expires_at: number | null;
}

const COLUMNS = "name, role, tags, created_at, expires_at";

/** Resolves with false if the name is taken. */
export async function insertToken(db: Queries, hash: string, row: TokenRow): Promise<boolean> {
  const sql = `INSERT INTO tokens (hash, ${COLUMNS}) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (name) DO NOTHING`;
  return (await db.run(sql, [hash, row.name, row.role, row.tags, row.created_at, row.expires_at])) > 0;
}

export function readTokens(db: Queries): Promise<TokenRow[]> {
  return db.all(`SELECT ${COLUMNS} FROM tokens ORDER BY name`);
}

/** Finds a token that has not expired. */
export function findToken(db: Queries, hash: string): Promise<TokenRow | undefined> {
  const sql = `SELECT ${COLUMNS} FROM tokens WHERE hash = ? AND (expires_at IS NULL OR expires_at > ?)`;
  return db.get(sql, [hash, Date.now()]);
}

/** Resolves with false if there is no such token. */
export async function deleteToken(db: Queries, name: string): Promise<boolean> {
  return (await db.run("DELETE FROM tokens WHERE name = ?", [name])) > 0;
}
