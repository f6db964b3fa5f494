import { decode, encode } from "@taskflow/sdk/codec";
import { task } from "@taskflow/sdk/decorators";
import { graphOf } from "@taskflow/sdk/graph/test-support";
import type { MapIndex } from "@taskflow/sdk/states";
import { chain, concat, empty, entries, match, use, zip } from "@taskflow/sdk/wiring";
import { describe, expect, test } from "vitest";
import { createRunGraph } from "./graph.js";
import { inputHandles } from "./inputs.js";
import { planDag } from "./plan.js";
import { perItem, resolveInputs } from "./test-support.js";
import type { Change, Settled } from "./types.js";

function line(change: Change): string {
  if (change.type === "ready")
    return `ready ${change.taskId}[${change.mapIndex.join()}]${change.count > 1 ? ` x${change.count}` : ""}`;
  if (change.type === "expanded") return `expanded ${change.id}[${change.scope.join()}] to ${change.length}`;
  if (change.type === "need") return `need ${change.handle}`;
  const what = change.type === "finished" ? "run" : `${change.taskId}[${change.mapIndex.join()}]`;
  return `${what} ${change.state}${change.error ? `: ${change.error.message}` : ""}`;
}

/** A run whose changes come back as lines of text. */
function run(wire: Parameters<typeof graphOf>[0], params: unknown = {}) {
  const plan = planDag(graphOf(wire));
  const graph = createRunGraph(plan, encode(params));
  const end = (taskId: string, rest: Partial<Settled> = {}) =>
    graph.settle({ taskId, mapIndex: [], state: "success", ...rest }).map(line);
  return {
    graph,
    end,
    start: (ended: Settled[] = [], cancelled = false) => (graph.restore(ended), graph.start(cancelled).map(line)),
    give: (taskId: string, value: unknown, mapIndex: MapIndex = []) => end(taskId, { value: encode(value), mapIndex }),
    args: async (taskId: string, mapIndex: MapIndex = []) =>
      resolveInputs(
        plan.task(taskId).manifest.args,
        graph.inputs(taskId, mapIndex),
        params,
        (handle) => `behind ${handle}`,
      ),
  };
}

const done = (taskId: string, mapIndex: MapIndex = [], value?: unknown): Settled => ({
  taskId,
  mapIndex,
  state: "success",
  value: encode(value),
});
const range = (length: number) => Array.from({ length }, (_, index) => index);

describe("rules", () => {
  test("a skip waits for the other upstreams, and a failure among them wins", () => {
    const { graph, start, end } = run((t) => t.c([t.a(), t.b()]));
    start();
    expect(end("a", { state: "skipped" })).toEqual([]);
    expect(
      graph.settle({ taskId: "b", mapIndex: [], state: "failed", error: { name: "Error", message: "boom" } }),
    ).toMatchObject([
      {
        taskId: "c",
        state: "upstream_failed",
        reason: { rule: "all_success", cause: { taskId: "b", state: "failed" } },
      },
      { type: "finished", state: "failed", error: { message: 'Task "b" failed: boom' } },
    ]);
  });

  test("one_failed starts at the first failure", () => {
    const { start, end } = run((t) => chain([t.a(), t.b()], t.c.override({ triggerRule: "one_failed" })()));
    start();
    expect(end("a", { state: "failed" })).toEqual(["ready c[]"]);
  });

  test("allowFailure spares the run, but not the tasks that follow", () => {
    const alone = run((t) => t.a.override({ allowFailure: true })());
    alone.start();
    expect(alone.end("a", { state: "failed" })).toEqual(["run success"]);
    const followed = run((t) => t.b(t.a.override({ allowFailure: true })()));
    followed.start();
    expect(followed.end("a", { state: "failed" })).toEqual([
      "b[] upstream_failed",
      expect.stringMatching(/^run failed: Task "b" could not run/),
    ]);
  });

  test("a failure passes down a chain of 30,000 tasks", () => {
    const { start, end } = run((t) => chain(t.a(), ...range(30_000).map((index) => empty(`e${index}`))));
    start();
    expect(end("a", { state: "failed" })).toHaveLength(30_001);
  });
});

describe("short-circuits and branches", () => {
  class Gates {
    @task.shortCircuit() check(_item: string) {}
    @task.branch() choose(_item: string) {
      return null;
    }
  }

  test("inside a mapped group, a short-circuit stops only its own item", () => {
    const { start, end } = run((t) => {
      const items = perItem(["x", "y"], (item) => t.a(use(Gates).check(item)));
      return t.b.override({ triggerRule: "none_failed" })(items);
    });
    start();
    expect(end("each.check", { mapIndex: [0], stops: true })).toEqual(["each.a[0] skipped"]);
    expect(end("each.check", { mapIndex: [1], stops: true })).toEqual(["each.a[1] skipped", "ready b[]"]);
  });

  test("a child of a mapped branch runs if any item chose it", () => {
    const { start, give } = run((t) => chain(use(Gates).choose.expand(["x", "y"]), [t.a(), t.b()]));
    start();
    expect(give("choose", ["a"], [0])).toEqual([]);
    expect(give("choose", [], [1])).toEqual(["ready a[]", "b[] skipped"]);
  });
});

