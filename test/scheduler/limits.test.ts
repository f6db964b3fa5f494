/** Rates, `pools`, keys and groups' limits between schedulers, across restarts and across renames. */
import { why } from "@taskflow/runtime/queries/why";
import { encode } from "@taskflow/sdk/codec";
import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { dagOf, node } from "./support/manifests.js";
import { mark } from "./support/repairs.js";
import { type Actor, Stage } from "./support/stage.js";

const SUCCESS = { type: "success" } as const;
const FAILURE = { type: "failed", error: { name: "Error", message: "It failed." } } as const;
const listOf = (items: unknown[]) => ({ kind: "value", value: encode(items) }) as const;
const trigger = async ({ scheduler }: Actor, dagId: string) => (await scheduler.trigger({ dagId })).runId;
const waitsFor = (stage: Stage, runId: string, type: string) =>
  stage.until(() => stage.db.get("SELECT 1 FROM waits WHERE run_id = ? AND reason LIKE ?", [runId, `%"${type}"%`]));

describeOnBothDatabases("limits", (newStore) => {
  const open = async (...[dags, config]: Parameters<typeof Stage.open>) =>
    Stage.open(dags, config, (await newStore()).TASKFLOW_DATABASE_URL);

  it("keep a rate across a crash, for the attempts that had started and those that may have", async () => {
    const rate = { limit: 2, per: 60_000 };
    const stage = await open([dagOf("d", [node("a", { options: { pool: "api" } })])], {
      pools: { api: { slots: 9, rate } },
    });
    const first = await stage.start();
    const ended = await trigger(first, "d");
    (await stage.attempt(ended, "a")).end(SUCCESS);
    await stage.ended(ended);
    await stage.attempt(await trigger(first, "d"), "a");
    await first.kill();
    const late = await trigger(await stage.start(), "d");
    await waitsFor(stage, late, "pool_rate");
    stage.clock.advanceTo(stage.clock.now() + 61_000);
    await stage.attempt(late, "a");
  });

  it("keep a group's place and its spent retries across a crash", async () => {
    const tasks = [
      node("a", { group: "g" }),
      node("b", { group: "g", upstream: ["a"], options: { retryDelay: 60_000 } }),
    ];
    const stage = await open([dagOf("d", tasks, { groups: [{ id: "g", maxActive: 1, retries: 1 }] })]);
    const first = await stage.start();
    const [early, late] = [await trigger(first, "d"), await trigger(first, "d")];
    const failOnce = async () => {
      (await stage.attempt(early, "a")).end(SUCCESS);
      (await stage.attempt(early, "b")).end(FAILURE);
    };
    await failOnce();
    await stage.until(async () => (await stage.instances(early))[1]!.reason?.includes("group_retry"));
    stage.clock.advanceTo(stage.clock.now() + 61_000);
    (await stage.attempt(early, "a")).end(SUCCESS);
    await stage.attempt(early, "b");
    expect(stage.running).toHaveLength(1);
    await first.kill();
    await stage.start();
    expect(await stage.ended(early)).toBe("failed");
    await stage.attempt(late, "a");
  });

  it("free a crashed run's place in an inner group when a command takes its place in the outer one", async () => {
    const tasks = [
      node("a", { group: "outer" }),
      node("b", { group: "inner", upstream: ["a"], options: { retries: 1, retryDelay: 0 } }),
    ];
    const groups = [
      { id: "outer", maxActive: 1 },
      { id: "inner", parent: "outer", maxActive: 1 },
    ];
    const stage = await open([dagOf("d", tasks, { groups })]);
    const first = await stage.start();
    const crashed = await trigger(first, "d");
    (await stage.attempt(crashed, "a")).end(SUCCESS);
    await stage.attempt(crashed, "b");
    await first.kill();
    const fresh = await trigger(await stage.start("run"), "d");
    const a = await stage.attempt(fresh, "a");
    // Once a server has the crashed run, no command may take a place from it.
    await stage.start();
    await waitsFor(stage, crashed, "group_max_active");
    a.end(SUCCESS);
    (await stage.attempt(fresh, "b")).end(SUCCESS);
    (await stage.attempt(crashed, "b")).end(SUCCESS);
    expect([await stage.ended(fresh), await stage.ended(crashed)]).toEqual(["success", "success"]);
  });

  it("update an item's outlets once, from its last try, before the other items end, across a crash and a cancel", async () => {
    const tasks = [
      node("write", { group: "g", options: { outlets: ["table"] } }),
      node("check", { group: "g", upstream: ["write"], options: { retryDelay: 0, retries: 1 } }),
    ];
    const stage = await open([
      dagOf("d", tasks, { groups: [{ id: "g", retries: 1, maxActive: 1, map: listOf([0, 1]) }] }),
    ]);
    const first = await stage.start();
    const runId = await trigger(first, "d");
    const write = async (metadata: string) =>
      (await stage.attempt(runId, "write")).end(SUCCESS, { attached: [{ asset: "table", metadata }] });
    const updates = async () =>
      (await stage.db.all<{ metadata: string }>("SELECT metadata FROM asset_events ORDER BY id")).map(
        (row) => row.metadata,
      );
    await write("corrupt");
    (await stage.attempt(runId, "check")).end(FAILURE);
    (await stage.attempt(runId, "check")).end(FAILURE);
    await write("good");
    await stage.attempt(runId, "check");
    await first.kill();
    expect(await updates()).toEqual([]);
    const { scheduler } = await stage.start();
    (await stage.attempt(runId, "check")).end(SUCCESS);
    await expect.poll(updates).toEqual(["good"]);
    await write("next");
    const cutOff = await stage.attempt(runId, "check");
    await scheduler.command(runId, { type: "cancel" });
    cutOff.end({ type: "aborted" });
    expect([await stage.ended(runId), await updates()]).toEqual(["cancelled", ["good"]]);
    await scheduler.command(runId, { type: "resume" });
    (await stage.attempt(runId, "check")).end(SUCCESS);
    expect([await stage.ended(runId), await updates()]).toEqual(["success", ["good", "next"]]);
  });
});

