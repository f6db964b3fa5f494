/** API tokens, of which the store keeps only hashes. */
import type { Queries } from "./database.js";

export interface TokenRow {
  name: string;
  hash: string;
  role: "admin" | "read";
  created_at: number;
}

/** Resolves with false if the name is taken. */
export async function insertToken(db: Queries, { name, hash, role, created_at }: TokenRow): Promise<boolean> {
  const sql = "INSERT INTO tokens (name, hash, role, created_at) VALUES (?, ?, ?, ?) ON CONFLICT (name) DO NOTHING";
  return (await db.run(sql, [name, hash, role, created_at])) > 0;
}

export function readTokens(db: Queries): Promise<Omit<TokenRow, "hash">[]> {
  return db.all("SELECT name, role, created_at FROM tokens ORDER BY name");
}

export function findToken(db: Queries, hash: string): Promise<Pick<TokenRow, "name" | "role"> | undefined> {
  return db.get("SELECT name, role FROM tokens WHERE hash = ?", [hash]);
}

/** Resolves with false if there is no such token. */
export async function deleteToken(db: Queries, name: string): Promise<boolean> {
  return (await db.run("DELETE FROM tokens WHERE name = ?", [name])) > 0;
}
