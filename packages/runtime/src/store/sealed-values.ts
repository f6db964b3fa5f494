/** The stored values that hold secret params. */
import { type Database, placeholders, type SqlValue } from "./database.js";

const PAGE = 200;

interface SealedColumns {
  table: string;
  key: string[];
  columns: string[];
}

const RUNS: SealedColumns = { table: "runs", key: ["run_id"], columns: ["params", "given_params", "result"] };
const BACKFILLS: SealedColumns = { table: "backfills", key: ["id"], columns: ["params"] };
const INSTANCES: SealedColumns = { table: "instances", key: ["run_id", "task_id", "map_key"], columns: ["value"] };

/**
 * Replaces each value by what `change` makes of its encoding, a page at a time: those of the run `only`, or else all.
 * A value that someone else rewrites meanwhile is left alone.
 */
export async function changeSealedValues(
  db: Database,
  change: (encoded: string) => string,
  only?: string,
): Promise<void> {
  if (only === undefined) await changeIn(db, BACKFILLS, change);
  // Instances are many, and only a run with secret params has such values of its own.
  for (const [runId] of await changeIn(db, RUNS, change, only)) await changeIn(db, INSTANCES, change, runId);
}

/** Gives the keys of the rows that hold a secret param. */
async function changeIn(
  db: Database,
  { table, key, columns }: SealedColumns,
  change: (encoded: string) => string,
  runId?: SqlValue,
): Promise<SqlValue[][]> {
  const holds = (column: string): string => `${column} LIKE '%["Sealed",%'`;
  const [keyColumns, marks] = [`(${key.join()})`, `(${placeholders(key)})`];
  const sealed = columns.map((column) => `CASE WHEN ${holds(column)} THEN ${column} END AS ${column}`);
  const page = `SELECT ${[...key, ...sealed].join()} FROM ${table} WHERE ${keyColumns} > ${marks}
    AND (${columns.map(holds).join(" OR ")}) ${runId ? "AND run_id = ?" : ""} ORDER BY ${key.join()} LIMIT ${PAGE}`;
  const found: SqlValue[][] = [];
  for (;;) {
    const after = found.at(-1) ?? key.map((_, at) => (at === 0 && key.length > 1 && runId) || "");
    const rows = await db.all<Record<string, string | null>>(page, runId ? [...after, runId] : after);
    if (rows.length === 0) return found;
    const updates: [string, SqlValue[]][] = [];
    for (const row of rows) {
      const id = key.map((column) => row[column]!);
      found.push(id);
      for (const column of columns.filter((each) => row[each] !== null)) {
        const sql = `UPDATE ${table} SET ${column} = ? WHERE ${keyColumns} = ${marks} AND ${column} = ?`;
        const changed = change(row[column]!);
        if (changed !== row[column]) updates.push([sql, [changed, ...id, row[column]!]]);
      }
    }
    if (updates.length > 0) await db.transaction(async (tx) => updates.forEach((update) => tx.send(...update)));
  }
}
