// How every contender is measured. A driver is started as: node DRIVER WORKLOAD SIZE.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

export const [workload, size] = [process.argv[2], Number(process.argv[3])];
export const range = (n) => Array.from({ length: n }, (_, i) => i);
export const sum = (xs) => xs.reduce((a, b) => a + b, 0);

const EXPECTED = { chain: (n) => n, fanout: (n) => n * (n - 1), runs: (n) => range(n).map((i) => 2 * i + 1) };

/**
 * Times one workload, from submission to the recorded result, and checks that result.
 *   chain(n)  n tasks in sequence, each adding 1, starting from 0
 *   fanout(n) one task lists 0..n-1, one task per item doubles it, one task sums
 *   runs(n)   n concurrent runs; run i extracts i, doubles it and loads it plus 1
 * "cold" is a single such run, timed from outside.
 */
export async function measure(contender) {
  const [result] = await contender.runs(1);
  assert.equal(result, 1);
  if (workload === "cold") return console.log(JSON.stringify({ result }));
  // Warm up at a tenth of the size. PostgreSQL then gets the statistics that a database in use would have.
  await contender[workload](Math.ceil(size / 10));
  if (process.env.PG_URL) execFileSync(process.env.PSQL, ["-Xqc", "ANALYZE", process.env.PG_URL]);
  const [from, start] = [Date.now(), performance.now()];
  const results = await contender[workload](size);
  const seconds = (performance.now() - start) / 1000;
  assert.deepEqual(results, EXPECTED[workload](size));
  console.log(JSON.stringify({ from, seconds }));
}
