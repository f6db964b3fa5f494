import { askedSoFar, send } from "./pipes.js";
import { monotonicNow, SLOW_MS, type Pace } from "../protocol.js";

/** A job that waited for less than this is not worth another process. */
const SHORTEST_SLEEP_MS = 0.5;
/** The store answers within this time if it is near and its disk is quick. More askers would only queue. */
const PROMPT_ANSWER_MS = 1;
/** A shorter wait may be one for a core, which a child or a local server needed in order to answer. */
const LONG_SLEEP_MS = 10;

/**
 * Gives a function that says how the time since now was spent. Waiting for the supervisor never makes a job slow, as
 * each process that this started would make the wait longer. A prompt answer is no wait at all, but the supervisor's work.
 */
export function stopwatch(): () => Pace {
  const [start, idleBefore, before] = [monotonicNow(), performance.nodeTiming.idleTime, askedSoFar()];
  return () => {
    const [elapsed, idle, asked] = [monotonicNow() - start, performance.nodeTiming.idleTime - idleBefore, askedSoFar()];
    const asking = asked.time - before.time;
    const isPrompt = asking < (asked.count - before.count) * PROMPT_ANSWER_MS;
    if (elapsed - asking > SLOW_MS) return "slow";
    if (idle - (isPrompt ? asking : 0) <= Math.max(SHORTEST_SLEEP_MS, elapsed / 2)) return "quick";
    return idle - asking > LONG_SLEEP_MS ? "slow" : "pausing";
  };
}

/** A process is saturated if its event loop has worked for this share of a spell of at least this many milliseconds. */
const SATURATION = { share: 0.8, spell: 200 };
let spell: { start: number; idle: number; wasSaturated: boolean } | undefined;

/** Tells the supervisor whether the process is saturated. It comes after each shared job. */
export function reportSaturation(): void {
  const [now, idle] = [monotonicNow(), performance.nodeTiming.idleTime];
  if (spell && now - spell.start < SATURATION.spell) return;
  const isSaturated = spell !== undefined && idle - spell.idle < (now - spell.start) * (1 - SATURATION.share);
  if (isSaturated || spell?.wasSaturated) send({ type: "saturated", isSaturated });
  spell = { start: now, idle, wasSaturated: isSaturated };
}
