import { readFileSync } from "node:fs";
import { decode } from "@taskflow/sdk/codec";
import { expect, it } from "vitest";
import { extract, pipeline } from "./test-support.js";

type Step =
  | { task: string; ref: string }
  | { group: string; ref: string; prefix?: false; body: Step[] }
  | { from: string[]; to: string[] };

const cases: { name: string; body: Step[]; expected: { ids: Record<string, string>; edges: string[][] } }[] =
  JSON.parse(readFileSync(new URL("../../../../test/conformance/cases/groups.json", import.meta.url), "utf8"));

/** Each task gets its name in the case as its argument, by which it is found again. */
function wiring(steps: Step[]): string {
  const list = (refs: string[]) => `[${refs.map((ref) => `nodes.${ref}`).join(", ")}]`;
  return steps
    .map((step) => {
      if ("task" in step) return `nodes.${step.ref} = this.${step.task}("${step.ref}");`;
      if ("from" in step) return `chain(${list(step.from)}, ${list(step.to)});`;
      return `nodes.${step.ref} = group("${step.group}", () => { ${wiring(step.body)} }, { prefixIds: ${step.prefix ?? true} });`;
    })
    .join("\n");
}

function reachability(edges: string[][]) {
  const pairs = new Set(edges.map((edge) => edge.join(" ")));
  for (const pair of pairs) {
    const [start, end] = pair.split(" ");
    for (const [from, to] of edges) if (from === end) pairs.add(`${start} ${to}`);
  }
  return [...pairs].sort();
}

it.for(cases)("builds Airflow's recorded groups: $name", async ({ body, expected }) => {
  const flow = `const nodes: any = {}; ${wiring(body)}`;
  const names = new Set([...flow.matchAll(/this\.(\w+)/g)].map(([, name]) => name!));
  const members = [...names].filter((name) => !/^[abc]$/.test(name)).map((name) => `@task() ${name}(ref: string) {}`);
  const { shown, dags } = await extract(pipeline(flow, { members: members.join("\n") }));
  expect(shown).toEqual([]);
  const { tasks, groups } = dags[0]!.manifest;
  for (const { id, args } of tasks)
    expect(id).toBe(expected.ids[decode((args[0] as { value: string }).value) as string]);
  expect([...tasks, ...groups].map(({ id }) => id).sort()).toEqual(Object.values(expected.ids).sort());
  expect(reachability(tasks.flatMap(({ id, upstream }) => upstream.map((from) => [from, id])))).toEqual(
    reachability(expected.edges),
  );
});
