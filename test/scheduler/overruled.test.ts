/** What a choice rules out by other ways than a skipped upstream. `random-repairs.test.ts` looks for more. */
import { mapKey } from "@taskflow/runtime/graph/map-key";
import { encode } from "@taskflow/sdk/codec";
import type { GroupManifest, TaskManifest } from "@taskflow/sdk/manifest";
import { expect, it } from "vitest";
import { node } from "./support/manifests.js";
import { clear, reads, start } from "./support/repairs.js";

const after = (id: string, triggerRule: string, upstream: string[], rest: object = {}) =>
  node(id, { upstream, options: { triggerRule }, ...rest });
const branch = [
  node("choose", { kind: "branch", code: { class: 0, method: "choose" } }),
  node("a", { upstream: ["choose"] }),
  node("b", { upstream: ["choose"] }),
];
const match = (key: string, arms: Record<string, string[]>) =>
  node("match", { kind: "match", ...reads(key), arms: Object.entries(arms) });
const skips = node("skips", { upstream: ["match"] });
const setup = { role: "setup" };

/** The tasks, what is stale once "b" is chosen in place of "a", how a resume ends the last task, and any groups. */
it.for<[string, TaskManifest[], string[], string, GroupManifest[]?]>([
  ["a fallback for a skip", [...branch, after("last", "all_skipped", ["b"])], ["a", "last"], "skipped"],
  [
    "the arm of a skipped match",
    [...branch, match("a", { a: ["last"] }), after("last", "always", ["match"])],
    ["a", "last", "match"],
    "skipped",
  ],
  [
    "the scope of a skipped setup",
    [
      ...branch,
      after("open", "all_success", ["a"], setup),
      after("use", "all_done", ["open"]),
      after("last", "all_done", ["use"]),
    ],
    ["a", "last", "open"],
    "skipped",
  ],
  [
    "what follows a skip in the new arm",
    [node("choose"), match("choose", { a: [], b: ["skips"] }), skips, after("last", "all_success", ["skips"])],
    ["last"],
    "skipped",
  ],
  [
    "a skip in the old arm",
    [node("choose"), match("choose", { a: ["skips"], b: [] }), skips, after("last", "all_success", ["skips"])],
    ["skips"],
    "success",
  ],
  [
    "nothing after a failure that outweighs the skip",
    [
      ...branch,
      after("open", "all_success", ["a"], setup),
      after("use", "all_done", ["open"]),
      node("fails", { options: { allowFailure: true } }),
      node("blocked", { upstream: ["use", "fails"], options: { allowFailure: true } }),
      node("close", { upstream: ["open", "blocked"], role: "teardown" }),
      after("last", "one_failed", ["blocked"]),
    ],
    ["a", "close", "open"],
    "success",
  ],
  [
    "what follows a map over a skipped list",
    [
      ...branch,
      node("list", { upstream: ["a"] }),
      after("map", "all_done", ["list"], { map: { kind: "result", task: "list" } }),
      after("last", "all_success", ["map"]),
    ],
    ["a", "last", "list", `map${mapKey([0])}`],
    "skipped",
  ],
  [
    "the scope of a setup that skips in the new arm",
    [
      node("choose"),
      match("choose", { a: [], b: ["skips"] }),
      node("skips", { upstream: ["match"], ...setup }),
      after("use", "all_done", ["skips"]),
      after("last", "all_done", ["use"]),
    ],
    ["last"],
    "skipped",
  ],
  [
    "nothing after a map over a skipped list, in a group with no items",
    [
      ...branch,
      node("list", { upstream: ["a"] }),
      after("work", "all_done", ["list"], { group: "inner" }),
      after("last", "all_success", ["work"]),
    ],
    ["a", "list"],
    "success",
    [
      { id: "outer", map: { kind: "value", value: encode([]) } },
      { id: "inner", parent: "outer", map: { kind: "result", task: "list" } },
    ],
  ],
])("another choice overrules %s", async ([, tasks, stale, last, groups = []]) => {
  const run = await start(tasks, [], { groups });
  await run.ended();
  let choice = "a";
  run.stage.onStart = ({ taskId, end }) => {
    if (taskId === "skips") end({ type: "skipped", message: "" });
    else if (taskId === "fails") end({ type: "failed", error: { name: "Error", message: "No." } });
    else end({ type: "success", value: encode(taskId === "choose" ? choice : taskId === "list" ? [1] : "a") });
  };
  await run.send(clear("choose", { downstream: true, also: tasks.map(({ id }) => id) }));
  expect([await run.ended(), await run.stale()]).toEqual(["success", []]);
  choice = "b";
  await run.send(clear("choose", { also: tasks[1]!.kind === "match" ? ["match"] : [] }));
  expect([await run.ended(), await run.stale()]).toEqual(["success", stale]);
  await run.send({ type: "resume" });
  expect([await run.ended(), await run.stale(), (await run.rows()).last!.state]).toEqual(["success", [], last]);
});
