// One very large run on an empty store, with no warm-up.
import assert from "node:assert/strict";
import { count, duration, figure, repeated, table } from "../harness/table.mjs";

export async function run(bench) {
  const project = bench.product.project("scale");
  await project.build();
  const cases = [
    // With `list` and `count`, the largest is at the limit of 1,000,000 instances.
    ...[10_000, 100_000, 999_998].map((size) => ["mapped", bench.size(size), "mapped instances"]),
    ["waits", bench.size(5000), "one-second waits, shared"],
  ];
  const rows = [];
  for (const [dagId, n, what] of cases) {
    const name = `${count(n)} ${what}`;
    if (!bench.wantsRow(name)) continue;
    const { seconds, peakMegabytes } = await repeated(name, bench.repeat, async () => {
      project.reset();
      const { result, error, seconds, peakMegabytes } = await project.drive("many-runs", [dagId, `{"n":${n}}`, 1]);
      assert.equal(result, n, error?.message);
      return { seconds, peakMegabytes };
    });
    rows.push([name, duration(seconds), figure((seconds / n) * 1e6), figure(peakMegabytes)]);
  }
  return table(["One run", "Time", "µs a task", "Scheduler's peak RSS, MB"], rows);
}
