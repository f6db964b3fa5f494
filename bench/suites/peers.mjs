// One machine: Taskflow beside the TypeScript engines that also record every result durably.
import {
  chain,
  cold,
  compare,
  fanout,
  logged,
  memory,
  pipeline,
  runs,
  sharedWaits,
  steps,
  syncs,
  waits,
} from "../harness/comparison.mjs";
import { bullmq, dbos, openWorkflow, taskflow } from "../harness/contenders.mjs";
import { exec } from "../harness/processes.mjs";
import { canTrace } from "../harness/syncs.mjs";
import { duration, figure, medians } from "../harness/table.mjs";

async function helpAgainstNode({ product, repeat }) {
  const { cwd } = product.project("empty", { "empty.mjs": "" });
  const samples = [];
  while (samples.length < 5 * repeat) {
    const node = await exec([process.execPath, "empty.mjs"], { cwd });
    const help = await exec([...product.cli, "--help"], { cwd });
    samples.push({ node: node.seconds, help: help.seconds });
  }
  const { node, help } = medians(samples);
  return `\`taskflow --help\` takes ${duration(help)}, ${figure(help / node)} times the ${duration(node)} of an empty module.`;
}

export async function run(bench) {
  const [hops, items] = [bench.size(1000), bench.size(10_000)];
  const rows = [
    pipeline(bench.size(300), "process"),
    pipeline(bench.size(300), "shared"),
    steps(bench.size(500)),
    logged(bench.size(500)),
    waits(bench.size(2000)),
    sharedWaits(bench.size(20_000)),
    chain(hops),
    fanout(items),
    runs(bench.size(1000)),
    cold,
    memory(items),
  ];
  const notes = [];
  if (canTrace()) rows.push(syncs("chain", hops, "per hop of the chain"), syncs("fanout", items, "per fan-out task"));
  else notes.push("Counting syncs needs strace.");
  const comparison = await compare(bench, [await taskflow(bench.product), bullmq, openWorkflow, dbos], rows);
  if (bench.wantsRow("--help")) notes.push(await helpAgainstNode(bench));
  return [comparison, ...notes].join("\n\n");
}
