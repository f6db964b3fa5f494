import { TaskflowError } from "@taskflow/sdk/errors";
import type { Database, Table } from "../store/database.js";
import type { Key, KeySource } from "./key.js";

/** What a row holds, as messages name it. */
export type SecretKind = "Variable" | "Connection";

interface SecretRow {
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

const LONGEST_NAME = 250;

/** Named JSON values, encrypted in the `secrets` table. All rows share one key: a write under another is refused. */
export class Vault {
  #key: Key | undefined;

  constructor(
    private readonly db: Database,
    private readonly keys: KeySource,
  ) {}

  async get<T>(kind: SecretKind, name: string): Promise<T | undefined> {
    if (name.includes("\0")) return undefined;
    const row = await this.db.get<SecretRow>("SELECT * FROM secrets WHERE kind = ? AND name = ?", [kind, name]);
    return row && this.open<T>(row);
  }

  async list<T>(kind: SecretKind): Promise<{ name: string; value: T; updatedAt: string }[]> {
    const rows = await this.db.all<SecretRow>("SELECT * FROM secrets WHERE kind = ? ORDER BY name", [kind]);
    return rows.map((row) => ({
      name: row.name,
      value: this.open<T>(row),
      updatedAt: new Date(row.updated_at).toISOString(),
    }));
  }

  /** Writes all of the values or none. */
  async put(kind: SecretKind, values: ReadonlyMap<string, unknown>): Promise<void> {
    for (const name of values.keys()) checkName(kind, name);
    if (values.size === 0) return;
    await this.db.transaction(async (tx) => {
      const existing = await tx.get<SecretRow>("SELECT * FROM secrets LIMIT 1");
      const key = existing ? this.keyOf(existing) : (this.#key = this.keys.find() ?? this.keys.create());
      const rows = [...values].map(([name, value]) => ({
        kind,
        name,
        key_id: key.id,
        sealed: key.seal(`${kind} ${name}`, JSON.stringify(value)),
        updated_at: Date.now(),
      }));
      await tx.upsert(SECRETS, rows);
    });
  }

  /** Needs no key, so that a store whose key is lost can be emptied. */
  async delete(kind: SecretKind, name: string): Promise<boolean> {
    const sql = "DELETE FROM secrets WHERE kind = ? AND name = ?";
    return (await this.db.transaction((tx) => tx.run(sql, [kind, name]))) > 0;
  }

  private open<T>(row: SecretRow): T {
    const key = this.keyOf(row);
    try {
      return JSON.parse(key.open(`${row.kind} ${row.name}`, row.sealed)) as T;
    } catch {
      throw new TaskflowError(
        "failed",
        `${row.kind} "${row.name}" is damaged in the database. Delete it and set it again.`,
      );
    }
  }

  private keyOf(row: SecretRow): Key {
    if (this.#key?.id !== row.key_id) this.#key = this.keys.find();
    if (this.#key?.id === row.key_id) return this.#key;
    const cause = this.#key
      ? `another key than the one in ${this.#key.source}`
      : `a key that is missing: ${this.keys.place} does not exist and TASKFLOW_SECRET_KEY is not set`;
    throw new TaskflowError(
      "failed",
      `${row.kind} "${row.name}" is encrypted with ${cause}. Set TASKFLOW_SECRET_KEY to the key that stored it (the text of that machine's secret.key). If the key is lost, delete the stored Variables and connections and set them again.`,
    );
  }
}

function checkName(kind: SecretKind, name: string): void {
  if (name.trim() !== "" && name.length <= LONGEST_NAME && !/[\p{Cc}\p{Cs}]/u.test(name)) return;
  throw new TaskflowError(
    "invalid",
    `${JSON.stringify(name.slice(0, LONGEST_NAME))} cannot name a ${kind}: use 1 to ${LONGEST_NAME} printable characters.`,
  );
}
