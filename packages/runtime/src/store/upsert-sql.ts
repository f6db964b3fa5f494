import type { Table } from "./database.js";

/** The statement behind `Queries.upsert`. `source` gives the rows, with the table's columns in order. */
export function upsertSql<Row>({ name, key, columns, fixed = [] }: Table<Row>, source: string): string {
  const updates = columns
    .filter((column) => !key.includes(column) && !fixed.includes(column))
    .map((column) => `${column} = excluded.${column}`);
  const action = updates.length > 0 ? `UPDATE SET ${updates.join(", ")}` : "NOTHING";
  return `INSERT INTO ${name} (${columns.join(", ")}) ${source} ON CONFLICT (${key.join(", ")}) DO ${action}`;
}
