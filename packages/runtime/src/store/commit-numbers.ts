/**
 * Lets a scheduler notice that PostgreSQL has lost commits that it had confirmed, as after a failover to a standby that
 * lagged. The scheduler would otherwise write results that rest on rows which the store no longer has.
 */
import type { Queries, Transaction } from "./database.js";

/** With an owner's id, it names the row of `settings` that holds the number of that owner's last commit. */
const PREFIX = "last commit:";
const LOST = "The store has lost commits of this scheduler";
const STORED = "coalesce((SELECT CAST(value AS BIGINT) FROM settings WHERE name = ?), 0)";
/** A standby that has not been promoted may only be behind, and an owner that is gone has no number. */
const LACKS = `SELECT 1 FROM owners WHERE id = ? AND NOT pg_is_in_recovery() AND ${STORED} < ?`;
/** Only a failed cast lets plain SQL fail with a text of its own. */
const NUMBER = `INSERT INTO settings (name, value) SELECT ?, CAST(CAST(
    CASE WHEN ${STORED} >= ? THEN ? ELSE '${LOST}' END
  AS BIGINT) AS TEXT) ON CONFLICT (name) DO UPDATE SET value = excluded.value`;

export class CommitNumbers {
  #sent = 0;
  #confirmed = 0;

  constructor(private readonly owner: string) {}

  /** Numbers the commit, and fails it if the store lacks the last one that was confirmed. */
  number(tx: Transaction): void {
    const name = PREFIX + this.owner;
    tx.send(NUMBER, [name, name, this.#confirmed, ++this.#sent]);
  }

  /** The commit that was numbered last is stored. */
  confirm(): void {
    this.#confirmed = this.#sent;
  }

  /** Whether the store lacks the last commit that was confirmed. */
  async areLost(db: Queries): Promise<boolean> {
    return (
      this.#confirmed > 0 && (await db.get(LACKS, [this.owner, PREFIX + this.owner, this.#confirmed])) !== undefined
    );
  }
}

/** Whether it is the error of `number`. */
export function isLostCommit(error: unknown): boolean {
  return error instanceof Error && error.message.includes(LOST);
}

/** Removes the numbers of the owners that are gone. */
export function dropCommitNumbers(tx: Transaction): void {
  tx.send(
    `DELETE FROM settings WHERE name LIKE '${PREFIX}%' AND name NOT IN (SELECT '${PREFIX}' || id FROM owners)`,
    [],
  );
}
