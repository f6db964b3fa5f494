import type { DagManifest, Manifest, TaskManifest } from "@taskflow/sdk/manifest";
import { expect, test } from "vitest";
import { diffManifests } from "@taskflow/sdk/manifest-diff";
import { graphAsDot, graphAsMermaid, graphAsText, graphDocument } from "./graph.js";

const task = (id: string, more: object = {}) =>
  ({
    kind: "task",
    id,
    code: { class: 0, method: "run" },
    args: [],
    upstream: [],
    options: {},
    ...more,
  }) as TaskManifest;
const dag = (more: Partial<DagManifest>): DagManifest => ({ id: "etl", classes: [], tasks: [], groups: [], ...more });
const manifest = (dags: DagManifest[], more: Partial<Manifest> = {}): Manifest => ({
  version: 1,
  hash: "0",
  config: {},
  packages: {},
  files: [],
  dags,
  ...more,
});

const NESTED = dag({
  groups: [{ id: "g" }, { id: "g.h", parent: "g", map: { kind: "params" } }],
  tasks: [
    task("end"),
    task("g.h.a", { group: "g.h", upstream: ["end"] }),
    task("z", { upstream: ["end", "g.h.a"], options: { triggerRule: "all_done" } }),
  ],
});

test("a graph is written in each format", () => {
  expect(graphDocument(NESTED).edges).toEqual([
    ["end", "g.h.a"],
    ["end", "z"],
    ["g.h.a", "z"],
  ]);
  expect(graphAsText(NESTED)).toBe(`etl: 3 tasks
  end
  g:
    g.h (mapped):
      g.h.a  <- end
  z (all_done)  <- end, g.h.a`);
  expect(graphAsMermaid(NESTED)).toBe(`flowchart LR
  n0["end"]
  subgraph n3["g"]
    subgraph n4["g.h (mapped)"]
      n1["g.h.a"]
    end
  end
  n2["z (all_done)"]
  n0 --> n1
  n0 --> n2
  n1 --> n2`);
  expect(graphAsDot(NESTED)).toContain(`    subgraph "cluster_g.h" {
      label="g.h (mapped)";
      "g.h.a";
    }
  }
  "z" [label="z (all_done)"];
  "end" -> "g.h.a";`);
});

test("ids stay text in dot and mermaid", () => {
  const odd = dag({ tasks: [task('_a_"]<b>\\')] });
  expect(graphAsMermaid(odd)).toContain('n0["#95;a#95;#34;#93;#60;b#62;#92;"]');
  expect(graphAsDot(odd)).toContain(String.raw`"_a_\"]<b>\\";`);
});

test("a diff says in words what changed", () => {
  const params = (properties: object, required: string[] = []) => ({ type: "object", properties, required });
  const before = dag({
    schedule: { cron: "@daily" },
    owner: "kk",
    params: params({ user: { type: "string", default: "kk" }, old: { type: "number" } }),
    tasks: [task("a", { options: { timeout: 60_000, sla: 3_600_000 } }), task("b", { upstream: ["a"] })],
  });
  const after = dag({
    schedule: { every: 900_000 },
    params: params({ user: { type: "string", default: "mm" }, limit: { type: "integer" } }, ["limit"]),
    groups: [{ id: "g" }],
    tasks: [
      task("a", { options: { timeout: 300_000, sla: 3_600_001 }, map: { kind: "params" } }),
      task("g.c", { group: "g", upstream: ["a"] }),
    ],
  });
  const changes = diffManifests(
    manifest([before, dag({ id: "gone" })], { config: { pools: { gpu: { slots: 1 } } }, packages: { zod: "4.0.0" } }),
    manifest([after], { config: { pools: { gpu: { slots: 2 } } }, packages: { zod: "4.1.0" } }),
  );
  expect(changes.map(({ message }) => message)).toEqual([
    'The schedule changed from "@daily" to every 15m.',
    'Option owner is no longer set (it was "kk").',
    'Parameter user: default changed from "kk" to "mm".',
    "Parameter old was removed.",
    "Required parameter limit was added.",
    "Group g was added.",
    "Task a: timeout changed from 1m to 5m.",
    "Task a: sla changed from 3600000 to 3600001.",
    "Task a is now mapped.",
    "Task b was removed.",
    "Task g.c was added.",
    "Edge a -> b was removed.",
    "Edge a -> g.c was added.",
    "DAG gone was removed.",
    "Config: slots of pool gpu changed from 1 to 2.",
    'Package zod changed from "4.0.0" to "4.1.0".',
  ]);
});

test("a diff follows a rename in both directions, and shows what else changed", () => {
  const before = manifest([dag({ id: "sales", tasks: [task("a"), task("b", { upstream: ["a"] })] })]);
  const renamed = task("c", { upstream: ["a"], options: { formerly: ["b"], retries: 2 } });
  const after = manifest([dag({ id: "orders", formerly: ["sales"], tasks: [task("a"), renamed] })]);
  const said = (...builds: Parameters<typeof diffManifests>) =>
    diffManifests(...builds)
      .map(({ message }) => message)
      .filter((message) => !/formerly|method/.test(message));
  expect(said(before, after)).toEqual([
    "DAG sales is now named orders.",
    "Task b is now named c.",
    "Task c: retries is now 2.",
  ]);
  expect(said(after, before)).toEqual([
    "DAG orders is now named sales.",
    "Task c is now named b.",
    "Task b: retries is no longer set (it was 2).",
  ]);
});

test("a diff names a date param's type and range", () => {
  const built = (since: object) => manifest([dag({ params: { type: "object", properties: { since } } })]);
  const changes = diffManifests(built({ type: "string" }), built({ "x-date": { min: "2026-01-01" } }));
  expect(changes.map(({ message }) => message)).toEqual([
    'Parameter since: type changed from "string" to "Date".',
    'Parameter since: min is now "2026-01-01".',
  ]);
});

test("moving a declaration is no change", () => {
  const at = (line: number) => manifest([dag({ tasks: [task("a", { source: { file: "a.ts", line, column: 1 } })] })]);
  expect(diffManifests(at(1), at(9))).toEqual([]);
});
