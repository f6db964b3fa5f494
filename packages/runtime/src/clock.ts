// A test that fakes the global timers leaves these alone.
import timers from "node:timers";

/** The time that runs live by, in epoch milliseconds. Tests replace it, so that delays take no real time. */
export interface Clock {
  now(): number;
  /** Calls `fire` once `now()` has reached `time`. Returns a function that cancels that. */
  at(time: number, fire: () => void): () => void;
}

/** Node's timers stand still while the machine sleeps, so a long wait looks at the wall clock this often. */
const LONGEST_TIMER = 30_000;

export const systemClock: Clock = {
  now: () => Date.now(),
  at(time, fire) {
    const arm = (): NodeJS.Timeout => setTimeout(check, Math.min(Math.max(time - Date.now(), 0), LONGEST_TIMER));
    const check = (): void => {
      if (Date.now() >= time) fire();
      else timer = arm();
    };
    let timer = arm();
    return () => clearTimeout(timer);
  },
};

/** Real time, for polling and trying again. */
export interface Timers {
  now(): number;
  /** Returns a function that cancels it. */
  after(delay: number, fire: () => void): () => void;
  /** Calls `fire` once the input that has arrived is handled. */
  soon(fire: () => void): void;
}

export const systemTimers: Timers = {
  now: () => performance.now(),
  after(delay, fire) {
    const timer = timers.setTimeout(fire, delay);
    return () => timers.clearTimeout(timer);
  },
  soon: (fire) => void timers.setImmediate(fire),
};

export function sleep({ after, soon }: Timers, delay: number): Promise<void> {
  return new Promise((resolve) => (delay > 0 ? after(delay, resolve) : soon(resolve)));
}

/** Waits for `work`, but no longer than `limit` milliseconds. */
export async function waitAtMost(limit: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([work, new Promise((resolve) => (timer = timers.setTimeout(resolve, limit)))]).finally(() =>
    timers.clearTimeout(timer),
  );
}
