import type { Database, Transaction } from "./database.js";

/** Sends all its statements at once, before any `await`. PostgreSQL then does a whole commit in one round trip. */
type SharedWrite = (tx: Transaction) => Promise<number>;
export type SharedCommits = (write: SharedWrite, runId?: string) => Promise<number>;

/**
 * Gives a function that makes a write and resolves once it is synced. Writes that arrive together, or during the commit
 * before, share one quiet commit, in the order of their arrival. If one of them throws, all of them fail. A write that
 * reads and changes the rows of one run alone may give its `runId`, and then waits for no other run.
 */
export function sharedCommits(db: Database): SharedCommits {
  let open: { writes: SharedWrite[]; runIds: Set<string | undefined>; committed: Promise<number[]> } | undefined;
  let previous: Promise<unknown> = Promise.resolve();

  async function commit(): Promise<number[]> {
    await previous;
    await new Promise(setImmediate);
    const { writes, runIds } = open!;
    open = undefined;
    const writeAll = (tx: Transaction): Promise<number[]> => {
      tx.lock([...runIds].map((name = "") => ({ kind: "run", name })));
      const written = Promise.all(writes.map((write) => write(tx)));
      tx.end();
      return written;
    };
    return db.transaction(writeAll, { quiet: true, concurrent: !runIds.has(undefined) });
  }

  return async (write, runId) => {
    if (!open) previous = (open = { writes: [], runIds: new Set(), committed: commit() }).committed.catch(() => {});
    open.runIds.add(runId);
    const position = open.writes.push(write) - 1;
    return (await open.committed)[position]!;
  };
}
