/** The seam under the store. SQL is written once, with `?` placeholders, in what SQLite and PostgreSQL both accept. */

export type SqlValue = string | number | Uint8Array | null;

/** A table that is written in bulk. */
export interface Table<Row> {
  name: string;
  key: readonly (keyof Row & string)[];
  /** Every column, the key included. */
  columns: readonly (keyof Row & string)[];
  /** The columns that never change. Leaving them out of an update spares their indexes. */
  fixed?: readonly (keyof Row & string)[];
}

export interface Queries {
  all<Row>(sql: string, params?: readonly SqlValue[]): Promise<Row[]>;
  get<Row>(sql: string, params?: readonly SqlValue[]): Promise<Row | undefined>;
  /** Returns how many rows it changed. */
  run(sql: string, params?: readonly SqlValue[]): Promise<number>;
  /** Inserts the rows, replacing those with the same key. No two of them may share a key. */
  upsert<Row>(table: Table<Row>, rows: readonly Row[]): Promise<void>;
}

/** Its `upsert`, `remove` and `send` do not wait for the server's answer. If one of them fails, so does the commit. */
export interface Transaction extends Queries {
  /** Deletes what has the key of one of the rows. */
  remove<Row>(table: Table<Row>, rows: readonly Row[]): Promise<void>;
  /** `run`, for a statement whose result is not needed. */
  send(sql: string, params: readonly SqlValue[]): void;
  /** Runs several statements that have no parameters. */
  script(sql: string): Promise<void>;
  /** Makes the statements after it wait for these locks, which are held to the end. Kinds are taken in `Lock`'s order. */
  lock(locks: readonly Lock[]): void;
  /** Sends the commit behind the statements that are under way, without waiting for their answers. None may follow. */
  end(): void;
}

/** What keeps `concurrent` transactions apart. Several may hold a lock together if it `isShared` for all of them. */
export interface Lock {
  kind: "run" | "dag" | "resource" | "table";
  name: string;
  isShared?: boolean;
}

export interface TransactionOptions {
  /** Its commit does not move this process's `foreignVersion`. If it fails, it cannot commit after a later one. */
  quiet?: boolean;
  /**
   * On PostgreSQL it may run beside other such transactions, though never beside an ordinary one. It must `lock`
   * whatever they could change under it, and add no row with a serial id that a reader's cursor follows.
   */
  concurrent?: boolean;
}

/** The column types and table options that differ between the databases. */
export interface Dialect {
  name: "sqlite" | "postgres";
  /** Text that sorts by its bytes. */
  key: string;
  bytes: string;
  /** An integer primary key that the database assigns, always increasing. */
  serial: string;
  /** Follows `CREATE TABLE (...)` to keep rows in the order of their key. */
  clustered: string;
  /** The database's clock, in epoch milliseconds. */
  now: string;
}

/** Writes that ride along with whichever commit this process makes next. Nothing else runs from `write` to `committed`, or to the rollback. */
export interface Cargo {
  write(): void;
  committed(): void;
}

/** What the owner of a `Cargo` may do. `get` and `run` are synchronous, and do not queue behind a transaction. */
export interface Carrier {
  get<Row>(sql: string, params: readonly SqlValue[]): Row | undefined;
  /** Only for `Cargo.write`. */
  run(sql: string, params: readonly SqlValue[]): void;
  /** Commits the cargo alone, with no sync: it then outlives this process, but not a power cut. */
  commit(): Promise<void>;
}

export interface Database extends Queries {
  readonly dialect: Dialect;
  /**
   * Runs `work` as the store's only writer, and resolves once its changes are synced to disk. A throw rolls back.
   * `work` must use `tx`, and wait for nothing else.
   */
  transaction<T>(work: (tx: Transaction) => Promise<T>, options?: TransactionOptions): Promise<T>;
  /** A number that stays the same only while nothing but this process's quiet transactions commits. */
  foreignVersion(): number;
  /** Only SQLite has it, and for one cargo. */
  carry?(cargo: Cargo): Carrier;
  close(): Promise<void>;
}

/** A `concurrent` transaction that holds one lock throughout. */
export function withLock<T>(db: Database, lock: Lock, work: (tx: Transaction) => Promise<T>): Promise<T> {
  return db.transaction((tx) => (tx.lock([lock]), work(tx)), { concurrent: true });
}

/** A `?` for each of the values, with commas between. */
export function placeholders(values: readonly unknown[]): string {
  return values.map(() => "?").join();
}

/** Inserts a row whose fields are named as the table's columns. */
export function insertRow(db: Queries, table: string, row: object): Promise<number> {
  const columns = Object.keys(row);
  return db.run(`INSERT INTO ${table} (${columns.join()}) VALUES (${placeholders(columns)})`, Object.values(row));
}
