import { setTimeout as sleep } from "node:timers/promises";

/** Runs a read that counts the instances of `subject`, a run or a DAG. */
export type Paced = <T>(subject: string, read: () => Promise<T>) => Promise<T>;

/** A read that takes less than this, in milliseconds, holds back no other. */
const CHEAP_MS = 20;
const REST_FACTOR = 4;
const LONGEST_REST_MS = 2000;

/**
 * Counting a large run holds the scheduler's thread, and a live view asks again at every change. So while tasks run,
 * the reads of one subject take turns, and a costly one is followed by a rest.
 */
export function createPacing(isBusy: () => boolean): Paced {
  const turns = new Map<string, Promise<void>>();
  return (subject, read) => {
    let cost = 0;
    const answer = (turns.get(subject) ?? Promise.resolve()).then(() => {
      const started = performance.now();
      return read().finally(() => (cost = performance.now() - started));
    });
    const rest = async (): Promise<void> => {
      if (cost >= CHEAP_MS && isBusy())
        await sleep(Math.min(cost * REST_FACTOR, LONGEST_REST_MS), null, { ref: false });
      if (turns.get(subject) === turn) turns.delete(subject);
    };
    const turn = answer.then(rest, rest);
    turns.set(subject, turn);
    return answer;
  };
}
