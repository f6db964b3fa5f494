/** Statements that go to PostgreSQL in one write, and that it answers in one write. pg would ask for an answer to each. */
import pg from "pg";
import type { SqlValue } from "./database.js";
import { types } from "./postgres-client.js";

const MOST_STATEMENTS = 500;
const statements = new Map<string, { name?: string; text: string }>();
/** The names that flights have prepared on each connection. */
const prepared = new WeakMap<pg.Connection, Set<string>>();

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

function encoded(value: SqlValue | undefined): string | Buffer | null {
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  return value?.toString() ?? null;
}

export interface Answer {
  rows: unknown[];
  /** Such as `INSERT 0 3`, whose last number counts the rows that were changed. */
  tag: string;
}

/** pg's `Result`, with the methods that its types leave out. */
type RowParser = pg.Result & { addFields(fields: unknown): void; parseRow(fields: unknown): unknown };

/** pg calls the methods below `add`. It pipelines only a `Query`, which must leave no portal open, and this leaves none. */
export class Flight extends pg.Query {
  readonly #entries: { sql: string; params: readonly SqlValue[]; wantsRows: boolean; answer: Answer }[] = [];
  #answered = 0;
  #parser: RowParser | undefined;
  #settle!: { resolve(): void; reject(error: unknown): void };
  /** Rejects with the first error, after which the server skips the other statements. */
  readonly landed: Promise<void> = new Promise((resolve, reject) => (this.#settle = { resolve, reject }));

  /** @param isPooled A pooler may give the next flight to a server process that has prepared nothing. */
  constructor(private readonly isPooled: boolean | undefined) {
    super("");
  }

  /** Gives the statement's answer, which is whole once the flight has `landed`. */
  add(sql: string, params: readonly SqlValue[], wantsRows: boolean): Answer {
    const answer = { rows: [], tag: "" };
    this.#entries.push({ sql, params, wantsRows, answer });
    return answer;
  }

  override submit = (connection: pg.Connection): void => {
    const names = prepared.get(connection) ?? new Set();
    prepared.set(connection, names);
    connection.stream.cork();
    try {
      for (const { sql, params, wantsRows } of this.#entries) {
        const { name = "", text } = this.isPooled ? { text: statement(sql).text } : statement(sql);
        if (!names.has(name)) {
          // After an error it is unknown which statements were prepared.
          if (name) connection.close({ type: "S", name }, true);
          if (name) names.add(name);
          connection.parse({ name, text, types: [] }, true);
        }
        connection.bind({ statement: name, values: params.map(encoded) }, true);
        if (wantsRows) connection.describe({ type: "P" }, true);
        connection.execute({}, true);
      }
      connection.sync();
      connection.stream.uncork();
    } catch (error) {
      connection.stream.destroy(error as Error);
    }
  };

  handleRowDescription({ fields }: { fields: unknown }): void {
    (this.#parser = new pg.Result("", types as typeof pg.types) as RowParser).addFields(fields);
  }

  handleDataRow({ fields }: { fields: unknown }): void {
    if (this.#parser) this.#entries[this.#answered]!.answer.rows.push(this.#parser.parseRow(fields));
  }

  handleCommandComplete({ text }: { text: string }): void {
    this.#entries[this.#answered++]!.answer.tag = text;
    this.#parser = undefined;
  }

  handleError(error: unknown, connection: pg.Connection): void {
    prepared.get(connection)?.clear();
    this.#settle.reject(error);
  }

  handleReadyForQuery(): void {
    this.#settle.resolve();
  }
}
