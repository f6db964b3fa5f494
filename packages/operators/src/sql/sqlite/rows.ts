import { randomUUID } from "node:crypto";
import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { exactInteger, type Outcome, type Statement } from "../session.js";

/** Starts a text that travels as JSON. It is random, so that no stored text can pass for one. */
const AS_JSON = `\x01${randomUUID()}`;

/**
 * The driver cuts text at a NUL, so a query is wrapped in one that gives such text as JSON. The `OFFSET` keeps SQLite
 * from merging the two, which would compute a column several times and could drop the query's order.
 */
function keepingNuls(query: string, columns: number): string {
  const names = Array.from({ length: columns }, (_, index) => `c${index}`);
  const whole = (name: string): string =>
    `CASE WHEN typeof(${name}) = 'text' AND instr(${name}, char(0)) THEN '${AS_JSON}' || json_quote(${name}) ELSE ${name} END`;
  return `WITH taskflow_rows(${names.join()}) AS (${query}\n)
    SELECT ${names.map(whole).join()} FROM (SELECT * FROM taskflow_rows LIMIT -1 OFFSET 0)`;
}

function fromSqlite(value: unknown): unknown {
  if (typeof value === "bigint") return exactInteger(value);
  return typeof value === "string" && value.startsWith(AS_JSON) ? JSON.parse(value.slice(AS_JSON.length)) : value;
}

/** Runs one statement. */
export function run(database: DatabaseSyncInstance, { text, command }: Statement): Outcome {
  let prepared = database.prepare(text);
  const names = prepared.columns().map(({ name }) => name);
  if (/^(SELECT|VALUES)$/.test(command)) prepared = database.prepare(keepingNuls(text, names.length));
  prepared.setReadBigInts(true);
  prepared.setReturnArrays(true);
  const rows = (prepared.all() as unknown[][]).map((fields) =>
    Object.fromEntries(names.map((name, index) => [name, fromSqlite(fields[index])])),
  );
  const writes = /^(INSERT|UPDATE|DELETE|REPLACE)$/.test(command);
  return { rows, changed: writes ? (database.prepare("SELECT changes() AS n").get() as { n: number }).n : 0 };
}
