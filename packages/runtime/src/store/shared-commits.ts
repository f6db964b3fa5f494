import type { Database, Transaction } from "./database.js";

/** One statement, sent at once: PostgreSQL then answers those of a commit in one round trip. */
type Write = (tx: Transaction) => Promise<number>;

/**
 * Gives a function that makes a write and resolves once it is synced. Writes that arrive together, or while the store is
 * busy, share one quiet commit, in the order of their arrival. If one of them throws, all of them fail.
 */
export function sharedCommits(db: Database): (write: Write) => Promise<number> {
  let open: { writes: Write[]; committed: Promise<number[]> } | undefined;

  async function commit(writes: Write[]): Promise<number[]> {
    const close = (): void => {
      if (open?.writes === writes) open = undefined;
    };
    const writeAll = async (tx: Transaction): Promise<number[]> => {
      close();
      return Promise.all(writes.map((write) => write(tx)));
    };
    await new Promise(setImmediate);
    return db.transaction(writeAll, { quiet: true }).finally(close);
  }

  return async (write) => {
    if (!open) {
      const writes: Write[] = [];
      open = { writes, committed: commit(writes) };
    }
    const position = open.writes.push(write) - 1;
    return (await open.committed)[position]!;
  };
}
