import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import {
  chain,
  dag,
  empty,
  type Flow,
  type GraphNode,
  group,
  task,
  taskGroup,
  type XComArg,
} from "../entries/index.js";
import { buildDag } from "./build-dag.js";
import { edgesOf, graphOf, Steps } from "./test-support.js";

type Step =
  | { task: "t"; ref: string }
  | { group: string; ref: string; prefix?: false; body: Step[] }
  | { from: string[]; to: string[] };
interface Case {
  name: string;
  body: Step[];
  expected: { ids: Record<string, string>; edges: [string, string][] };
}

const cases: Case[] = JSON.parse(
  readFileSync(new URL("../../../../test/conformance/cases/groups.json", import.meta.url), "utf8"),
);

function reachability(edges: string[][]) {
  const pairs = new Set<string>();
  for (const [start] of edges) {
    const reached = new Set([start]);
    for (const id of reached) for (const [from, to] of edges) if (from === id) reached.add(to);
    for (const id of reached) pairs.add(`${start} ${id}`);
  }
  return [...pairs].sort();
}

describe("Airflow's recorded groups", () => {
  test.each(cases)("$name", ({ body, expected }) => {
    const refs: string[] = [];
    @dag()
    class Recorded {
      flow(this: Record<string, () => GraphNode>) {
        const nodes: Record<string, GraphNode> = {};
        const perform = (steps: Step[]) => {
          for (const step of steps) {
            if ("ref" in step) refs.push(step.ref);
            if ("task" in step) nodes[step.ref] = this[step.task]!();
            else if ("group" in step)
              nodes[step.ref] = group(step.group, () => perform(step.body), { prefixIds: step.prefix });
            else
              chain(
                step.from.map((ref) => nodes[ref]),
                step.to.map((ref) => nodes[ref]),
              );
          }
        };
        perform(body);
      }
    }
    for (const [, name] of JSON.stringify(body).matchAll(/"task":"(\w+)"/g)) {
      const descriptor = { value() {}, configurable: true };
      task()(Recorded.prototype, name!, descriptor);
      Object.defineProperty(Recorded.prototype, name!, descriptor);
    }
    const {
      dag: built,
      problems,
      calls,
    } = buildDag(Recorded, { position: () => ({ file: "dag.ts", line: 1, column: 1 }) });
    expect(problems).toEqual([]);
    expect([...calls.keys()]).toEqual(refs.map((ref) => expected.ids[ref]));
    const edges = built.tasks.flatMap(({ id, upstream }) => upstream.map((from) => [from, id]));
    expect(reachability(edges)).toEqual(reachability(expected.edges));
  });
});

test("an edge into a group reaches only its first tasks, whatever the order of statements", () => {
  const built = graphOf((self) => {
    let inner: GraphNode[] = [];
    chain(
      self.a(),
      group("g", () => void (inner = [self.b(), self.c()])),
      self.d(),
    );
    chain(...inner);
  });
  expect(edgesOf(built)).toEqual(["a>g.b", "g.b>g.c", "g.c>d"]);
});

test("edges pass through several empty groups", () => {
  const built = graphOf((self) => {
    const [one, two] = [group("one", () => {}), group("two", () => void group("inner", () => {}))];
    chain(two, self.b());
    chain(self.a(), one, two);
  });
  expect(edgesOf(built)).toEqual(["a>b"]);
});

test("a group's result is its body's value as data, and the whole group in chain", () => {
  const built = graphOf((self) => {
    const both = group("g", () => {
      const first = self.a();
      self.b(first);
      return { first };
    });
    self.c(both);
    chain(both, self.d());
    chain(both.first, empty("early"));
  });
  expect(edgesOf(built)).toEqual(["g.a>g.b", "g.a>c", "g.b>d", "g.a>early"]);
});

test("what follows a group follows its work, and a later teardown also follows its teardown", () => {
  const built = graphOf((self) => {
    const resource = group("g", () => {
      const opened = self.open();
      chain(self.a(opened), self.close(opened));
    });
    chain(resource, [self.b(), self.close()]);
  });
  expect(edgesOf(built)).toEqual(["g.open>g.a", "g.open>g.close", "g.a>g.close", "g.a>b", "g.close>close"]);
});

test("mapped groups nest, and their lists precede their first tasks", () => {
  @dag()
  class Nested extends Steps {
    @taskGroup()
    perFile(this: Flow<Nested>, { file, tag }: { file: XComArg<string>; tag: string }) {
      const lines = this.list.override({ id: tag })(file);
      return this.perLine.expand(lines);
    }
    @taskGroup()
    perLine(this: Flow<Nested>, line: XComArg<string>) {
      return this.b(this.a(line));
    }
    flow(this: Flow<Nested>) {
      this.d(this.perFile.partial({ tag: "read" }).expand({ file: this.list() }));
    }
  }
  const { dag: built, problems } = buildDag(Nested);
  expect(problems).toEqual([]);
  expect(edgesOf(built)).toEqual([
    "list>perFile.read",
    "perFile.read>perFile.perLine.a",
    "perFile.perLine.a>perFile.perLine.b",
    "perFile.perLine.b>d",
  ]);
  expect(built.groups).toEqual([
    { id: "perFile", map: { kind: "product", lists: [["file", { kind: "result", task: "list" }]] } },
    { id: "perFile.perLine", parent: "perFile", map: { kind: "result", task: "perFile.read" } },
  ]);
  const each = { kind: "collect", group: "perFile.perLine", each: { kind: "result", task: "perFile.perLine.b" } };
  expect(built.tasks.at(-1)?.args).toEqual([{ kind: "collect", group: "perFile", each }]);
});

test("a mapped group that returns only its item is still waited for", () => {
  @dag()
  class Echo extends Steps {
    @taskGroup()
    each(this: Flow<Echo>, item: XComArg<string>) {
      this.a();
      return item;
    }
    flow(this: Flow<Echo>) {
      this.b(this.each.expand(this.list()));
    }
  }
  expect(edgesOf(buildDag(Echo).dag)).toEqual(["list>each.a", "each.a>b"]);
});
