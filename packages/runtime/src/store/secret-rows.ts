/** The rows of the `secrets` table, which `Vault` encrypts and decrypts. */
import { newId } from "../ids.js";
import type { Queries, Table, Transaction } from "./database.js";
import { SAVE_SETTING } from "./settings.js";

/**
 * What a row holds, as messages name it. The one `Key` row has the keys of secret params from before each rotation. An
 * `Outside` row has a secret from a backend, the environment or a param that a task has put in a value, only to mask it.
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

/** Gives the row with the present `SECRETS_VERSION`. */
export function findSecretRow(
  db: Queries,
  kind: SecretKind,
  name: string,
): Promise<(SecretRow & { version: string }) | undefined> {
  return db.get(`SELECT *, (${SECRETS_VERSION}) AS version FROM secrets WHERE kind = ? AND name = ?`, [kind, name]);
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

export async function saveSecretRows(tx: Transaction, rows: SecretRow[]): Promise<void> {
  await tx.upsert(SECRETS, rows);
  if (rows.length > 0) tx.send(SAVE_SETTING, ["secrets_version", newId()]);
}

/** Returns whether the row was there. */
export async function deleteSecretRow(tx: Transaction, kind: SecretKind, name: string): Promise<boolean> {
  const wasThere = (await tx.run("DELETE FROM secrets WHERE kind = ? AND name = ?", [kind, name])) > 0;
  if (wasThere) tx.send(SAVE_SETTING, ["secrets_version", newId()]);
  return wasThere;
}

/** Selects a text that changes when a row is added, changed or deleted. */
export const SECRETS_VERSION =
  "SELECT coalesce(max(value), '') AS version FROM settings WHERE name = 'secrets_version'";

export async function secretRowsVersion(db: Queries): Promise<string> {
  return (await db.get<{ version: string }>(SECRETS_VERSION))!.version;
}
