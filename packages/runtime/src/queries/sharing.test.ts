import type { DagManifest, TaskSettings } from "@taskflow/sdk/manifest";
import { expect, it, onTestFinished } from "vitest";
import { mapKey } from "../graph/map-key.js";
import { planDag } from "../graph/plan.js";
import type { Notes } from "../runners/types.js";
import { openDatabase } from "../store/open.js";
import { estimateSharing } from "./sharing.js";

const WAITS = { peakMemory: 60e6, cpuTime: 0.5 };

interface Case {
  total?: number;
  length?: number;
  options?: TaskSettings;
  notes?: Notes;
  /** The milliseconds between the times at which two items became ready. */
  readyEvery?: number;
  rate?: number;
}

/** The estimate for items that ran 32 at once. */
async function estimate({ total = 640, length = 500, options = {}, notes, readyEvery = 0, rate }: Case) {
  const db = await openDatabase(":memory:");
  onTestFinished(() => db.close());
  await db.run("UPDATE pools SET rate_limit = ?", [rate ?? null]);
  const startOf = (index: number) => Math.floor(index / 32) * length;
  await db.transaction(async (tx) => {
    const sql = `INSERT INTO instances (run_id, task_id, map_key, state, attempt, queued_at, started_at, ended_at, notes)
      VALUES ('r', 'call', ?, 'success', 1, ?, ?, ?, ?)`;
    for (let index = 0; index < total; index++) {
      const times = [index * readyEvery, startOf(index), startOf(index) + length];
      tx.send(sql, [mapKey([index]), ...times, JSON.stringify({ usage: WAITS, ...notes })]);
    }
  });
  const task = { id: "call", kind: "task", code: { class: 0, method: "call" }, args: [], upstream: [], options };
  const dag = { id: "d", classes: [], groups: [], tasks: [{ ...task, map: { kind: "params" } }] };
  const [startedAt, lastStartedAt, endedAt] = [0, startOf(total - 1), startOf(total - 1) + length].map((time) =>
    new Date(time).toISOString(),
  );
  const summary = { id: "call", total, counts: { success: total }, startedAt, lastStartedAt, endedAt };
  const store = { db, builds: { manifest: async () => ({ config: {} }) } };
  return estimateSharing(store as never, { run_id: "r" } as never, planDag(dag as DagManifest), summary as never);
}

it("estimates from the room that the pool and maxActive give", async () => {
  expect((await estimate({}))?.text).toMatch(/128 would wait at once, and take about 2.7s in place of 10s/);
  expect((await estimate({ options: { maxActive: 80 } }))?.estimate).toBe(4200);
});

it.each<[string, Case]>([
  ["all items ran at once", { total: 32, length: 60_000 }],
  ["it saves under two seconds", { length: 100 }],
  ["the items compute", { notes: { usage: { ...WAITS, cpuTime: 200 } } }],
  ["the items block their process", { notes: { usage: { ...WAITS, blockedTime: 490 } } }],
  ["the items need much memory", { notes: { usage: { ...WAITS, peakMemory: 1e9 } } }],
  ["a remote worker ran them", { notes: { worker: "w" } }],
  ["they became ready one by one", { readyEvery: 14 }],
  ["maxActive allows few more", { options: { maxActive: 40 } }],
  ["the pool has a rate", { rate: 64 }],
  ["the task has a limit of memory", { options: { memory: 1e9 } }],
])("says nothing if %s", async (_why, given) => expect(await estimate(given)).toBeUndefined());
