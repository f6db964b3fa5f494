import type { SqlValue, Statement, Table, Transaction } from "../store/database.js";
import { INSTANCES, RUNS, type InstanceRow, type RunRow } from "../store/rows.js";
import type { Committed } from "./types.js";

function keyOf<Row>(table: Table<Row>, row: Row): string {
  return table.key.map((column) => row[column]).join("\0");
}

/**
 * What the next commit will write. Rows are live objects, written once as they are then, however often they changed.
 * Writing the same batch twice is harmless, so a commit whose fate is unknown is simply repeated.
 */
export class Writes {
  readonly runs = new Set<RunRow>();
  readonly instances = new Set<InstanceRow>();
  readonly #others = new Map<Table<never>, Map<string, unknown>>();
  readonly #removed = new Map<Table<never>, unknown[]>();
  #statements: Statement[] = [];
  #effects: (() => void)[] = [];

  get empty(): boolean {
    return (
      this.runs.size + this.instances.size + this.#others.size + this.#removed.size + this.#statements.length === 0
    );
  }

  put<Row>(table: Table<Row>, row: Row): void {
    const rows = this.#others.get(table as Table<never>) ?? new Map<string, unknown>();
    this.#others.set(table as Table<never>, rows.set(keyOf(table, row), row));
  }

  remove<Row>(table: Table<Row>, row: Row): void {
    if (table.name === INSTANCES.name) this.instances.delete(row as InstanceRow);
    this.#others.get(table as Table<never>)?.delete(keyOf(table, row));
    const removed = this.#removed.get(table as Table<never>);
    if (removed) removed.push(row);
    else this.#removed.set(table as Table<never>, [row]);
  }

  /** Statements run, and rows are removed, before rows are written. */
  run(sql: string, params: SqlValue[]): void {
    this.#statements.push([sql, params]);
  }

  /** Runs `effect` once all that is buffered now is on disk. */
  afterCommit(effect: () => void): void {
    this.#effects.push(effect);
  }

  async flush(tx: Transaction): Promise<void> {
    for (const [sql, params] of this.#statements) tx.send(sql, params);
    for (const [table, rows] of this.#removed) await tx.remove(table, rows as never[]);
    if (this.runs.size > 0) await tx.upsert(RUNS, [...this.runs]);
    if (this.instances.size > 0) await tx.upsert(INSTANCES, [...this.instances]);
    for (const [table, rows] of this.#others) await tx.upsert(table, [...rows.values()] as never[]);
  }

  /** Empties the buffer, and returns what it held. */
  take(): Committed & { effects: (() => void)[] } {
    const taken = { runs: [...this.runs], instances: [...this.instances], effects: this.#effects };
    if (this.runs.size > 0) this.runs.clear();
    this.instances.clear();
    if (this.#others.size > 0) this.#others.clear();
    if (this.#removed.size > 0) this.#removed.clear();
    this.#statements = [];
    this.#effects = [];
    return taken;
  }
}
