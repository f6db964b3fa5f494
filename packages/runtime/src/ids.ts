const RANDOM_DIGITS = 6;
const RANDOM_RANGE = 36 ** RANDOM_DIGITS;

let lastTime = 0;
let lastRandom = 0;

/** Fifteen letters and digits that sort by the time of creation, also within one millisecond of one process. */
export function newId(): string {
  const now = Date.now();
  // Starting in the lower half leaves room to count up.
  lastRandom = now > lastTime ? Math.floor((Math.random() * RANDOM_RANGE) / 2) : lastRandom + 1;
  lastTime = Math.max(now, lastTime);
  return lastTime.toString(36).padStart(9, "0") + lastRandom.toString(36).padStart(RANDOM_DIGITS, "0");
}
