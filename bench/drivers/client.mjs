// node client.mjs COUNT CALLERS: times runs of three tasks through the typed client, from trigger to result.
import assert from "node:assert/strict";
import { createClient } from "taskflow-ts/client";

const client = createClient();
await client.run("daily");
let left = Number(process.argv[2]);
const start = performance.now();
await Promise.all(
  Array.from({ length: Number(process.argv[3]) }, async () => {
    while (left-- > 0) assert.equal(await client.run("daily"), 1);
  }),
);
console.log(JSON.stringify({ seconds: (performance.now() - start) / 1000 }));
