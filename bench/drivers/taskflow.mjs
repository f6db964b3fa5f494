// Taskflow under its default settings, through its public runtime. The DAGs are in projects/peers.
import { openRuntime } from "taskflow-ts/runtime";
import { measure, range } from "./protocol.mjs";

const runtime = await openRuntime({ manifest: "build" });

async function run(dagId, params) {
  const { state, result, error } = await runtime.run(dagId, params);
  if (state !== "success") throw new Error(`${dagId} ended as ${state}: ${error?.message}`);
  return result;
}

await measure({
  chain: (n) => run(`chain_${n}`),
  fanout: (n) => run("fanout", { n }),
  runs: (n) => Promise.all(range(n).map((x) => run("etl", { x }))),
});
await runtime.close();
