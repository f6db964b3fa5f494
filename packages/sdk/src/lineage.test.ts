import { expect, test } from "vitest";
import { around, lineageOf, triggerLoops } from "./lineage.js";
import type { DagManifest } from "./manifest.js";

function dag(id: string, on: string[], options: object, triggers?: string) {
  const task = { id: "task", options, ...(triggers && { kind: "triggerDag", dagId: triggers }) };
  return { id, ...(on.length > 0 && { schedule: { assets: on } }), tasks: [task] } as DagManifest;
}
const loops = (...dags: DagManifest[]) => [...triggerLoops(lineageOf(dags))].map((loop) => loop.join(" "));

test("finds each loop that passes an asset, also through triggerDag", () => {
  expect(
    loops(
      dag("own", ["x"], { outlets: ["x", "between"] }),
      dag("first", ["between", "y"], {}, "second"),
      dag("second", [], { outlets: ["y"] }),
    ),
  ).toEqual(["asset:x dag:own", "asset:y dag:first dag:second"]);
});

test("allows a DAG to read what it writes, and DAGs to trigger one another", () => {
  expect(loops(dag("a", ["x"], { inlets: ["y"], outlets: ["y"] }, "b"), dag("b", [], {}, "a"))).toEqual([]);
});

test("takes a chain of any length", () => {
  const chain = Array.from({ length: 4000 }, (_, at) => dag(`d${at}`, [`${at}`], { outlets: [`${at + 1}`] }));
  expect(loops(...chain)).toEqual([]);
  expect(loops(...chain, dag("back", ["4000"], { outlets: ["0"] }))).toHaveLength(1);
});

test("an asset's surroundings are what leads to it or from it", () => {
  const graph = lineageOf([
    dag("a", [], { outlets: ["x", "other"] }),
    dag("b", ["x"], { inlets: ["rates"], outlets: ["y"] }),
  ]);
  expect(around(graph, "x").nodes().sort()).toEqual(["asset:x", "asset:y", "dag:a", "dag:b"]);
});
