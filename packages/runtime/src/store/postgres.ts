import pg from "pg";
import type { Database, Dialect, SqlValue, Table, Transaction } from "./database.js";
import { upsertSql } from "./upsert-sql.js";

const POSTGRES: Dialect = {
  name: "postgres",
  key: 'TEXT COLLATE "C"',
  bytes: "BYTEA",
  serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
  clustered: "",
  now: "(extract(epoch FROM clock_timestamp())::float8 * 1000)",
};

/** Every transaction takes this advisory lock, so the store's logic may assume one writer, as on SQLite. */
const WRITER_LOCK = 0x7461736b;
/** The server ends a transaction whose process froze, since it holds the lock. */
const IDLE_IN_TRANSACTION_TIMEOUT = 10_000;
const ROWS_PER_UPSERT = 2000;
const MOST_STATEMENTS = 500;

const types: pg.CustomTypesConfig = {
  getTypeParser: (oid, format) =>
    oid === pg.types.builtins.INT8 || oid === pg.types.builtins.NUMERIC ? Number : pg.types.getTypeParser(oid, format),
};

const statements = new Map<string, { name?: string; text: string }>();

/** Numbers the placeholders, and names the statement so that each connection prepares it once. */
function statement(sql: string): { name?: string; text: string } {
  const known = statements.get(sql);
  if (known) return known;
  let count = 0;
  const text = sql.replaceAll(/'[^']*'|\?/g, (token) => (token === "?" ? `$${++count}` : token));
  if (statements.size >= MOST_STATEMENTS) return { text };
  const named = { name: `taskflow_${statements.size}`, text };
  statements.set(sql, named);
  return named;
}

function asJson(_key: string, value: unknown): unknown {
  return value instanceof Uint8Array ? `\\x${Buffer.from(value).toString("hex")}` : value;
}

class PostgresQueries implements Transaction {
  constructor(private readonly client: pg.Pool | pg.PoolClient) {}

  #query(sql: string, params: readonly SqlValue[] = []): Promise<pg.QueryResult> {
    return this.client.query({ ...statement(sql), values: [...params] });
  }

  async all<Row>(sql: string, params?: readonly SqlValue[]): Promise<Row[]> {
    return (await this.#query(sql, params)).rows as Row[];
  }

  async get<Row>(sql: string, params?: readonly SqlValue[]): Promise<Row | undefined> {
    return (await this.all<Row>(sql, params))[0];
  }

  async run(sql: string, params?: readonly SqlValue[]): Promise<number> {
    return (await this.#query(sql, params)).rowCount ?? 0;
  }

  async upsert<Row>(table: Table<Row>, rows: readonly Row[]): Promise<void> {
    const { name, columns } = table;
    const sql = upsertSql(table, `SELECT ${columns.join(", ")} FROM json_populate_recordset(NULL::${name}, ?)`);
    for (let start = 0; start < rows.length; start += ROWS_PER_UPSERT) {
      const chunk = rows
        .slice(start, start + ROWS_PER_UPSERT)
        .map((row) => Object.fromEntries(columns.map((column) => [column, asJson(column, row[column])])));
      await this.#query(sql, [JSON.stringify(chunk)]);
    }
  }

  async script(sql: string): Promise<void> {
    await this.client.query(sql);
  }
}

class PostgresDatabase extends PostgresQueries implements Database {
  readonly dialect = POSTGRES;
  #version = 0;

  constructor(private readonly pool: pg.Pool) {
    super(pool);
  }

  async transaction<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    const client = await this.pool.connect();
    try {
      await client.query(`BEGIN; SELECT pg_advisory_xact_lock(${WRITER_LOCK})`);
      const result = await work(new PostgresQueries(client));
      await client.query("COMMIT");
      client.release();
      return result;
    } catch (error) {
      // Closing the connection rolls back, whatever state it is in.
      client.release(true);
      throw error;
    }
  }

  foreignVersion(): number {
    return ++this.#version;
  }

  close(): Promise<void> {
    return this.pool.end();
  }
}

/** Connects on first use, and again after a lost connection. */
export function openPostgres(url: string): Database {
  const pool = new pg.Pool({
    connectionString: url,
    application_name: "taskflow",
    connectionTimeoutMillis: 10_000,
    idle_in_transaction_session_timeout: IDLE_IN_TRANSACTION_TIMEOUT,
    keepAlive: true,
    types,
  });
  // A lost connection also fails the query that uses it, which is where it is handled.
  pool.on("error", () => {});
  pool.on("connect", (client) => client.on("error", () => {}));
  return new PostgresDatabase(pool);
}
