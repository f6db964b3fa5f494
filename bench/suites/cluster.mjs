// PostgreSQL alone, as store and as queue: Taskflow with two remote workers, beside the peers' queued forms.
import { chain, compare, fanout, runs } from "../harness/comparison.mjs";
import { bullmqOnPostgres, dbosQueued, taskflow } from "../harness/contenders.mjs";

export async function run(bench) {
  const contenders = [await taskflow(bench.product, { workers: 2 }), dbosQueued, bullmqOnPostgres];
  return compare(bench, contenders, [chain(bench.size(1000)), fanout(bench.size(10_000)), runs(bench.size(1000))]);
}
