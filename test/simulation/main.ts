/** `npm run simulate -- FIRST [LAST]` plays those seeds. A single seed is traced. */
import { play } from "./play.js";

const [first = 0, last = first] = process.argv.slice(2).map(Number);
const startedAt = performance.now();
let [failed, steps] = [0, 0];
for (let seed = first; seed <= last; seed++) {
  const played = await play(seed, first === last);
  steps += played.steps;
  if (played.faults.length > 0) failed++;
  for (const fault of played.faults.slice(0, 1)) console.log(fault);
}
const seconds = Math.round((performance.now() - startedAt) / 1000);
console.log(`${last - first + 1} seeds, ${steps} steps, ${failed} failed, ${seconds} s`);
process.exitCode = Number(failed > 0);
