import type { Connection } from "@taskflow/sdk/connection";
import type { Session } from "./session.js";
import type { TokenRule } from "./tokens.js";

/** How a database spells each kind of value. Every result is one expression that cannot run into the text around it. */
export interface Literals {
  text(value: string): string;
  bytes(hex: string): string;
  /** A number that is not a safe integer. */
  float(value: number): string;
  /** The text of a date, as it stands between quotes. */
  dateText(value: Date): string;
  /** The type that this text is cast to. Absent if the database takes plain text for a date. */
  dateType?(value: Date): string;
  /** An array of these literals. Absent if the database has no arrays. */
  array?(items: string[]): string;
}

/** Patterns for the first words of a statement, by which `planScript` keeps a script atomic. */
export interface TransactionRules {
  /** The statement that starts a transaction which will write. */
  begin: string;
  /** Statements that a transaction refuses or ignores, or that commit it. */
  outside: RegExp;
  /** Statements that change no data, so that nothing is lost if they run and a later one fails. */
  harmless: RegExp;
  /** Those of `outside` that only change the session, so that they can follow the commit. */
  afterCommit?: RegExp;
  /** Statements after which a rollback no longer works. */
  breaksRollback?: RegExp;
}

/** All that `sql` knows of one kind of database before it connects. */
export interface Dialect {
  name: "PostgreSQL" | "SQLite" | "MySQL" | "DuckDB";
  /** The first rule that matches gives the next token. */
  tokens: readonly TokenRule[];
  /** The character around a quoted name. */
  nameQuote: string;
  literals: Literals;
  /** What stands in the brackets of `IN ()` for an empty list. Absent if nothing can. */
  emptyList?: string;
  transactions: TransactionRules;
  /** Loads the driver, and connects. */
  open(connection: Connection, signal: AbortSignal): Promise<Session>;
}
