/** Counts failed sign-ins by address, and says how long an address has to wait. */
import { hashOf } from "./callers.js";

const FREE_FAILURES = 10;
const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 5 * 60_000;
const FORGOTTEN_AFTER_MS = 15 * 60_000;
const MOST_ADDRESSES = 10_000;

interface Failures {
  count: number;
  lastAt: number;
  /** The hashes of the latest wrong tokens. A client that repeats a revoked token is not guessing. */
  guesses: string[];
}

export class FailedSignIns {
  private readonly byAddress = new Map<string, Failures>();

  /** The milliseconds until the address may try again. The wait doubles with each failure after the tenth. */
  wait(address: string, now = Date.now()): number {
    const failures = this.byAddress.get(address);
    if (!failures || failures.count < FREE_FAILURES) return 0;
    const wait = Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** (failures.count - FREE_FAILURES));
    return Math.max(0, failures.lastAt + wait - now);
  }

  add(address: string, guess: string, now = Date.now()): void {
    const known = this.byAddress.get(address);
    const { count, guesses } =
      known && now - known.lastAt < FORGOTTEN_AFTER_MS ? known : { count: 0, guesses: [] as string[] };
    const hash = hashOf(guess);
    if (guesses.includes(hash)) return;
    this.byAddress.delete(address);
    this.byAddress.set(address, { count: count + 1, lastAt: now, guesses: [hash, ...guesses].slice(0, FREE_FAILURES) });
    if (this.byAddress.size > MOST_ADDRESSES) this.byAddress.delete(this.byAddress.keys().next().value!);
  }
}
