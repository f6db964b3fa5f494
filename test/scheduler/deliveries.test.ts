/** Receivers that are down or limit their rate, on a virtual clock. */
import { setImmediate } from "node:timers/promises";
import { saveUpdate } from "@taskflow/runtime/store/asset-updates";
import type { OutboxRow } from "@taskflow/runtime/store/rows";
import { retryAfterOf } from "@taskflow/runtime/worker/retry-after";
import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { dagOf, node } from "./support/manifests.js";
import { type Actor, Stage } from "./support/stage.js";

const DOWN = { done: [], error: { name: "TimeoutError", message: "No answer." } };
const HOUR = 3_600_000;

async function open(tasks: number) {
  const nodes = Array.from({ length: tasks }, (_, index) => node(`t${index}`));
  const stage = await Stage.open([dagOf("d", nodes)], { listeners: ["onTaskSuccess", "onRunSuccess"] });
  stage.onStart = (attempt) => queueMicrotask(() => attempt.end({ type: "success" }));
  const rows = () => stage.db.all<OutboxRow>("SELECT * FROM outbox ORDER BY seq");
  /** Moves the clock from timer to timer, for this long. */
  const pass = async (actors: Actor | Actor[], milliseconds: number) => {
    for (const end = stage.clock.now() + milliseconds; ; stage.clock.advanceTo(stage.clock.next)) {
      do await setImmediate();
      while ([actors].flat().some(({ scheduler }) => !scheduler.idle));
      if (stage.clock.next === undefined || stage.clock.next > end) return;
    }
  };
  return { stage, rows, pass };
}

it("tries for a day across a restart, holds no other event back, gives up, and sends again on request", async () => {
  const { stage, rows, pass } = await open(1);
  stage.receive = ({ event }) => (event.taskId ? DOWN : { done: [0] });
  const first = await stage.start("run");
  const { runId } = await first.scheduler.trigger({ dagId: "d" });
  await pass(first, 20_000);
  await first.scheduler.stop({ drain: true });
  expect((await rows()).map(({ state }) => state)).toEqual(["pending", "delivered"]);

  const next = await stage.start("run");
  await pass(next, 23.8 * HOUR);
  expect((await rows())[0]!.state).toBe("pending");
  await pass(next, HOUR);
  expect((await rows())[0]).toMatchObject({ state: "failed", tries: expect.closeTo(300, -2) });

  stage.receive = () => ({ done: [0] });
  expect((await next.scheduler.command(runId, { type: "resend", eventId: `${runId}-2` })).total).toBe(0);
  expect((await next.scheduler.command(runId, { type: "resend" })).total).toBe(1);
  await stage.ended(runId);
  expect((await rows())[0]).toMatchObject({ state: "delivered", tries: 1, error: null });
});

it.each([1, 2])("paces a destination across the runs of %i servers, and heeds its Retry-After", async (servers) => {
  const { stage, rows, pass } = await open(5);
  const times: number[] = [];
  stage.receive = ({ turn }) => {
    if (!turn) return { done: [], destinations: [{ key: "slack", every: 1000 }] };
    return times.push(stage.clock.now()) === 3 ? { ...DOWN, retryAfter: 30_000 } : { done: [0] };
  };
  const server = await stage.start();
  const other = servers === 1 ? server : await stage.start();
  await Promise.all([server, other].map(({ scheduler }) => scheduler.trigger({ dagId: "d" })));
  await pass([server, other], 60_000);
  expect((await rows()).map(({ state }) => state)).toEqual(Array(12).fill("delivered"));
  const gaps = times.slice(1).map((time, index) => time - times[index]!);
  expect(gaps).toHaveLength(12);
  expect(Math.min(...gaps)).toBeGreaterThan(900);
  expect(gaps[2]).toBeGreaterThanOrEqual(30_000);
});

it.each([
  [{ status: 503, headers: { "retry-after": "30" } }, 30_000],
  [{ status: 429, headers: { "retry-after": "Thu, 01 Jan 1970 00:01:00 GMT" } }, 60_000],
  [{ status: 429, headers: { "retry-after": "soon" } }, 1000],
  [{ status: 500, headers: {} }, undefined],
  [null, undefined],
])("reads the wait that %j asks for", (thrown, wait) => expect(retryAfterOf(thrown, 0)).toBe(wait));

it("marks a delivery with the next result, or at the slow tick, and not in a commit of its own", async () => {
  const { stage, rows } = await open(3);
  stage.onStart = () => {};
  const server = await stage.start();
  const { runId } = await server.scheduler.trigger({ dagId: "d" });
  const commits: string[] = [];
  server.scheduler.onCommit(({ runs, instances, writes }) => {
    if (writes.some(({ table }) => table === "outbox")) commits.push(runs.length + instances.length ? "shared" : "own");
  });
  for (const [index, taskId] of ["t0", "t1"].entries()) {
    (await stage.attempt(runId, taskId)).end({ type: "success" });
    await stage.until(() => stage.events.length > index);
  }
  await stage.until(async () => (await rows()).every(({ state }) => state === "delivered"));
  expect(new Set(commits)).toEqual(new Set(["shared"]));
});

describeOnBothDatabases("an update from outside", (newStore) => {
  it("is delivered by one server, and by another if that one dies first", async () => {
    const stage = await Stage.open([], { listeners: ["onAssetUpdated"] }, (await newStore()).TASKFLOW_DATABASE_URL);
    const update = (uri: string) =>
      saveUpdate(stage.db, uri, { uri, logical_date: 2, interval_start: 1, metadata: null, created_at: 3 }, true);
    const heard = (count: number) => stage.until(() => stage.events.length >= count);
    stage.receive = ({ event }) => (event.asset === "a" ? DOWN : { done: [0] });
    const first = await stage.start();
    const { id } = await update("a");
    await heard(1);
    await stage.start();
    await update("b");
    await heard(2);
    await stage.until(async () => !(await stage.db.get("SELECT 1 FROM outbox WHERE tries = 0")));

    stage.receive = () => ({ done: [0] });
    await first.kill();
    await heard(3);
    expect(stage.events.map(({ asset }) => asset)).toEqual(["a", "b", "a"]);
    expect(stage.events[2]).toMatchObject({
      eventId: `update-${id}`,
      runId: "",
      logicalDate: 2,
      intervalStart: 1,
      time: 3,
    });
  });
});
