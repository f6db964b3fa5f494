// How every contender is measured. A driver is started as: node DRIVER WORKLOAD SIZE.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { call, range } from "./work.mjs";

export const [workload, size] = [process.argv[2], Number(process.argv[3])];

/** How many tasks may run at once. */
export const AT_ONCE = { waits: 100, sharedWaits: 1000, pipeline: 100 };
/** How long each task waits, in milliseconds. */
export const WAIT = { waits: 50, sharedWaits: 20 };

const doubledSum = (n) => n * (n - 1);
const EXPECTED = {
  chain: (n) => n,
  steps: (n) => n,
  logged: (n) => n,
  fanout: doubledSum,
  waits: doubledSum,
  sharedWaits: doubledSum,
  runs: (n) => range(n).map((i) => 2 * i + 1),
  pipeline: (n) => range(n).map((i) => 20 * i + 91),
};

let callbacks = 0;

/** Gives the workload's result, and for how many milliseconds the tasks of a chain waited. */
async function perform(contender, n) {
  const result = await contender[workload].call(undefined, n);
  if (workload === "steps" || workload === "logged") return result;
  if (workload === "pipeline") for (callbacks += n; (await call("/callbacks")) < callbacks;) await sleep(5);
  return [result, 0];
}

/**
 * Times one workload, from submission to the recorded result, and checks that result.
 *   chain(n)        n tasks in sequence, each adding 1, starting from 0
 *   steps(n)        n tasks in sequence, each a `step`; those of logged(n) also log a line
 *   fanout(n)       one task lists 0..n-1, one task per item doubles it, one task sums
 *   waits(n)        the same, and each item's task waits; so does sharedWaits(n)
 *   runs(n)         n concurrent runs; run i extracts i, doubles it and loads it plus 1
 *   pipeline(n)     n concurrent runs of twelve tasks that each log a line and call a service, and then a callback
 * "cold" is a single one of the runs, timed from outside.
 */
export async function measure(contender) {
  if (workload === "cold") return console.log(JSON.stringify({ result: (await contender.runs(1))[0] }));
  if (["chain", "fanout", "runs"].includes(workload)) await contender.runs(1);
  // Warm up at a tenth of the size. PostgreSQL then gets the statistics that a database in use would have.
  await perform(contender, Math.ceil(size / 10));
  if (process.env.PG_URL) execFileSync(process.env.PSQL, ["-Xqc", "ANALYZE", process.env.PG_URL]);
  const [from, start] = [Date.now(), performance.now()];
  const [results, waited] = await perform(contender, size);
  const seconds = (performance.now() - start - waited) / 1000;
  assert.deepEqual(results, EXPECTED[workload](size));
  console.log(JSON.stringify({ from, seconds }));
}
