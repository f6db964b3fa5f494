import { stripVTControlCharacters } from "node:util";
import { expect, test } from "vitest";
import type { DagManifest } from "@taskflow/sdk/manifest";
import { liveView } from "./live-view.js";
import type { TaskProgress } from "./progress.js";

function draw(tasks: (Pick<TaskProgress, "id" | "state"> & Partial<TaskProgress> & { group?: string })[], rows = 24) {
  let text = "";
  const stream = { rows, columns: 100, write: (chunk: string) => (text += chunk) } as unknown as NodeJS.WriteStream;
  const dag = { tasks, groups: [{ id: "load" }, { id: "load.check", parent: "load" }] } as unknown as DagManifest;
  const blank = { mapped: false, attempts: 0, startedAt: null };
  liveView(stream, dag).update(
    tasks.map((task) => ({ ...blank, counts: { [task.state]: 1 }, ...task }) as TaskProgress),
  );
  return stripVTControlCharacters(text).trimEnd().split("\n");
}

test("groups nest, mapped tasks are counted and waits are explained", () => {
  expect(
    draw([
      { id: "list", state: "success" },
      {
        id: "load.copy",
        group: "load",
        state: "running",
        mapped: true,
        total: 20,
        counts: { success: 5, running: 4, queued: 11 },
      },
      { id: "load.check.ask", group: "load.check", state: "waiting", waitsFor: "Ship\u001B[2J it?" },
      { id: "load.end", group: "load", state: "skipped" },
    ]),
  ).toEqual([
    "✔ list",
    "▸ load     1/3 tasks",
    "▸   copy   5/20 (4 running)",
    "…   check  0/1 tasks",
    "…     ask  Ship\\x1b[2J it?",
    "↓   end    skipped",
  ]);
});

test("a small screen keeps the tasks that need attention", () => {
  const tasks = Array.from(
    { length: 500 },
    (_, index) => ({ id: `t${index}`, state: index === 400 ? "failed" : "success" }) as const,
  );
  expect(draw(tasks, 7)).toEqual(["✔ t0", "✖ t400", "  and 498 more; in all 499 success, 1 failed"]);
});
