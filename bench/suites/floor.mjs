// What this machine allows: a loop with no engine, which only isolates tasks and syncs their results, beside the peers.
import { chain, cold, compare, steps, waits } from "../harness/comparison.mjs";
import { bareLoop, bullmq, openWorkflow } from "../harness/contenders.mjs";

export function run(bench) {
  const rows = [steps(bench.size(500)), chain(bench.size(1000)), waits(bench.size(2000)), cold];
  return compare(bench, [bareLoop(bench.product), bullmq, openWorkflow], rows);
}
