/** How an owner on PostgreSQL proves that it is alive: `owners.expires_at`, on the database's clock. */
import { durationFromEnvironment } from "@taskflow/sdk/duration";
import { monotonicNow } from "../runners/process/protocol.js";
import type { Database } from "./database.js";

const DEFAULT_LENGTH = 15_000;
/** Tasks may run for this share of a lease after its renewal was sent. The rest is the time to pause them. */
const SAFE_SHARE = 0.9;
const RENEWALS_PER_LEASE = 5;

export const LEASE_LAPSED =
  "The lease could not be renewed, so running tasks are paused. They go on once it is renewed, or are killed if another process has taken their place.";

export class Lease {
  /** In milliseconds. */
  readonly length: number = durationFromEnvironment("TASKFLOW_LEASE") ?? DEFAULT_LENGTH;
  /** An SQL expression for `owners.expires_at`. */
  readonly expiry: string;
  /** The lease is renewed only while this is true. */
  isDeserved: () => boolean = () => true;
  /** Hears that `safeUntil` has moved. */
  onRenewed: () => void = () => {};
  /** Hears that `safeUntil` has passed. */
  onLapsed: () => void = () => {};
  /** When the last renewal that succeeded was sent. */
  #renewedAt = monotonicNow();
  /**
   * After an outage of the database every lease looks expired, so the others get until this time to renew theirs. A new
   * process may have missed an outage of a pooler or of the network, so it starts by giving them two renewals.
   */
  #patientUntil = monotonicNow() + (2 * this.length) / RENEWALS_PER_LEASE;
  #hasLapsed = false;
  #isReleased = false;
  readonly #timer = setInterval(() => void this.#renew(), this.length / RENEWALS_PER_LEASE).unref();

  /** @param onLost Hears that the owner has been fenced off. */
  constructor(
    private readonly db: Database,
    private readonly owner: string,
    private readonly onLost: () => void,
  ) {
    this.expiry = `${db.dialect.now} + ${this.length}`;
  }

  /** Until this `monotonicNow()`, nobody can fence the owner off. */
  get safeUntil(): number {
    return this.#renewedAt + this.length * SAFE_SHARE;
  }

  get #isLate(): boolean {
    return monotonicNow() - this.#renewedAt > this.length / 2;
  }

  /** Renewals may overlap, since the connection of an earlier one may have gone silent. */
  async #renew(): Promise<void> {
    const sentAt = monotonicNow();
    if (sentAt > this.safeUntil && !this.#hasLapsed) this.onLapsed();
    this.#hasLapsed = sentAt > this.safeUntil;
    if (!this.isDeserved()) return;
    const sql = `UPDATE owners SET expires_at = ${this.expiry} WHERE id = ?`;
    const renewed = await this.db.run(sql, [this.owner]).catch(() => undefined);
    if (this.#isReleased) return;
    if (renewed === 0) return this.onLost();
    if (renewed === undefined || this.#isLate) this.#patientUntil = monotonicNow() + this.length;
    if (renewed === undefined || sentAt < this.#renewedAt) return;
    this.#renewedAt = sentAt;
    this.onRenewed();
  }

  /** Deletes the rows of the owners whose leases have expired. */
  async fence(): Promise<void> {
    const { db, owner, length } = this;
    // A process that started after a restart of the database saw no outage, so the server's own age counts too.
    const settled = `extract(epoch FROM pg_postmaster_start_time()) * 1000 + ${length} < ${db.dialect.now}`;
    const expired = `FROM owners WHERE expires_at < ${db.dialect.now} AND id <> ? AND ${settled}`;
    const mayFence = (): boolean => monotonicNow() >= this.#patientUntil && !this.#isLate;
    if (!mayFence() || !(await db.get(`SELECT 1 ${expired}`, [owner]))) return;
    await db.transaction(async (tx) => {
      // An outage may have passed while these statements waited.
      if ((await tx.get(`SELECT 1 ${expired}`, [owner])) && mayFence()) await tx.run(`DELETE ${expired}`, [owner]);
    });
  }

  release(): void {
    this.#isReleased = true;
    clearInterval(this.#timer);
  }
}
