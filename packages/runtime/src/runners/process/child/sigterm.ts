/** A SIGTERM that reaches every process spares the worker, but may end a program that its task has started. */
import type { AttemptResult } from "../../types.js";

/** A failure within this many milliseconds of the signal is put down to it. */
const AFTERMATH = 2000;

let signalledAt = -Infinity;

export function noteSigterm(): void {
  signalledAt = Date.now();
}

/** Makes an attempt that failed because of the signal an interrupted one, which spends no retry. */
export function excuseSigterm(result: AttemptResult): AttemptResult {
  const { outcome, startedAt, endedAt } = result;
  if (outcome.type !== "failed" || outcome.final) return result;
  if (signalledAt < startedAt || signalledAt < endedAt - AFTERMATH) return result;
  const message = `The attempt was interrupted: its processes were sent SIGTERM. ${outcome.error.message}`;
  return { ...result, outcome: { type: "interrupted", message } };
}
