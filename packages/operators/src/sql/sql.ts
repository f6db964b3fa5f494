import { TaskflowError } from "@taskflow/sdk/errors";
import type { Parsed, Schema } from "@taskflow/sdk/schema";
import { checked } from "../checked.js";
import { Fragment, fromTag, Identifier, isTag } from "../fragment.js";
import { lazy } from "../lazy.js";
import type { Text } from "../template/template.js";
import type { Outcome } from "./session.js";

type RowSchema = Schema & { array(): Schema };

/** Takes a query. In a tagged literal or a template each value stays data. A string is run as it is. */
export interface QueryTag<Result> {
  (strings: TemplateStringsArray, ...values: unknown[]): Promise<Result>;
  (query: Text): Promise<Result>;
}

/** Runs queries. A call resolves to the rows of its last statement. */
export interface Queries {
  <Row = Record<string, unknown>>(strings: TemplateStringsArray, ...values: unknown[]): Promise<Row[]>;
  <Row = Record<string, unknown>>(query: Text): Promise<Row[]>;
  /** Checks each row against a zod schema, which also types the result. */
  rows<S extends RowSchema>(schema: S): QueryTag<Parsed<S>[]>;
  /** Resolves to the number of rows that the last statement inserted, updated or deleted. */
  run: QueryTag<number>;
}

/** The database behind a connection. */
export interface SqlDatabase extends Queries {
  /** Commits the queries made through `tx` together, or rolls them back if `work` throws. */
  transaction<T>(work: (tx: Queries) => Promise<T>): Promise<T>;
}

/** How a database's calls run. */
export interface SqlOptions {
  /** Runs a script as it is written, each statement committing by itself, so a failure leaves it half done. Default: false. */
  autocommit?: boolean;
}

/** The `sql` operator. */
export interface Sql {
  /** The PostgreSQL, MySQL, SQLite or DuckDB database of the connection with this id. */
  (connection: string, options?: SqlOptions): SqlDatabase;
  /** The quoted name of a table or column. Give a qualified name in parts: `sql.ident("sales", "orders")`. */
  ident(...names: string[]): Identifier;
  /** Trusted SQL, which a query takes as code and not as a value. */
  raw(code: string): Fragment;
  /** A piece of a query with values of its own, such as an optional condition. */
  fragment(strings: TemplateStringsArray, ...values: unknown[]): Fragment;
}

/** A query that the database refused, or a database that could not be reached. */
export class SqlError extends TaskflowError {
  override readonly name: string = "SqlError";

  constructor(
    message: string,
    /** The driver's code, such as PostgreSQL's `23505` for a duplicate key. */
    readonly code: string | undefined,
  ) {
    super("failed", message);
  }
}

/** Runs the query that a tag's arguments spell. */
export type Execute = (first: unknown, values: readonly unknown[]) => Promise<Outcome>;

function queries(execute: Execute): Queries {
  const tag =
    <Result>(pick: (outcome: Outcome) => Result | Promise<Result>): QueryTag<Result> =>
    async (first: unknown, ...values: unknown[]) =>
      pick(await execute(first, values));
  return Object.assign(
    tag(({ rows }) => rows),
    {
      rows: (schema: RowSchema) => tag(({ rows }) => checked(schema.array(), rows, "The query's result", "rows")),
      run: tag(({ changed }) => changed),
    },
  ) as Queries;
}

const implementation = lazy(() => import("./run.js"));

function database(id: string, options: SqlOptions = {}): SqlDatabase {
  if (isTag(id)) throw new TaskflowError("invalid", 'sql needs a connection first, as in sql("warehouse")`SELECT 1`.');
  return Object.assign(
    queries(async (first, values) => (await implementation()).runQuery(id, options, first, values)),
    {
      transaction: async <T>(work: (tx: Queries) => Promise<T>) =>
        (await implementation()).runTransaction(id, (execute) => work(queries(execute))),
    },
  );
}

/** Queries a database, as in ``await sql("warehouse")`SELECT * FROM users WHERE id = ${id}` ``. */
export const sql: Sql = Object.assign(database, {
  ident: (...names: string[]) => new Identifier(names),
  raw: (code: string) => new Fragment(code),
  fragment: (strings: TemplateStringsArray, ...values: unknown[]) => fromTag(strings, values),
});
