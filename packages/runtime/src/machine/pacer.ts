/**
 * Spaces out the deliveries to each destination, across all runs of a machine. When its turn in this machine comes, a
 * delivery takes a turn in the store too, which spaces it from other schedulers' deliveries.
 */
import type { Destination } from "@taskflow/sdk/delivery";

/** After this many failures in a row, a destination counts as down. */
const MOST_FAILURES = 5;

export interface PaceChange {
  /** Takes the next turn, which lasts this many milliseconds. */
  takes?: number;
  pausedUntil?: number;
}

/** A destination's next turn among all schedulers. It is void while the destination is paused. */
export interface SharedTurn {
  at: number;
  pausedUntil: number;
}

export class Pace {
  /** When the destination's last `Retry-After` ends. */
  pausedUntil = 0;
  #nextTurn = 0;
  #failures = 0;

  get isDown(): boolean {
    return this.#failures >= MOST_FAILURES;
  }

  /** Takes the next free turn, and gives its time. One that falls into a later pause must be taken anew. */
  reserve({ every }: Destination, now: number): number {
    const at = Math.max(now, this.#nextTurn, this.pausedUntil);
    this.#nextTurn = at + every;
    return at;
  }

  /** Hears how a turn went. Being asked to wait `until` some time is no failure. */
  report(hasFailed: boolean, until: number | undefined): void {
    if (until !== undefined) this.pausedUntil = Math.max(this.pausedUntil, until);
    else this.#failures = hasFailed ? this.#failures + 1 : 0;
  }
}

export class Pacer {
  /** Set once the scheduler only waits for its last deliveries. No others begin from then on. */
  isLeaving = false;
  readonly #paces = new Map<string, Pace>();

  of({ key }: Destination): Pace {
    return this.#paces.get(key) ?? this.#paces.set(key, new Pace()).get(key)!;
  }
}
