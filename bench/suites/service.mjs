// `taskflow serve`: how soon a tick starts, what idling costs, and how quickly lists come from a large store.
import { setTimeout as sleep } from "node:timers/promises";
import { serve, timed } from "../harness/commands.mjs";
import { withCleanup } from "../harness/processes.mjs";
import { count, duration, figure, median, repeated, table } from "../harness/table.mjs";
import { cpuSeconds, memoryOf, treeOf } from "../harness/usage.mjs";

const [SETTLE_SECONDS, IDLE_SECONDS] = [10, 20];

/** DAGs whose one task returns how many milliseconds after its tick it started. */
const scheduled = (dags, schedule) => `
import { context, dag, task, type Flow } from "taskflow-ts";
export const dags = Array.from({ length: ${dags} }, (_, i) => {
  @dag({ id: "dag_" + i, schedule: ${schedule} })
  class Scheduled {
    @task() late() { return Date.now() - context().logicalDate.getTime(); }
    flow(this: Flow<Scheduled>) { return this.late(); }
  }
  return Scheduled;
});`;

/** A time of its own for each DAG, on a day that is months away. */
const FAR_OFF = `(i % 60) + " " + (i % 23) + " 1 ${((new Date().getMonth() + 6) % 12) + 1} *"`;

async function built({ product }, source) {
  const project = product.project("service", { "dags/scheduled.ts": source });
  await project.build();
  return project;
}

/** For each of some ticks, how late every DAG's task started, in seconds. The server is left alone around a tick. */
async function lateness(bench, dags, everyMs, defer) {
  const { call } = await serve(await built(bench, scheduled(dags, `{ every: ${everyMs} }`)), defer);
  const ticks = [];
  while (ticks.length < bench.repeat) {
    await sleep(everyMs - (Date.now() % everyMs) + 0.8 * everyMs);
    const { items } = await call(`/runs?limit=${dags}`);
    const done = items.filter(({ state, logicalDate }) => state === "success" && logicalDate === items[0].logicalDate);
    if (done.length < dags) throw new Error(`Only ${done.length} of a tick's ${dags} runs ended before the next tick.`);
    ticks.push(done.map(({ result }) => result / 1000));
  }
  return ticks;
}

async function oneTick(bench, defer) {
  return [["From a tick to its first task", duration(median((await lateness(bench, 1, 3000, defer)).flat()))]];
}

async function manyTicks(bench, defer) {
  const dags = bench.size(1000);
  const ticks = await lateness(bench, dags, 10_000, defer);
  const over = (pick) => duration(median(ticks.map((late) => pick(...late))));
  return [
    [`${count(dags)} DAGs tick at once: to the first task`, over(Math.min)],
    [`${count(dags)} DAGs tick at once: to the last task`, over(Math.max)],
  ];
}

async function idle(bench, defer) {
  const dags = bench.size(1000);
  const { pid } = await serve(await built(bench, scheduled(dags, FAR_OFF)), defer);
  await sleep(SETTLE_SECONDS * 1000);
  const before = cpuSeconds(treeOf(pid));
  await sleep(IDLE_SECONDS * 1000);
  const share = (cpuSeconds(treeOf(pid)) - before) / IDLE_SECONDS;
  return [
    [`Idle with ${count(dags)} scheduled DAGs: share of a core`, `${figure(100 * share)}%`],
    [`Idle with ${count(dags)} scheduled DAGs: RSS of all processes`, `${figure(memoryOf(treeOf(pid)).rss)} MB`],
  ];
}

const LISTS = [
  "/runs",
  "/runs?state=failed",
  "/runs?kind=backfill",
  "/dags",
  "/dags?limit=1000",
  "/dags/dag_0",
  "/dags/dag_0/runs",
  "/dags/dag_0/runs?state=failed",
  "/dags/dag_0/grid",
  "/xcoms",
  "/xcoms?key=rare",
  "/xcoms?taskId=none",
  "/pools",
  "/approvals",
  "/status",
];

async function lists(bench, defer) {
  const runs = bench.size(100_000);
  const project = await built(bench, scheduled(bench.size(1000), FAR_OFF));
  await project.drive("many-runs", ["dag_0", "{}", runs]);
  const { call } = await serve(project, defer);
  const rows = [];
  for (const path of LISTS) {
    await call(path);
    const { seconds } = await repeated(path, bench.repeat, () => timed(() => call(path)));
    rows.push([`\`GET ${path}\` with ${count(runs)} runs`, duration(seconds)]);
  }
  return rows;
}

export async function run(bench) {
  const rows = [];
  for (const [name, part] of Object.entries({ tick: oneTick, "at once": manyTicks, idle, lists })) {
    if (bench.wantsRow(name)) rows.push(...(await withCleanup((defer) => part(bench, defer))));
  }
  return table(["Service", "Measured"], rows);
}
