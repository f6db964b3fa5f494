// Taskflow through its public runtime. The DAGs are in projects/peers and projects/work.
import { openRuntime } from "taskflow-ts/runtime";
import { measure } from "./protocol.mjs";
import { range } from "./work.mjs";

const runtime = await openRuntime({ manifest: "build" });

async function run(dagId, params) {
  const { state, result, error } = await runtime.run(dagId, params);
  if (state !== "success") throw new Error(`${dagId} ended as ${state}: ${error?.message}`);
  return result;
}

await measure({
  chain: (n) => run(`chain_${n}`),
  steps: (n) => run(`steps_${n}`),
  logged: (n) => run(`logged_${n}`),
  waits: (n) => run("waits", { n }),
  sharedWaits: (n) => run("sharedWaits", { n }),
  pipeline: (n) => Promise.all(range(n).map((x) => run(`pipeline_${process.env.ISOLATION}`, { x }))),
  fanout: (n) => run("fanout", { n }),
  runs: (n) => Promise.all(range(n).map((x) => run("etl", { x }))),
});
await runtime.close();