it.each([
  [false, ['The busy values of "tenant" include "***", "north".']],
  [true, []],
])("claims hold no key, and why names the busy ones masked, with an xcomBackend: %s", async (xcomBackend, named) => {
  const map = listOf(["north", "hunter2", "south", "north", "hunter2"].map((tenant) => ({ tenant })));
  const options = { maxActiveBy: { field: "tenant", limit: 1 } };
  const stage = await Stage.open([dagOf("d", [node("a", { map, args: [{ kind: "item", of: "a" }], options })])], {
    xcomBackend,
  });
  const runId = await trigger(await stage.start(), "d");
  await waitsFor(stage, runId, "max_active_by");
  const claims = await stage.db.all("SELECT * FROM claims WHERE resource LIKE 'key:%'");
  expect(claims).toHaveLength(3);
  expect(JSON.stringify([claims, xcomBackend && (await stage.db.all("SELECT * FROM waits"))])).not.toMatch(
    /north|hunter2/,
  );

  const { manifest, plans } = stage.builds.get(stage.manifest.hash)!;
  const builds = { current: async () => manifest, manifest: async () => manifest, plan: async () => plans.get("d") };
  const secrets = { hider: async () => (text: string) => text.replace("hunter2", "***") };
  const { steps } = await why({ db: stage.db, builds, secrets, project: { home: "" } } as never, runId, "a", [3]);
  expect(steps.map(({ text }) => text).filter((text) => /north|hunter2/.test(text))).toEqual(named);
});

it("tells listeners how often a run was opened again, and whether it then ran", async () => {
  const stage = await Stage.open([dagOf("d", [node("a")])], {
    listeners: ["onRunRunning", "onRunSuccess", "onRunFailed"],
  });
  const server = await stage.start();
  stage.onStart = ({ end }) => void setImmediate(end, SUCCESS);
  const runId = await trigger(server, "d");
  const a = { taskId: "a", mapIndex: [] };
  const clear = () => server.scheduler.command(runId, { type: "clear", ...a, downstream: false });
  await stage.ended(runId);
  await clear();
  await stage.ended(runId);
  await server.scheduler.command(runId, { type: "mark", ...a, state: "failed", by: "test" });
  await stage.ended(runId);
  expect(stage.events.map(({ state, reopenings, startedAt }) => [state, reopenings, startedAt !== undefined])).toEqual([
    ["running", undefined, true],
    ["success", undefined, true],
    ["running", 1, true],
    ["success", 1, true],
    ["failed", 2, false],
  ]);
});

