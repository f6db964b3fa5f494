import { mapKey } from "@taskflow/runtime/graph/map-key";
import type { Committed } from "@taskflow/runtime/machine/types";
import { openDatabase } from "@taskflow/runtime/store/open";
import type { InstanceRow, RunRow } from "@taskflow/runtime/store/rows";
import { expect, it, onTestFinished } from "vitest";
import { Events } from "./events.js";

const run = (id: string) =>
  ({ run_id: id, dag_id: "dag", state: "running", ended_at: null, changed_at: Date.now() }) as RunRow;
const instance = (runId: string, index: number) =>
  ({ run_id: runId, task_id: "task", map_key: mapKey([index]), state: "success", attempt: 1 }) as InstanceRow;

/** What a listener that reads nothing during a commit gets afterwards. */
async function heardAfter(committed: Committed) {
  const db = await openDatabase(":memory:");
  onTestFinished(() => db.close());
  const listeners = new Set<(committed: Committed) => void>();
  const commits = {
    onCommit(listener: (committed: Committed) => void) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
  const events = new Events(db, commits, (error) => expect.fail(String(error)));
  const leaving = new AbortController();
  const stream = events.listen({}, leaving.signal);
  await stream.next();
  for (const listener of listeners) listener(committed);
  await events.flushed();
  leaving.abort();
  expect(listeners.size).toBe(0);
  const heard = [];
  for await (const event of stream) heard.push(event);
  return heard;
}

it("sends a bounded part of a burst, then the run, and drops nothing of another run", async () => {
  const burst = Array.from({ length: 100_000 }, (_, index) => instance("large", index));
  const heard = await heardAfter({
    runs: [run("large"), run("small")],
    writes: [],
    instances: [...burst, instance("small", 0)],
  });
  const typesOf = (runId: string) =>
    heard.filter((event) => "runId" in event && event.runId === runId).map(({ type }) => type);
  expect(typesOf("large")).toEqual(["run", ...Array(100).fill("task"), "run"]);
  expect(typesOf("small")).toEqual(["run", "task", "run"]);
});

it("tells a listener that has fallen far behind to read everything anew", async () => {
  const heard = await heardAfter({
    writes: [],
    runs: Array.from({ length: 5003 }, (_, index) => run(`run${index}`)),
    instances: [],
  });
  expect(heard).toMatchObject([{ type: "ready" }, { runId: "run5001" }, { runId: "run5002" }]);
});