describe("match", () => {
  const wire: Parameters<typeof run>[0] = (t) => t.c(match(t.size(), { small: () => t.a(), large: () => t.b() }));

  test("what follows runs with the chosen arm's value", async () => {
    const { start, give, args } = run(wire);
    start();
    expect(give("size", "large")).toEqual(["match[] success", "a[] skipped", "ready b[]"]);
    expect(give("b", 7)).toEqual(["ready c[]"]);
    expect(await args("c")).toEqual([7]);
  });

  test("a value with no arm fails it", () => {
    const { start, give } = run(wire);
    start();
    expect(give("size", "huge")[0]).toBe('match[] failed: match() got "huge", but its arms are "small", "large".');
  });

  test("a mapped group in an unchosen arm does not look at its list", () => {
    const { start, give } = run((t) => {
      const list = t.list();
      return match(t.size(), { small: () => "none", large: () => perItem(list, () => t.a()) });
    });
    start();
    expect(give("list", undefined)).toEqual([]);
    expect(give("size", "small")).toEqual(["match[] success", "each.a[] skipped", "run success"]);
  });
});

describe("setup and teardown", () => {
  const wire: Parameters<typeof run>[0] = (t) => {
    const resource = t.open();
    chain(resource, [t.a(), t.b()], t.c(), t.close(resource));
  };

  test("a teardown waits for work that a failure has overtaken", () => {
    const { start, end } = run(wire);
    start([done("open")]);
    expect(end("a", { state: "failed" })).toEqual(["c[] upstream_failed"]);
    expect(end("b")).toEqual(["ready close[]"]);
  });

  test("a cancel runs the teardown once the running work has stopped", () => {
    const { graph, start, end } = run(wire);
    start([done("open"), done("a")]);
    expect(graph.cancel().map(line)).toEqual(["c[] cancelled"]);
    expect(end("b", { state: "cancelled" })).toEqual(["ready close[]"]);
    expect(end("close")).toEqual(["run cancelled"]);
  });

  test("a cancel does not run the teardown of a setup that was cut off", () => {
    const { graph, start, end } = run(wire);
    start();
    graph.cancel();
    expect(end("open", { state: "cancelled" })).toEqual(["close[] cancelled", "run cancelled"]);
  });
});