it("saves room in all of a task's pools, so that another scheduler's streams cannot starve it", async () => {
  const stream = (pool: string) => node(pool, { map: listOf([1]), options: { pool } });
  const dags = [
    dagOf("x", [stream("x")]),
    dagOf("y", [stream("y")]),
    dagOf("both", [node("both", { options: { pools: { x: 1, y: 1 } } })]),
  ];
  const stage = await Stage.open(dags, { pools: { x: { slots: 1 }, y: { slots: 1 } } });
  const [streams, other] = [await stage.start(), await stage.start()];
  const [x, y] = [
    await stage.attempt(await trigger(streams, "x"), "x"),
    await stage.attempt(await trigger(streams, "y"), "y"),
  ];
  const both = await trigger(other, "both");
  await waitsFor(stage, both, "pool");
  y.end(SUCCESS);
  await waitsFor(stage, await trigger(streams, "y"), "pool");
  x.end(SUCCESS);
  await stage.attempt(both, "both");
  expect(stage.running).toHaveLength(1);
});

it.each([
  ["max_active", { maxActive: 1 }, {}],
  ["max_active_by", { maxActiveBy: { field: "tenant", limit: 1 } }, {}],
  ["group_max_active", {}, { maxActive: 1 }],
])("shares %s with a run from before a task and its DAG were renamed", async (reason, options, limit) => {
  const work = (id: string, formerly?: string[]) =>
    node(id, {
      group: "g",
      args: [{ kind: "value", value: encode({ tenant: "t" }) }],
      options: { ...options, formerly },
    });
  const groups = [{ id: "g", ...limit }];
  const stage = await Stage.open([dagOf("old", [work("a")], { groups })]);
  const old = await stage.attempt(await trigger(await stage.start(), "old"), "a");
  stage.deploy([dagOf("new", [work("b", ["a"])], { groups, formerly: ["old"] })]);
  const runId = await trigger(await stage.start(), "new");
  await waitsFor(stage, runId, reason);
  old.end(SUCCESS);
  await stage.attempt(runId, "b");
});

it("keeps a group's place until the aborted attempt of a run that is ending has gone", async () => {
  const tasks = [node("a"), node("b", { group: "g", upstream: ["a"] })];
  const stage = await Stage.open([dagOf("d", tasks, { groups: [{ id: "g", maxActive: 1 }] })]);
  const server = await stage.start();
  const early = await trigger(server, "d");
  (await stage.attempt(early, "a")).end(SUCCESS);
  const attempt = await stage.attempt(early, "b");
  await server.scheduler.command(early, mark("a", { state: "failed" }));
  await stage.until(() => attempt.aborted);
  const late = await trigger(server, "d");
  (await stage.attempt(late, "a")).end(SUCCESS);
  await waitsFor(stage, late, "group_max_active");
  expect(stage.running).toEqual([attempt]);
  attempt.end({ type: "aborted" });
  await stage.attempt(late, "b");
});

it("shares maxActiveRuns with a run from before the DAG was renamed", async () => {
  const stage = await Stage.open([dagOf("old", [node("a")], { maxActiveRuns: 1 }), dagOf("free", [node("a")])]);
  const old = await stage.attempt(await trigger(await stage.start(), "old"), "a");
  stage.deploy([dagOf("new", [node("a")], { maxActiveRuns: 1, formerly: ["old"] }), dagOf("free", [node("a")])]);
  const server = await stage.start();
  const runId = await trigger(server, "new");
  await stage.attempt(await trigger(server, "free"), "a");
  expect((await stage.run(runId)).state).toBe("queued");
  old.end(SUCCESS);
  await stage.attempt(runId, "a");
});

it("runs a reader again when a group's retry, after a clear, replaces what it read", async () => {
  const tasks = [
    node("a", { group: "g" }),
    node("b", { group: "g", upstream: ["a"], options: { retryDelay: 0 } }),
    node("reader", { upstream: ["a"], args: [{ kind: "result", task: "a" }] }),
  ];
  const stage = await Stage.open([dagOf("d", tasks, { groups: [{ id: "g", retries: 1 }] })]);
  const server = await stage.start();
  const started: string[] = [];
  stage.onStart = ({ taskId, attempt, end }) => {
    started.push(taskId);
    setImmediate(end, taskId === "b" && attempt % 2 === 1 ? FAILURE : SUCCESS);
  };
  const runId = await trigger(server, "d");
  await stage.ended(runId);
  await server.scheduler.command(runId, { type: "clear", taskId: "b", mapIndex: [], downstream: false });
  expect(await stage.ended(runId)).toBe("success");
  expect(started.join(" ")).toBe("a b a b reader b a b reader");
});
