import { graphOf } from "@taskflow/sdk/graph/test-support";
import type { TaskState } from "@taskflow/sdk/states";
import { approval, chain } from "@taskflow/sdk/wiring";
import { expect, test } from "vitest";
import { resetForClear, resetForMark, resetForResume, type Resets } from "./clearing.js";
import { planDag } from "./plan.js";
import { among, instancesOf, perItem } from "./test-support.js";

/** Instances from words such as `a/0` (a success) and `b:failed`. `skip` is a task's own skip. */
function stored(text: string) {
  const instances = text.split(" ").map((word) => {
    const [name = "", state = "success"] = word.split(":");
    const [taskId = "", ...mapIndex] = name.split("/");
    const id = { taskId, mapIndex: mapIndex.map(Number) };
    if (state === "marked") return { ...id, state: "success", reason: { type: "marked", by: "" } } as const;
    return state === "skip"
      ? ({ ...id, state: "skipped", reason: { type: "skipped_itself", message: "" } } as const)
      : { ...id, state: state as TaskState };
  });
  return among(instances);
}

const names = (resets: Resets, which?: "stale") =>
  instancesOf(resets, which)
    .map(({ taskId, mapIndex }) => [taskId, ...mapIndex].join("/"))
    .join(" ");
const plan = (wire: Parameters<typeof graphOf>[0]) => planDag(graphOf(wire));
const pick = (taskId: string, mapIndex: number[] = [], downstream = false) =>
  [[{ taskId, mapIndex, count: 1 }], downstream] as const;

test("a clear takes what never ran because of the task, and what ran only when asked", () => {
  const dag = plan((t) => t.d(t.c(t.b(t.a()))));
  const rows = stored("a b:failed c:upstream_failed d");
  expect(names(resetForClear(dag, rows, ...pick("b")))).toBe("b c");
  expect(names(resetForClear(dag, rows, ...pick("b", [], true)))).toBe("b c d");
});

test("one item is cleared without its siblings, through the group and beyond it", () => {
  const dag = plan((t) => t.c(perItem(t.list(), (item) => t.b(t.a(item)))));
  const rows = stored("list each.a/0 each.a/1 each.b/0 each.b/1 c");
  expect(names(resetForClear(dag, rows, ...pick("each.a", [1])))).toBe("each.a/1");
  expect(names(resetForClear(dag, rows, ...pick("each.a", [1], true)))).toBe("each.a/1 each.b/1 c");
});

test("a list that is recomputed takes its items with it", () => {
  const dag = plan((t) => t.c(perItem(t.list(), (item) => t.a.expand(t.list(item)))));
  const reset = resetForClear(dag, stored("list each.list/0 each.a/0/0 each.a/0/1 c"), ...pick("list"));
  expect(names(reset)).toBe("list each.list/0 each.a/0/0 each.a/0/1");
});

test("in a chain of maps, an item takes only the item that was made from it", () => {
  const dag = plan((t) => t.b.expand(t.a.expand(t.list())));
  const reset = resetForResume(dag, stored("list a/0 a/1:failed b/0 b/1"));
  expect(names(reset)).toBe("a/1 b/1");
});

test("the setup and teardown around a task run again, but not its siblings or what follows", () => {
  const dag = plan((t) => {
    const resource = t.open();
    chain(resource, [t.a(), t.b()], t.close(resource), t.c());
  });
  expect(names(resetForResume(dag, stored("open a:failed b close c")))).toBe("open a close");
  expect(names(resetForResume(dag, stored("open a b close:failed c:upstream_failed")))).toBe("close c");
  expect(names(resetForClear(dag, stored("open a b close c"), ...pick("c")))).toBe("c");
});

test("a resume keeps skips, except those that a failure caused", () => {
  const dag = plan((t) => [t.b(t.a()), chain(t.c(), t.d.override({ triggerRule: "all_skipped" })())]);
  expect(names(resetForResume(dag, stored("a:skip b:skipped c:failed d:skipped")))).toBe("c d");
});

test("a mark frees what the task had stopped, even past a map over nothing", () => {
  const dag = plan((t) => chain(t.a(), t.b.expand([]), t.c(), t.d()));
  expect(names(resetForMark(dag, stored("a:failed c:upstream_failed d"), pick("a")[0], "success"))).toBe("c");
});

test("a resume also takes what read a value that will differ, but not what only came after or was marked", () => {
  const dag = plan((t) => {
    const loaded = t.a();
    chain(loaded, t.d.override({ triggerRule: "all_done" })());
    return t.c(t.b.override({ triggerRule: "all_done" })(loaded));
  });
  expect(names(resetForResume(dag, stored("a:failed b c d")))).toBe("a b c");
  expect(names(resetForResume(dag, stored("a:failed b:running d")))).toBe("a b");
  expect(names(resetForResume(dag, stored("a:failed b:marked c d")))).toBe("a");
});

test("a clear or a mark leaves stale what read the result, item by item and to the end", () => {
  const dag = plan((t) => t.d(t.c(perItem(t.list(), (item) => t.b(t.a(item))))));
  const rows = stored("list each.a/0 each.a/1 each.b/0 each.b/1 c d");
  expect(names(resetForClear(dag, rows, ...pick("each.a", [1])), "stale")).toBe("each.b/1 c d");
  expect(names(resetForClear(dag, rows, ...pick("each.a", [1], true)), "stale")).toBe("");
  expect(names(resetForMark(dag, rows, pick("each.b", [0])[0], "failed"), "stale")).toBe("c d");
});

test("the reader of a map over nothing is stale once the list is computed again", () => {
  const dag = plan((t) => t.c(t.a.expand(t.list())));
  expect(names(resetForClear(dag, stored("list c"), ...pick("list")), "stale")).toBe("c");
});

test("an answered approval asks again only for the items whose work is still to run", () => {
  const dag = plan((t) => {
    const amount = t.a();
    return perItem(t.list(), () => chain(approval("ok", { prompt: amount as never }), t.b(amount)));
  });
  const rows = stored("a list each.ok/0 each.ok/1 each.ok/2 each.b/0 each.b/1 each.b/2:failed");
  expect(names(resetForClear(dag, rows, ...pick("a")))).toBe("a each.ok/2");
  const both = [...pick("a")[0], ...pick("each.b")[0]];
  expect(names(resetForClear(dag, rows, both, false))).toBe(
    "a each.ok/0 each.ok/1 each.ok/2 each.b/0 each.b/1 each.b/2",
  );
});
