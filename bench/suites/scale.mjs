// One very large run on an empty store, with no warm-up.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { serve, timed } from "../harness/commands.mjs";
import { withCleanup } from "../harness/processes.mjs";
import { memoryOf, peakMemory } from "../harness/usage.mjs";
import { count, duration, figure, repeated, table } from "../harness/table.mjs";

/** Sends commands to a server about one large run, while asking it for `/healthz` to see how long it is held up. */
async function commands(bench, project, defer) {
  const n = bench.size(999_998);
  project.reset();
  const { runId } = await project.drive("many-runs", ["mapped", `{"n":${n}}`, 1]);
  const { pid, call, env } = await serve(project, defer);
  const rows = [];
  for (const [name, path] of [
    ["Clear", "tasks/double/clear"],
    ["Cancel", "cancel"],
    ["Resume", "resume"],
  ]) {
    let [longest, isDone] = [0, false];
    const before = memoryOf([pid]).rss;
    const command = timed(async () => {
      await call(`/runs/${runId}/${path}`, {});
      while (name === "Cancel" && (await call("/runs?state=cancelled")).items.length === 0) await sleep(100);
    }).finally(() => (isDone = true));
    const peak = peakMemory(() => [pid], command, 100);
    for (; !isDone; await sleep(5)) {
      const { seconds } = await timed(async () => (await fetch(`${env.TASKFLOW_URL}/healthz`)).text());
      longest = Math.max(longest, seconds);
    }
    rows.push([name, duration((await command).seconds), duration(longest), figure(before), figure((await peak).rss)]);
  }
  return table([`${count(n)} instances`, "Time", "Slowest `/healthz`", "Server's RSS before, MB", "Its peak"], rows);
}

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
  const tables = [table(["One run", "Time", "µs a task", "Scheduler's peak RSS, MB"], rows)];
  if (bench.wantsRow("commands")) tables.push(await withCleanup((defer) => commands(bench, project, defer)));
  return tables.join("\n\n");
}
