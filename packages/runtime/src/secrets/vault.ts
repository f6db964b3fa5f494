import { TaskflowError } from "@taskflow/sdk/errors";
import { isSettingName, settingNameForm } from "@taskflow/sdk/setting-names";
import { type Database, type Lock, type Queries, type Transaction, withLock } from "../store/database.js";
import { checkExpected, type Expected } from "../store/expected.js";
import { changeSealedValues } from "../store/sealed-values.js";
import {
  anySecretRow,
  deleteSecretRow,
  findSecretRow,
  hasNothingSealed,
  listSecretRows,
  saveSecretRows,
  secretRowsVersion,
  type SecretKind,
  type SecretRow,
} from "../store/secret-rows.js";
import type { Key, KeySource } from "./key.js";

const LONGEST_NAME = 250;
const PARAMS = "params";
/** The writes of tasks take this lock, so that they hold up no scheduler. */
const SECRETS: Lock = { kind: "table", name: "secrets" };

/** What a rotation of the key did. */
export interface Rotation {
  /** How many Variables and connections it encrypted anew. */
  count: number;
  /** The file or the environment variable that has the new key. */
  source: string;
}

/** What the author of a change saw in the listing of a Variable or a connection. */
export type ExpectedSecret = Expected<{ updatedAt: string; description: string | null }>;

/** Named JSON values, encrypted in the `secrets` table. All rows share one key: a write under another is refused. */
export class Vault {
  #key: Key | undefined;

  constructor(
    private readonly db: Database,
    private readonly keys: KeySource,
  ) {}

  async get<T>(kind: SecretKind, name: string): Promise<T | undefined> {
    return (await this.getWithVersion<T>(kind, name))?.value;
  }

  async getWithVersion<T>(kind: SecretKind, name: string): Promise<{ value: T; version: string } | undefined> {
    if (name.includes("\0")) return undefined;
    const row = await findSecretRow(this.db, kind, name);
    return row && { value: this.open<T>(row), version: row.version };
  }

  async list<T>(kind: SecretKind): Promise<{ name: string; value: T; updatedAt: string }[]> {
    const rows = await listSecretRows(this.db, kind);
    return rows.map((row) => ({
      name: row.name,
      value: this.open<T>(row),
      updatedAt: new Date(row.updated_at).toISOString(),
    }));
  }

  /** The values by name, without a row that is damaged or under another key. Those in `opened` are not decrypted again. */
  async readable<T>(kind: SecretKind, db: Queries = this.db, opened?: ReadonlyMap<string, T>): Promise<Map<string, T>> {
    const values = new Map<string, T>();
    for (const row of await listSecretRows(db, kind)) {
      try {
        values.set(row.name, opened?.get(row.name) ?? this.open<T>(row));
      } catch {
        // Left out.
      }
    }
    return values;
  }

  /** A text that changes with every write. */
  version(): Promise<string> {
    return secretRowsVersion(this.db);
  }

