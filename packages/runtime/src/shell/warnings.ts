import type { Timers } from "../clock.js";

const WARNING_INTERVAL = 10_000;

/** Gives a `warn` that drops a message which it has passed on within the last `WARNING_INTERVAL`. */
export function withoutRepeats(timers: Timers, warn: (message: string) => void): typeof warn {
  const warnedAt = new Map<string, number>();
  return (message) => {
    const at = timers.now();
    for (const [earlier, since] of warnedAt) {
      if (at - since < WARNING_INTERVAL) break;
      warnedAt.delete(earlier);
    }
    if (warnedAt.has(message)) return;
    warnedAt.set(message, at);
    warn(message);
  };
}
