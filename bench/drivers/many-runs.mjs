// node many-runs.mjs DAG PARAMS COUNT: runs a DAG many times, up to 1,000 at once, and prints how the last run ended.
import { readFileSync } from "node:fs";
import { openRuntime } from "taskflow-ts/runtime";

const [dagId, params, count] = process.argv.slice(2);
const runtime = await openRuntime({ manifest: "build" });
const start = performance.now();
let [left, last] = [Number(count), undefined];
await Promise.all(
  Array.from({ length: 1000 }, async () => {
    while (left-- > 0) last = await runtime.run(dagId, JSON.parse(params));
  }),
);
const seconds = (performance.now() - start) / 1000;
await runtime.close();
const peakMegabytes = /^VmHWM:\s+(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"))[1] / 1024;
console.log(JSON.stringify({ ...last, seconds, peakMegabytes }));
