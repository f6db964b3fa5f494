// node history.mjs '[[DAG, COUNT], ...]': fills the store with runs, up to 200 at once, and prints how many it made.
import { openRuntime } from "taskflow-ts/runtime";

const dagIds = JSON.parse(process.argv[2]).flatMap(([dagId, count]) => Array(count).fill(dagId));
const runs = dagIds.length;
const runtime = await openRuntime({ manifest: "build" });
await Promise.all(
  Array.from({ length: 200 }, async () => {
    while (dagIds.length > 0) await runtime.run(dagIds.pop(), {});
  }),
);
await runtime.close();
console.log(JSON.stringify({ runs }));
