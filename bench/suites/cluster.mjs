// PostgreSQL alone, as store and as queue: Taskflow with two remote workers, beside the peers' queued forms. Then
// Taskflow with eight workers and one or four servers, all far from the database.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "../harness/commands.mjs";
import { chain, compare, fanout, runs } from "../harness/comparison.mjs";
import { bullmqOnPostgres, dbosQueued, taskflow } from "../harness/contenders.mjs";
import { withCleanup } from "../harness/processes.mjs";
import { startDelay, startPostgres } from "../harness/servers.mjs";
import { figure, repeated, table } from "../harness/table.mjs";

const [CHAINS, HOPS, WORKERS, ROUND_TRIP] = [16, 20, 8, 20];
const DISTANT = `${CHAINS} chains of ${HOPS} tasks of 5 ms, the database ${ROUND_TRIP} ms away`;

/** Tasks a second, from the first trigger to the end of the last run. The servers take turns to trigger. */
async function chains(servers, dagId) {
  const from = Date.now();
  const finish = async (_, index) => {
    const { call } = servers[index % servers.length];
    const { runId } = await call(`/dags/${dagId}/runs`, {});
    // The run says when it ended, so asking seldom costs no accuracy.
    let found;
    do found = await sleep(2000).then(() => call(`/runs/${runId}`));
    while (!found.endedAt);
    assert.equal(found.result, HOPS);
    return Date.parse(found.endedAt);
  };
  const ends = await Promise.all(Array.from({ length: CHAINS }, finish));
  return (CHAINS * HOPS * 1000) / (Math.max(...ends) - from);
}

async function distant({ product, repeat }, serverCount, defer) {
  const project = product.project("distant");
  await project.build();
  const postgres = await startPostgres();
  defer(postgres.stop);
  const { url, stop } = await startDelay(postgres.url, ROUND_TRIP);
  defer(stop);
  const env = { TASKFLOW_DATABASE_URL: url, TASKFLOW_BROKER_URL: url };
  const servers = [];
  while (servers.length < serverCount) servers.push(await serve(project, defer, env));
  const workers = Array.from({ length: WORKERS }, () => product.project("worker").taskflow(["worker"], env));
  defer(() => Promise.all(workers.map((worker) => worker.stop())));
  await Promise.all(workers.map((worker) => worker.prints(/ serves /)));
  const measure = async () => ({ silent: await chains(servers, "silent"), logging: await chains(servers, "logging") });
  await measure();
  const { silent, logging } = await repeated(`${DISTANT}, ${serverCount} servers`, repeat, measure);
  return [`${serverCount} ${serverCount > 1 ? "servers" : "server"}, tasks/s`, figure(silent), figure(logging)];
}

export async function run(bench) {
  const contenders = [await taskflow(bench.product, { workers: 2 }), dbosQueued, bullmqOnPostgres];
  const rows = [chain(bench.size(1000)), fanout(bench.size(10_000)), runs(bench.size(1000))];
  const compared = await compare(bench, contenders, rows);
  if (!bench.wantsContender("Taskflow") || !bench.wantsRow(DISTANT)) return compared;
  const body = [];
  for (const servers of [1, 4]) body.push(await withCleanup((defer) => distant(bench, servers, defer)));
  return `${compared}\n\n${table([DISTANT, "Taskflow", "If each task logs a line"], body)}`;
}
