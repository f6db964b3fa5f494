import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import type {
  Cargo,
  Carrier,
  Database,
  Dialect,
  SqlValue,
  Table,
  Transaction,
  TransactionOptions,
} from "./database.js";
import { SqliteUpserts } from "./sqlite-upsert.js";

const SQLITE: Dialect = {
  name: "sqlite",
  key: "TEXT",
  bytes: "BLOB",
  serial: "INTEGER PRIMARY KEY AUTOINCREMENT",
  clustered: "WITHOUT ROWID",
  now: "(unixepoch('subsec') * 1000)",
};

const BUSY_TIMEOUT = 60_000;
const MOST_STATEMENTS = 500;

/** Whether another connection's lock refused the statement. */
export function isBusy(error: unknown): boolean {
  return error instanceof Error && error.message.includes("database is locked");
}

const columnNames = new WeakMap<StatementSyncInstance, string[]>();

/** The driver's own rows are hash tables, which take twice as long to make and three times the memory. */
function asObjects(statement: StatementSyncInstance, rows: unknown[]): unknown[] {
  if (rows.length === 0) return rows;
  const names = columnNames.get(statement) ?? statement.columns().map(({ name }) => name);
  columnNames.set(statement, names);
  const blank: Record<string, unknown> = Object.fromEntries(names.map((name) => [name, null]));
  for (const [index, values] of (rows as unknown[][]).entries()) {
    const row = (rows[index] = { ...blank });
    for (let column = 0; column < names.length; column++) row[names[column]!] = values[column];
  }
  return rows;
}

class SqliteQueries implements Transaction {
  readonly #statements = new Map<string, StatementSyncInstance>();
  readonly #upserts: SqliteUpserts;

  constructor(readonly connection: DatabaseSyncInstance) {
    this.#upserts = new SqliteUpserts(connection);
  }

  statement(sql: string): StatementSyncInstance {
    let statement = this.#statements.get(sql);
    if (statement) return statement;
    if (this.#statements.size >= MOST_STATEMENTS) this.#statements.clear();
    this.#statements.set(sql, (statement = this.connection.prepare(sql)));
    return statement;
  }

  async all<Row>(sql: string, params: readonly SqlValue[] = []): Promise<Row[]> {
    const statement = this.statement(sql);
    statement.setReturnArrays(true);
    try {
      return asObjects(statement, statement.all(...params)) as Row[];
    } finally {
      statement.setReturnArrays(false);
    }
  }

  async get<Row>(sql: string, params: readonly SqlValue[] = []): Promise<Row | undefined> {
    return this.statement(sql).get(...params) as Row | undefined;
  }

  async run(sql: string, params: readonly SqlValue[] = []): Promise<number> {
    return this.statement(sql).run(...params).changes;
  }

  send(sql: string, params: readonly SqlValue[]): void {
    this.statement(sql).run(...params);
  }

  async upsert<Row>(table: Table<Row>, rows: readonly Row[]): Promise<void> {
    this.#upserts.run(table, rows);
  }

  async remove<Row>({ name, key }: Table<Row>, rows: readonly Row[]): Promise<void> {
    const statement = this.statement(`DELETE FROM ${name} WHERE ${key.map((column) => `${column} = ?`).join(" AND ")}`);
    for (const row of rows) statement.run(...key.map((column) => row[column]));
  }

  async script(sql: string): Promise<void> {
    this.connection.exec(sql);
  }

  /** SQLite has one writer at a time, and no round trip to save. */
  lock(): void {}
  end(): void {}
}

/** One connection serves the whole process, so whatever arrives during a transaction waits for its end. */
class SqliteDatabase implements Database {
  readonly dialect = SQLITE;
  readonly #queries: SqliteQueries;
  #turn: Promise<unknown> = Promise.resolve();
  #commits = 0;
  #cargo: Cargo | undefined;

  constructor(connection: DatabaseSyncInstance) {
    this.#queries = new SqliteQueries(connection);
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(work);
    this.#turn = result.then(ignore, ignore);
    return result;
  }

  all<Row>(sql: string, params?: readonly SqlValue[]): Promise<Row[]> {
    return this.#inTurn(() => this.#queries.all<Row>(sql, params));
  }

  get<Row>(sql: string, params?: readonly SqlValue[]): Promise<Row | undefined> {
    return this.#inTurn(() => this.#queries.get<Row>(sql, params));
  }

  run(sql: string, params?: readonly SqlValue[]): Promise<number> {
    return this.transaction((tx) => tx.run(sql, params));
  }

  upsert<Row>(table: Table<Row>, rows: readonly Row[]): Promise<void> {
    return this.transaction((tx) => tx.upsert(table, rows));
  }

  transaction<T>(work: (tx: Transaction) => Promise<T>, options?: TransactionOptions): Promise<T> {
    return this.#inTurn(() => this.#commit(work, options?.quiet));
  }

  async #commit<T>(work: (tx: Transaction) => Promise<T>, isQuiet: boolean | undefined): Promise<T> {
    const queries = this.#queries;
    queries.statement("BEGIN IMMEDIATE").run();
    try {
      const result = await work(queries);
      this.#cargo?.write();
      queries.statement("COMMIT").run();
      this.#cargo?.committed();
      if (!isQuiet) this.#commits++;
      return result;
    } catch (error) {
      // A full disk may have rolled the transaction back already.
      if (queries.connection.isTransaction) queries.connection.exec("ROLLBACK");
      throw error;
    }
  }

  carry(cargo: Cargo): Carrier {
    const queries = this.#queries;
    const commitUnsynced = (): Promise<void> => {
      queries.connection.exec("PRAGMA synchronous = NORMAL");
      return this.#commit(async () => {}, true).finally(() => queries.connection.exec("PRAGMA synchronous = FULL"));
    };
    this.#cargo = cargo;
    return {
      get: (sql, params) => queries.statement(sql).get(...params) as never,
      run: (sql, params) => queries.send(sql, params),
      commit: () => this.#inTurn(commitUnsynced),
    };
  }

  foreignVersion(): number {
    const row = this.#queries.statement("PRAGMA data_version").get() as { data_version: number };
    return row.data_version + this.#commits;
  }

  close(): Promise<void> {
    return this.#inTurn(async () => this.#queries.connection.close());
  }
}

function ignore(): void {}

/** Opens or creates the file, with every commit synced to disk. */
export async function openSqlite(file: string): Promise<Database> {
  const connection = new DatabaseSync(file, { timeout: BUSY_TIMEOUT });
  const giveUpAt = Date.now() + BUSY_TIMEOUT;
  for (;;) {
    try {
      connection.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");
      return new SqliteDatabase(connection);
    } catch (error) {
      // Two processes that turn a new file to WAL at once are refused without the busy timeout's wait.
      if (!isBusy(error) || Date.now() > giveUpAt) {
        connection.close();
        throw error;
      }
      await sleep(10);
    }
  }
}