describe("mapping", () => {
  test("an item's inputs hold only that item", async () => {
    const { graph, start, give, args } = run((t) =>
      t.a.expand({ pair: zip(t.list(), [1, 2]), n: concat([0], [-0]) } as never),
    );
    start();
    expect(give("list", [new Date(5), "other"])).toEqual(["expanded a[] to 4", "ready a[0] x4"]);
    expect(await args("a", [1])).toEqual([{ pair: [new Date(5), 1], n: -0 }]);
    expect(JSON.stringify(graph.inputs("a", [1]))).not.toContain("other");
  });

  test("a list may come from the params, a field or a Map", async () => {
    const { start, give, args } = run(
      (t, params) => [
        t.a.expand(params.user as never),
        t.b.expand(entries((t.d() as unknown as { sizes: object }).sizes)),
      ],
      { user: ["x"] },
    );
    expect(start()).toEqual(["expanded a[] to 1", "ready a[0]", "ready d[]"]);
    give("d", { sizes: new Map([[1n, "one"]]) });
    expect(await args("b", [0])).toEqual([[1n, "one"]]);
  });

  test.each([
    [5, "the number 5. Give it an array."],
    ["abc", 'the string "abc". Give it an array.'],
    [null, "null. Give it an array."],
    [new Set([1]), "a Set. Give it an array."],
    [{ a: 1 }, "an object. Use entries() for its pairs."],
  ])("mapping over %o fails the mapped task", (value, got) => {
    const { start, give } = run((t) => t.a.expand(t.list()));
    start();
    expect(give("list", value)[0]).toBe(`a[] failed: expand() over the result of "list" needs a list, but got ${got}`);
  });

  test("an empty map gives [], and its dependants run", async () => {
    const { start, give, args } = run((t) => t.b(t.a.expand(t.list())));
    start();
    expect(give("list", [])).toEqual(["expanded a[] to 0", "ready b[]"]);
    expect(await args("b")).toEqual([[]]);
  });

  test("an empty group still keeps the order of what is around it", () => {
    const { start, end } = run((t) =>
      chain(
        t.a(),
        perItem([], () => t.b()),
        t.c(),
      ),
    );
    expect(start()).toEqual(["expanded each[] to 0", "ready a[]"]);
    expect(end("a")).toEqual(["ready c[]"]);
  });

  test("a group runs depth-first, and maps nest inside it", async () => {
    const { start, give, args } = run((t) => t.c(perItem(["x", "y"], (item) => t.a.expand(t.list(item)))));
    expect(start()).toEqual(["expanded each[] to 2", "ready each.list[0] x2"]);
    expect(give("each.list", ["p", "q"], [1])).toEqual(["expanded each.a[1] to 2", "ready each.a[1,0] x2"]);
    give("each.a", "Q", [1, 1]);
    give("each.a", null, [1, 0]);
    expect(give("each.list", [], [0])).toEqual(["expanded each.a[0] to 0", "ready c[]"]);
    expect(await args("c")).toEqual([[[], [null, "Q"]]]);
  });

  test("a large value is asked for once, and only to be mapped over", async () => {
    const { graph, start, end, args } = run((t) => {
      const list = t.list();
      return [t.c.expand(t.a.expand(list)), t.b.expand(list), t.d(list)];
    });
    start();
    expect(end("list", { value: "@list" }).sort()).toEqual(["need @list", "ready d[]"]);
    expect(inputHandles(graph.inputs("d", []))).toEqual(["@list"]);
    expect(graph.provide("@list", encode(["x"]))).toHaveLength(4);
    expect(end("a", { mapIndex: [0], value: "@item" })).toEqual(["expanded c[] to 1", "ready c[0]"]);
    expect(await args("c", [0])).toEqual(["behind @item"]);
  });

  test("a large value that cannot be read fails the mapped task", () => {
    const { graph, start, end } = run((t) => t.a.expand(t.list()));
    start();
    end("list", { value: "@list" });
    expect(line(graph.provide("@list", { name: "Error", message: "gone" })[0]!)).toMatch(
      /^a\[\] failed: .*unreadable: gone/,
    );
  });

  test("exactly 1,000,000 items run, beside tasks that are not mapped", () => {
    const { graph, start, end } = run((t) => t.b(t.a.expand({ x: range(1000), y: range(1000) } as never).length));
    expect(start()).toEqual(["expanded a[] to 1000000", "ready a[0] x1000000"]);
    for (let index = 1; index < 1_000_000; index++) graph.settle({ taskId: "a", mapIndex: [index], state: "success" });
    expect(end("a", { mapIndex: [0] })).toEqual(["ready b[]"]);
  });

  test("the limit counts all of a run's maps, and refuses a product without building it", () => {
    const thousand = range(1000);
    const { start } = run((t) => [
      t.a.expand({ w: thousand, x: thousand, y: thousand, z: thousand } as never),
      t.b.expand([1]),
      t.c.expand({ x: thousand, y: thousand } as never),
    ]);
    expect(start().filter((each) => each.includes("failed"))).toEqual([
      expect.stringMatching(/^a\[\] failed: Mapping "a" over 1,000,000,000,000 items .* the limit is 1,000,000\./),
      expect.stringMatching(/^c\[\] failed: .* 1,000,001 mapped instances/),
    ]);
  });
});

describe("starting from stored instances", () => {
  const wire: Parameters<typeof run>[0] = (t) => t.b(t.a.expand(t.list()));

  test("only the items that have not ended are ready, and those beyond the list are ignored", async () => {
    const { start, give, args } = run(wire);
    const stale: Settled = { taskId: "a", mapIndex: [9], state: "failed" };
    expect(start([stale, done("a", [1], "one"), done("list", [], range(4)), done("gone")])).toEqual([
      "expanded a[] to 4",
      "ready a[0]",
      "ready a[2] x2",
    ]);
    for (const index of [0, 2, 3]) give("a", index, [index]);
    expect(await args("b")).toEqual([[0, "one", 2, 3]]);
    expect(give("b", 1)).toEqual(["run success"]);
  });

  test("a task that was marked before its upstreams ended lets its dependants start", () => {
    const { start, give } = run(wire);
    expect(start([done("a")])).toEqual(["ready list[]", "ready b[]"]);
    expect(give("list", ["x"])).toEqual([]);
  });

  test("items that succeeded stand when their source is marked failed", () => {
    const { start } = run(wire);
    expect(start([{ taskId: "list", mapIndex: [], state: "failed" }, done("a", [0])])).toEqual([
      "expanded a[] to 1",
      "ready b[]",
    ]);
  });

  test("a short index ends the items that remain, now and after a restart", () => {
    const stored = [done("list", [], range(3)), done("a", [1])];
    const live = run(wire);
    live.start(stored);
    live.graph.cancel();
    expect(live.end("a", { state: "cancelled" })).toEqual(["run cancelled"]);
    const rest: Settled = { taskId: "a", mapIndex: [], state: "cancelled" };
    expect(run(wire).start([...stored, rest], true)).toEqual(["expanded a[] to 3", "b[] cancelled", "run cancelled"]);
  });

  test("the result is read from stored values", async () => {
    const { graph, start } = run((t) => t.a());
    expect(start([done("a", [], 42)])).toEqual(["run success"]);
    expect(decode(graph.resultInputs()[0] as string)).toBe(42);
  });
});
