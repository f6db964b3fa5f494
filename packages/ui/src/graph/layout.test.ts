import type { Graph } from "@taskflow/server/api/types";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { buildTree, lineage } from "../tasks/tree.js";
import { layOut, layOutInColumns, layOutWithDagre, type Box } from "./layout.js";
import { shapeOf } from "./shape.js";

function graphOf(
  tasks: { id: string; group?: string; upstream?: string[]; reads?: string[] }[],
  groups: Graph["groups"] = [],
): Graph {
  return {
    dagId: "dag",
    build: "build",
    groups,
    tasks: tasks.map(({ id, group = null, reads = [] }) => ({
      id,
      group,
      reads,
      kind: "task",
      role: null,
      mapped: false,
      depth: 0,
    })),
    edges: tasks.flatMap(({ id, upstream = [] }) => upstream.map((from): [string, string] => [from, id])),
  };
}

const shape = (graph: Graph, open: string[] = []) => shapeOf(graph, buildTree(graph), new Set(open));

const GROUPS = [
  { id: "g0", parent: null, mapped: false },
  { id: "g1", parent: "g0", mapped: false },
  { id: "g2", parent: "g1", mapped: false },
  { id: "g3", parent: null, mapped: false },
];
const groupIds = GROUPS.map(({ id }) => id);

const shapes = fc
  .tuple(
    fc.array(
      fc.record({ group: fc.constantFrom(undefined, ...groupIds), from: fc.array(fc.nat(), { maxLength: 2 }) }),
      { minLength: 1, maxLength: 14, size: "max" },
    ),
    fc.subarray(groupIds),
  )
  .map(([tasks, open]) => {
    const wired = tasks.map(({ group, from }, index) => ({
      id: `t${index}`,
      group,
      upstream: index ? [...new Set(from.map((n) => `t${n % index}`))] : [],
    }));
    return shape(graphOf(wired, GROUPS), open);
  });

const overlap = (a: Box, b: Box) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
const holds = (a: Box, b: Box) =>
  a.x < b.x && a.y < b.y && a.x + a.width > b.x + b.width && a.y + a.height > b.y + b.height;

describe.each([layOutWithDagre, layOutInColumns])("%o", (place) => {
  it("puts nodes inside their own groups and clear of all else", () => {
    const property = fc.property(shapes, (shape) => {
      const { boxes } = place(shape);
      const wrong = shape.nodes.flatMap((a, index) =>
        shape.nodes.slice(index + 1).flatMap((b) => {
          const [outer, inner] = [boxes.get(a.id)!, boxes.get(b.id)!];
          return (lineage(b).includes(a) ? holds(outer, inner) : !overlap(outer, inner)) ? [] : [`${a.id} and ${b.id}`];
        }),
      );
      expect(wrong).toEqual([]);
    });
    fc.assert(property, { seed: 1, numRuns: 150 });
  });

  it("takes ids that name members of every object", () => {
    const { boxes } = place(shape(graphOf([{ id: "constructor" }, { id: "__proto__", upstream: ["constructor"] }])));
    expect(boxes.get("constructor")!.x).toBeLessThan(boxes.get("__proto__")!.x);
  });
});

it("lays out a chain too long for recursion, from left to right", () => {
  const chain = Array.from({ length: 20_000 }, (_, index) => ({
    id: `t${index}`,
    upstream: index ? [`t${index - 1}`] : [],
  }));
  const { boxes } = layOut(shape(graphOf(chain)));
  expect(chain.slice(1).every(({ id, upstream }) => boxes.get(upstream[0]!)!.x < boxes.get(id)!.x)).toBe(true);
});

it("joins the edges of a folded group, and keeps data apart from order", () => {
  const tasks = [
    { id: "a" },
    { id: "x", group: "g3", upstream: ["a"], reads: ["a"] },
    { id: "y", group: "g3", upstream: ["a", "x"] },
    { id: "z", upstream: ["y"] },
  ];
  expect(shape(graphOf(tasks, GROUPS)).edges).toEqual([
    { from: "a", to: "g3", data: true },
    { from: "g3", to: "z", data: false },
  ]);
});
