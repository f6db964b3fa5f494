import { TaskflowError } from "@taskflow/sdk/errors";

/** A list whose literal depends on the type that PostgreSQL expects in its place. */
export interface OpenList {
  items: unknown[];
  /** It as `ARRAY[...]`, which takes its type from its items. */
  array: string;
  /** The word before the brackets in which it is an item, such as a function's name, or `CAST` before a `::`. */
  caller: string;
  /** Lists in one column of a `VALUES` have the same key. */
  key: string;
}

/** One statement, ready for a driver. */
export interface Statement {
  /** With its values as literals, and `HOLE` for each of `openLists`. */
  text: string;
  /** With `?` for its values, for people to read. */
  shape: string;
  values: unknown[];
  openLists: OpenList[];
  /** Its first words, in capitals. */
  start: string;
  /** Its first word, or after a `WITH` that of its main part. */
  command: string;
  /** Whether it has values, and a string whose end depends on how the server reads a backslash. */
  quotesBackslash: boolean;
}

/** A statement without values. */
export function plainStatement(text: string): Statement {
  return { text, shape: text, values: [], openLists: [], start: text, command: text, quotesBackslash: false };
}

/** What a statement gave. */
export interface Outcome {
  rows: Record<string, unknown>[];
  /** How many rows it inserted, updated or deleted. */
  changed: number;
}

/** One connection to a database, which runs one statement at a time. */
export interface Session {
  execute(statement: Statement): Promise<Outcome>;
  /** Ends its use, rolling back any transaction that is still open. */
  release(): void;
}

/** An integer as a number, unless that would round it. */
export function exactInteger(integer: bigint): number | bigint {
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
}

/** The error for going on with a transaction that the database has given up. */
export function rolledBack(): Error {
  return new Error("The transaction was rolled back, because one of its statements failed.");
}

/** The error for a statement that `quotesBackslash`, when the server's `setting` changes what a backslash means. */
export function backslashRefused(setting: string): TaskflowError {
  return new TaskflowError(
    "invalid",
    `With ${setting}, a query that has values cannot have a backslash in a string of its own. Pass that string as a value.`,
  );
}

/** Loads the driver of a database, which is in a package that users install themselves. */
export async function optionalDriver<Driver>(name: string, load: () => Promise<Driver>): Promise<Driver> {
  try {
    return await load();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_MODULE_NOT_FOUND") throw error;
    throw new TaskflowError("invalid", `This database needs the package ${name}. Run \`npm install ${name}\`.`);
  }
}
