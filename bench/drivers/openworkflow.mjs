// OpenWorkflow on embedded SQLite (node:sqlite, so Node 24; WAL, synchronous=FULL).
// A run may hold at most 1,000 steps, so the largest fan-out is 998.
import { setTimeout as sleep } from "node:timers/promises";
import { OpenWorkflow } from "openworkflow";
import { BackendSqlite } from "openworkflow/sqlite";
import { measure } from "./protocol.mjs";
import * as work from "./workflows.mjs";
import { range, sum } from "./work.mjs";

const backend = BackendSqlite.connect("state.db");
const ow = new OpenWorkflow({ backend });
const define = (name, fn) =>
  ow.defineWorkflow({ name }, ({ input, step }) => fn(input, (name, body) => step.run({ name }, body)));

const chain = define("chain", async (n, task) => {
  let x = 0;
  for (let i = 0; i < n; i++) x = await task(`increment-${i}`, () => x + 1);
  return x;
});
const fanout = define("fanout", async (n, task) => {
  const items = await task("list", () => range(n));
  const doubled = await Promise.all(items.map((x) => task(`double-${x}`, () => 2 * x)));
  return task("total", () => sum(doubled));
});
const etl = define("etl", async (x, task) => {
  const raw = await task("extract", () => x);
  const clean = await task("transform", () => 2 * raw);
  return task("load", () => clean + 1);
});
const [steps, waits, pipeline] = [work.steps, work.waits, work.pipeline].map((fn) => define(fn.name, fn));

// handle.result() polls once a second and an idle worker backs off to a second, neither of them
// adjustable. So the worker starts after the submission, and the runs are read from the backend.
const workers = [];
async function submit(workflow, inputs) {
  const handles = await Promise.all(inputs.map((x) => workflow.run(x)));
  const worker = ow.newWorker({ concurrency: Math.min(inputs.length, 1000) });
  await worker.start();
  const results = [];
  while (results.length < handles.length) {
    const run = await backend.getWorkflowRun({ workflowRunId: handles[results.length].workflowRun.id });
    if (run.error) throw new Error(JSON.stringify(run.error));
    if (run.status === "completed") results.push(run.output);
    else await sleep(1);
  }
  workers.push(worker.stop());
  return results;
}

await measure({
  chain: async (n) => (await submit(chain, [n]))[0],
  fanout: async (n) => (await submit(fanout, [n]))[0],
  steps: async (n) => (await submit(steps, [n]))[0],
  logged: async (n) => (await submit(steps, [n]))[0],
  waits: async (n) => (await submit(waits, [n]))[0],
  sharedWaits: async (n) => (await submit(waits, [n]))[0],
  pipeline: (n) => submit(pipeline, range(n)),
  runs: (n) => submit(etl, range(n)),
});
await Promise.all(workers);
await backend.stop();
