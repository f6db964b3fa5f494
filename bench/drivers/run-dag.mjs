// node run-dag.mjs SIZE: times one `runDag` of nested maps, with the import of the testing module.
import assert from "node:assert/strict";
import { Nested } from "../shapes.mjs";

const n = Number(process.argv[2]);
const start = performance.now();
const { runDag } = await import("taskflow-ts/testing");
assert.equal((await runDag(Nested, { params: { n } })).result, n);
console.log(JSON.stringify({ seconds: (performance.now() - start) / 1000 }));
