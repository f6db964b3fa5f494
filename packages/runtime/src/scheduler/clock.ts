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
