// What the tasks of every contender do.
import { setTimeout as sleep } from "node:timers/promises";

export const range = (n) => Array.from({ length: n }, (_, i) => i);
export const sum = (xs) => xs.reduce((a, b) => a + b, 0);

export const pause = (milliseconds, x) => sleep(milliseconds, 2 * x);

/**
 * Waits 5 ms. Timers round, so it also adds up the time that it really took.
 * @param {number[]} sofar
 */
export async function step([hops, waited]) {
  const start = performance.now();
  await sleep(5);
  return [hops + 1, waited + performance.now() - start];
}

/**
 * Calls the server of service.mjs.
 * @returns {Promise<any>}
 */
export async function call(path) {
  return (await fetch(process.env.SERVICE_URL + path)).json();
}

/** Gives a function that lets at most `count` pieces of work run at once, for a peer that has no such limit. */
export function limiter(count) {
  const waiting = [];
  return async (work) => {
    if (--count < 0) await new Promise((resolve) => waiting.push(resolve));
    try {
      return await work();
    } finally {
      count++;
      waiting.shift()?.();
    }
  };
}