  /** The key of the stored rows. If there are none, it is the present key, which is made if need be. */
  async writingKey(db: Queries = this.db): Promise<Key> {
    const existing = await anySecretRow(db);
    if (existing) return this.keyOf(existing);
    // The `Key` row alone does not refuse another key, so that a store whose key is lost can start anew.
    const rotated = await findSecretRow(db, "Key", PARAMS);
    return (this.#key = this.keys.find(rotated?.key_id) ?? this.keys.create());
  }

  /** The present key, if there is one. */
  findKey(): Key | undefined {
    return (this.#key ??= this.keys.find());
  }

  /** Writes all of the values or none. */
  async put(kind: SecretKind, values: ReadonlyMap<string, unknown>): Promise<void> {
    for (const name of values.keys()) checkName(kind, name);
    if (values.size === 0) return;
    await withLock(this.db, SECRETS, (tx) => this.write(tx, kind, values));
  }

  /** Adds an `Outside` row for each text that has none. */
  async keepOutside(texts: readonly string[]): Promise<void> {
    await withLock(this.db, SECRETS, async (tx) => {
      const key = await this.writingKey(tx);
      const rows = [...new Set(texts)].map((text) => sealOutside(key, text));
      const stored = await Promise.all(rows.map((row) => findSecretRow(tx, row.kind, row.name)));
      await saveSecretRows(
        tx,
        rows.filter((_, at) => !stored[at]),
      );
    });
  }

  /** Replaces a value by what `change` makes of it, with no other write in between. */
  async update<T extends { description?: string | undefined }>(
    kind: SecretKind,
    name: string,
    change: (stored: T | undefined) => T,
    expected?: ExpectedSecret,
  ): Promise<void> {
    checkName(kind, name);
    await this.db.transaction(async (tx) => {
      const row = await findSecretRow(tx, kind, name);
      const stored = row && this.open<T>(row);
      const present = row && {
        updatedAt: new Date(row.updated_at).toISOString(),
        description: stored!.description || null,
      };
      checkExpected(`${kind} ${name}`, present, expected);
      await this.write(tx, kind, new Map([[name, change(stored)]]));
    });
  }

  private async write(tx: Transaction, kind: SecretKind, values: ReadonlyMap<string, unknown>): Promise<void> {
    const key = await this.writingKey(tx);
    const rows = [...values].map(([name, value]) => sealRow(key, kind, name, value));
    await saveSecretRows(tx, rows);
  }

  /** The texts of the keys that sealed secret params before each rotation, newest first. */
  async formerParamsKeys(db: Queries = this.db): Promise<string[]> {
    const row = await findSecretRow(db, "Key", PARAMS);
    if (!row || (this.#key?.id !== row.key_id && this.keys.find(row.key_id)?.id !== row.key_id)) return [];
    return this.open<string[]>(row);
  }

  /**
   * Encrypts every row with a new key. That key is on disk before the rows change, they change in one transaction, and
   * the old key goes last. So after a crash at any point the rows open with one of the two, and both are still there.
   */
  async rotate(): Promise<Rotation> {
    // After a success in the wrong folder, people would throw away the key that their real store still needs.
    if (await hasNothingSealed(this.db)) {
      throw new TaskflowError(
        "conflict",
        "This store has no Variables, connections or runs, so no key was changed. Run the command in the server's project, or with its TASKFLOW_DATABASE_URL. It never goes to a server.",
      );
    }
    // Under the writers' lock, so that no other rotation has made a next key that is not in use yet.
    const settle = async (tx: Queries): Promise<string> => this.keys.settle((await this.writingKey(tx)).id);
    const count = await this.db.transaction(async (tx) => {
      await settle(tx);
      const [old, next] = [await this.writingKey(tx), this.keys.next()];
      const rows = [...(await listSecretRows(tx, "Variable")), ...(await listSecretRows(tx, "Connection"))];
      if (next.id === old.id) return rows.length;
      const former = [old.paramsKeyText(), ...(await this.formerParamsKeys(tx))];
      const outside = await this.readable<string>("Outside", tx);
      for (const name of outside.keys()) await deleteSecretRow(tx, "Outside", name);
      await saveSecretRows(tx, [
        ...[...new Set(outside.values())].map((text) => sealOutside(next, text)),
        ...rows.map((row) => ({ ...sealRow(next, row.kind, row.name, this.open(row)), updated_at: row.updated_at })),
        sealRow(next, "Key", PARAMS, former),
      ]);
      return rows.length;
    });
    return { count, source: await this.db.transaction(settle) };
  }

  /** Rewrites the stored values that hold secret params. The former keys stay, for those that a process has in memory. */
  changeParams(change: (encoded: string) => string, runId?: string): Promise<void> {
    return changeSealedValues(this.db, change, runId);
  }

  /** Needs no key, so that a store whose key is lost can be emptied. */
  delete(kind: SecretKind, name: string): Promise<boolean> {
    return this.db.transaction((tx) => deleteSecretRow(tx, kind, name));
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
    if (this.#key?.id !== row.key_id) this.#key = this.keys.find(row.key_id);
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

function sealRow(key: Key, kind: SecretKind, name: string, value: unknown): SecretRow {
  const sealed = key.seal(`${kind} ${name}`, JSON.stringify(value));
  return { kind, name, key_id: key.id, sealed, updated_at: Date.now() };
}

function sealOutside(key: Key, text: string): SecretRow {
  return sealRow(key, "Outside", key.nameFor(text), text);
}

function checkName(kind: SecretKind, name: string): void {
  if (name.trim() !== "" && isSettingName(name, LONGEST_NAME)) return;
  throw new TaskflowError(
    "invalid",
    `${JSON.stringify(name.slice(0, LONGEST_NAME))} cannot name a ${kind}: use ${settingNameForm(LONGEST_NAME)}.`,
  );
}
