import type { Statement } from "./bind.js";

/** What a statement gave. */
export interface Outcome {
  rows: Record<string, unknown>[];
  /** How many rows it inserted, updated or deleted. */
  changed: number;
}

/** One connection to a database, used by one query or transaction at a time. */
export interface Session {
  /** The statement that starts a transaction which will write. */
  begin: string;
  execute(statement: Statement): Promise<Outcome>;
  /** Ends its use, rolling back any transaction that is still open. */
  release(): void;
}

/** An integer as a number, unless that would round it. */
export function exactInteger(integer: bigint): number | bigint {
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
}
