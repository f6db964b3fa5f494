/** The rows of the `secrets` table, which `Vault` encrypts and decrypts. */
import type { Queries, Table } from "./database.js";

/**
 * What a row holds, as messages name it. The one `Key` row has the keys of secret params from before each rotation. An
 * `Outside` row has a secret from a backend or the environment that a task has put in a value, and serves only to mask it.
 */
export type SecretKind = "Variable" | "Connection" | "Key" | "Outside";

export interface SecretRow {
  kind: SecretKind;
  name: string;
  key_id: string;
  sealed: Uint8Array;
  updated_at: number;
}

const SECRETS: Table<SecretRow> = {
  name: "secrets",
  key: ["kind", "name"],
  columns: ["kind", "name", "key_id", "sealed", "updated_at"],
};

export function findSecretRow(db: Queries, kind: SecretKind, name: string): Promise<SecretRow | undefined> {
  return db.get("SELECT * FROM secrets WHERE kind = ? AND name = ?", [kind, name]);
}

/** Any Variable or connection. */
export function anySecretRow(db: Queries): Promise<SecretRow | undefined> {
  return db.get("SELECT * FROM secrets WHERE kind IN ('Variable', 'Connection') LIMIT 1");
}

/** Whether the store has no secret, and no run or backfill that could have a secret param. */
export async function hasNothingSealed(db: Queries): Promise<boolean> {
  const exists = ["secrets", "runs", "backfills"].map((table) => `EXISTS (SELECT 1 FROM ${table})`);
  return !(await db.get(`SELECT 1 AS found WHERE ${exists.join(" OR ")}`));
}

export function listSecretRows(db: Queries, kind: SecretKind): Promise<SecretRow[]> {
  return db.all("SELECT * FROM secrets WHERE kind = ? ORDER BY name", [kind]);
}

export function saveSecretRows(db: Queries, rows: SecretRow[]): Promise<void> {
  return db.upsert(SECRETS, rows);
}

/** Returns whether the row was there. */
export async function deleteSecretRow(db: Queries, kind: SecretKind, name: string): Promise<boolean> {
  return (await db.run("DELETE FROM secrets WHERE kind = ? AND name = ?", [kind, name])) > 0;
}

/** Selects a text that changes when a row is added, changed or deleted. */
export const SECRETS_VERSION =
  "SELECT count(*) || ' ' || coalesce(sum(CAST(updated_at AS BIGINT) % 1000000007), 0) AS version FROM secrets";

export async function secretRowsVersion(db: Queries): Promise<string> {
  return (await db.get<{ version: string }>(SECRETS_VERSION))!.version;
}
