// DBOS Transact on PostgreSQL.
//   by default  a task is a checkpointed step inside one process: DBOS's fastest form
//   if QUEUED   chain and fan-out tasks, and whole ETL runs, go through a queue that any worker could serve
import { DBOS } from "@dbos-inc/dbos-sdk";
import { measure, workload } from "./protocol.mjs";
import { range, sum } from "./work.mjs";
import * as work from "./workflows.mjs";

const queued = Boolean(process.env.QUEUED);
const pollingIntervalMs = workload === "fanout" || workload === "runs" ? 50 : 1; // DBOS's default is 1000
const queueName = "tasks";

const step = (name, fn) => DBOS.registerStep(async (x) => fn(x), { name });
const workflow = (name, fn) => DBOS.registerWorkflow(async (x) => fn(x), { name });

// Returns a function that applies fn to each of its inputs concurrently, as one durable task each.
function tasks(name, fn) {
  if (!queued) {
    const run = step(name, fn);
    return (inputs) => Promise.all(inputs.map((x) => run(x)));
  }
  const child = workflow(name, fn);
  return (inputs) => startAll(child, inputs);
}

async function startAll(target, inputs) {
  const start = DBOS.startWorkflow(target, queued ? { queueName } : {});
  const handles = await Promise.all(inputs.map((x) => start(x)));
  if (!queued) return Promise.all(handles.map((handle) => handle.getResult()));
  // A few waiters at a time: thousands of them polling at once would starve the queue.
  const results = [];
  for (let i = 0; i < handles.length; i += 50) {
    results.push(...(await Promise.all(handles.slice(i, i + 50).map((h) => h.getResult({ pollingIntervalMs })))));
  }
  return results;
}

const increment = tasks("increment", (x) => x + 1);
const double = tasks("double", (x) => 2 * x);
const list = step("list", range);
const total = step("total", sum);
const extract = step("extract", (x) => x);
const transform = step("transform", (x) => 2 * x);
const load = step("load", (x) => x + 1);

const chain = workflow("chain", async (n) => {
  let x = 0;
  for (let i = 0; i < n; i++) [x] = await increment([x]);
  return x;
});
const fanout = workflow("fanout", async (n) => total(await double(await list(n))));
const etl = workflow("etl", async (x) => load(await transform(await extract(x))));
const [steps, waits, pipeline] = [work.steps, work.waits, work.pipeline].map((fn) =>
  workflow(fn.name, (input) => fn(input, (name, body) => DBOS.runStep(async () => body(), { name }))),
);

DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: process.env.PG_URL,
  systemDatabasePoolSize: 10,
  enableOTLP: false,
  logLevel: "error",
});
await DBOS.launch();
if (queued) await DBOS.registerQueue(queueName, { minPollingIntervalMs: pollingIntervalMs });
await measure({
  chain: (n) => chain(n),
  fanout: (n) => fanout(n),
  runs: (n) => startAll(etl, range(n)),
  steps,
  logged: steps,
  waits,
  sharedWaits: waits,
  pipeline: (n) => startAll(pipeline, range(n)),
});
await DBOS.shutdown();
