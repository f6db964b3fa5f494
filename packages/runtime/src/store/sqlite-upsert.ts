/**
 * Upserts on SQLite, several rows to a statement. Handing a value to the driver costs more than storing it, so a column
 * in which those rows agree is bound once.
 */
import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";
import type { Table } from "./database.js";
import { upsertSql } from "./upsert-sql.js";

/** How many rows a statement may have. Each size needs statements of its own, and more rows gain nothing. */
const SIZES = [64, 8, 1];
const MOST_STATEMENTS = 200;

export class SqliteUpserts {
  /** By table, then by a number whose bits tell the size and the varying columns. */
  readonly #statements = new WeakMap<object, Map<number, StatementSyncInstance>>();

  constructor(private readonly connection: DatabaseSyncInstance) {}

  run<Row>(table: Table<Row>, rows: readonly Row[]): void {
    let statements = this.#statements.get(table);
    if (!statements || statements.size > MOST_STATEMENTS) this.#statements.set(table, (statements = new Map()));
    for (let from = 0, end = 0; from < rows.length; from = end) {
      const size = SIZES.find((each) => from + each <= rows.length)!;
      end = from + size;
      const values: unknown[] = [];
      const varying: (keyof Row)[] = [];
      let key = size;
      for (const column of table.columns) {
        const first = rows[from]![column];
        let row = from + 1;
        while (row < end && rows[row]![column] === first) row++;
        key = 2 * key + Number(row < end);
        if (row < end) varying.push(column);
        else values.push(first);
      }
      for (let row = from; row < end; row++) for (const column of varying) values.push(rows[row]![column]);
      if (!statements.has(key))
        statements.set(key, this.connection.prepare(upsertSql(table, sourceSql(table, varying, size))));
      statements.get(key)!.run(...values);
    }
  }
}

/** Takes the shared values, and then each row's own. SQLite needs the WHERE to parse the ON CONFLICT that follows. */
function sourceSql<Row>({ columns }: Table<Row>, varying: readonly (keyof Row)[], size: number): string {
  const selected = columns.map((column) => (varying.includes(column) ? `column${varying.indexOf(column) + 1}` : "?"));
  const rows = Array<string>(size).fill(`(${varying.map(() => "?").join()})`);
  return `SELECT ${selected.join()} ${varying.length > 0 ? `FROM (VALUES ${rows.join()})` : ""} WHERE true`;
}
