/** A shared process is behind once a job has waited this many milliseconds for its event loop. */
export const LATE_MS = 100;
/** By how many jobs each prompt one widens the window. */
const GROWTH = 3;
const MOST_JOBS = 1000;

/**
 * Limits the jobs that a shared process has been given and has not got round to. The limit starts at one and grows while
 * the process keeps up, so a burst of tasks that compute is left in line for other processes to share.
 */
export class Intake {
  #window = 1;
  /** When each such job was sent, oldest first. It is `Infinity` until then. */
  readonly #open = new Map<number, number>();

  get isFull(): boolean {
    return this.#open.size >= this.#window;
  }

  isBehind(now: number): boolean {
    return now - (this.#open.values().next().value ?? Infinity) > LATE_MS;
  }

  /** Adds a job, or sets anew since when it has waited. */
  add(job: number, since: number = Infinity): void {
    this.#open.set(job, since);
  }

  /** For when the job has begun and the process's event loop has turned, or the job is over. */
  remove(job: number, now: number): void {
    const since = this.#open.get(job);
    if (since === undefined) return;
    this.#open.delete(job);
    if (now - since > LATE_MS) this.#window = Math.max(1, this.#window - GROWTH);
    else if (since <= now) this.#window = Math.min(this.#window + GROWTH, MOST_JOBS);
  }
}
