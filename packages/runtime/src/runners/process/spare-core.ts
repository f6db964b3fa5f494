import { cpus } from "node:os";

/** The system counts idle time in steps of 10 ms. */
const WINDOW_MS = 50;
/** A reading over a longer time says little about now. */
const STALE_MS = 500;

const idleMilliseconds = (): number => cpus().reduce((sum, { times }) => sum + times.idle, 0);

/** Gives a function that says whether half a core has been idle lately. It knows once it has been asked for a while. */
export function spareCoreGauge(idleTime = idleMilliseconds, now = (): number => performance.now()): () => boolean {
  let last = { at: -Infinity, idle: 0, spare: false };
  return () => {
    const elapsed = now() - last.at;
    if (elapsed < WINDOW_MS) return last.spare;
    const idle = idleTime();
    last = { at: now(), idle, spare: elapsed < STALE_MS && idle - last.idle >= elapsed / 2 };
    return last.spare;
  };
}
