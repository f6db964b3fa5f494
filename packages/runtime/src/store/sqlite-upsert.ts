/**
 * Upserts on SQLite, several rows to a statement. Handing a value to the driver costs more than storing it, so a column
 * in which those rows agree is bound once.
 */
import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";
import { placeholders, type Table } from "./database.js";
import { upsertSql } from "./upsert-sql.js";

/** How many rows a statement may have. Each size needs statements of its own, and more rows gain nothing. */
const SIZES = [64, 8, 1];
const MOST_STATEMENTS = 200;

export class SqliteUpserts {
  /** By table, then by a number whose bits tell the size and the varying columns. */
  readonly #statements = new WeakMap<object, Map<number, StatementSyncInstance>>();

  constructor(private readonly connection: DatabaseSyncInstance) {}

  run<Row>(table: Table<Row>, rows: readonly Row[]): void {
    let from = 0;
    for (const size of SIZES) while (from + size <= rows.length) this.#runOne(table, rows.slice(from, (from += size)));
  }

  #runOne<Row>(table: Table<Row>, rows: readonly Row[]): void {
    const values: unknown[] = [];
    const varying: (keyof Row)[] = [];
    let key = rows.length;
    for (const column of table.columns) {
      const isShared = agreeIn(rows, column);
      key = 2 * key + Number(isShared);
      if (isShared) values.push(rows[0]![column]);
      else varying.push(column);
    }
    addValues(values, rows, varying);
    (this.#statements.get(table)?.get(key) ?? this.#prepare(table, varying, rows.length, key)).run(...values);
  }

  #prepare<Row>(table: Table<Row>, varying: (keyof Row)[], size: number, key: number): StatementSyncInstance {
    let statements = this.#statements.get(table);
    if (!statements || statements.size > MOST_STATEMENTS) this.#statements.set(table, (statements = new Map()));
    const statement = this.connection.prepare(upsertSql(table, sourceSql(table, varying, size)));
    statements.set(key, statement);
    return statement;
  }
}

function agreeIn<Row>(rows: readonly Row[], column: keyof Row): boolean {
  const first = rows[0]![column];
  for (let at = 1; at < rows.length; at++) if (rows[at]![column] !== first) return false;
  return true;
}

function addValues<Row>(values: unknown[], rows: readonly Row[], columns: readonly (keyof Row)[]): void {
  for (let at = 0; at < rows.length; at++) {
    for (let column = 0; column < columns.length; column++) values.push(rows[at]![columns[column]!]);
  }
}

/** Takes the shared values, and then each row's own. SQLite needs the WHERE to parse the ON CONFLICT that follows. */
function sourceSql<Row>({ columns }: Table<Row>, varying: readonly (keyof Row)[], size: number): string {
  const selected = columns.map((column) => (varying.includes(column) ? `column${varying.indexOf(column) + 1}` : "?"));
  const rows = Array<string>(size).fill(`(${placeholders(varying)})`);
  return `SELECT ${selected.join()} ${varying.length > 0 ? `FROM (VALUES ${rows.join()})` : ""} WHERE true`;
}
