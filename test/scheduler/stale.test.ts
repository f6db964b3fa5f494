/** What becomes of the instances that read a result which is replaced. */
import { describeStale } from "@taskflow/cli/states";
import { mapKey } from "@taskflow/runtime/graph/map-key";
import type { Command } from "@taskflow/runtime/machine/types";
import { findRun, toRun } from "@taskflow/runtime/queries/runs";
import type { Outcome } from "@taskflow/runtime/runners/types";
import { saveFormerDags } from "@taskflow/runtime/store/dag-history";
import type { SqlValue } from "@taskflow/runtime/store/database";
import { stateStore } from "@taskflow/runtime/store/instance-state";
import { markChosen } from "@taskflow/runtime/store/retention";
import { valueStore } from "@taskflow/runtime/store/values";
import { encode } from "@taskflow/sdk/codec";
import type { TaskManifest } from "@taskflow/sdk/manifest";
import { describe, expect, it, vi } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { dagOf, node } from "./support/manifests.js";
import { clear, mark, over, reads, start } from "./support/repairs.js";

describe("readers of a replaced result", () => {
  const tasks = [
    node("load"),
    node("report", { ...reads("load"), options: { triggerRule: "all_done" } }),
    node("send", reads("report")),
  ];

  it("run again after a resume, and are stale after a clear until they are cleared", async () => {
    const run = await start(tasks, ["load"]);
    await run.ended();
    run.failing.length = run.started.length = 0;
    await run.send({ type: "resume" });
    expect([await run.ended(), run.started, await run.stale()]).toEqual(["success", ["load", "report", "send"], []]);

    expect(await run.send(clear("load"))).toMatchObject({ total: 1, stale: { total: 2 } });
    expect([await run.ended(), await run.stale()]).toEqual(["success", ["report", "send"]]);
    await run.send(clear("report", { downstream: true }));
    expect([await run.ended(), await run.stale()]).toEqual(["success", []]);

    await run.send(clear("load"));
    await run.ended();
    run.started.length = 0;
    await run.send({ type: "resume" });
    expect([await run.ended(), run.started, await run.stale()]).toEqual(["success", ["report", "send"], []]);
  });

  it("are stale if they first run on a result that is stale already", async () => {
    const run = await start(tasks, ["send"]);
    await run.ended();
    await run.send(clear("load"));
    expect([await run.ended(), await run.stale()]).toEqual(["failed", ["report"]]);
    run.failing.length = 0;
    await run.send({ type: "resume" });
    expect([await run.ended(), await run.stale()]).toEqual(["success", ["report", "send"]]);
  });

  it("are stale if they were running", async () => {
    const run = await start(tasks);
    await run.ended();
    run.hanging.push("send");
    await run.send(clear("send"));
    const attempt = await run.stage.attempt(run.runId, "send");
    await run.send(clear("report"));
    attempt.end({ type: "success" });
    expect([await run.ended(), await run.stale()]).toEqual(["success", ["send"]]);
  });
});

describeOnBothDatabases("readers by xcom.pull", (newStore) => {
  const after = { upstream: ["load"], options: { triggerRule: "all_done" } };
  const tasks = [
    node("load", over(0, 1, 2)),
    node("each", { ...over(0, 1, 2), ...after }),
    node("last", after),
    node("send", reads("last")),
  ];

  it("are stale or run again, item by item, also if they were running", async () => {
    const run = await start(tasks, [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    const load = (index: number) => [{ taskId: "load", mapIndex: [index] }];
    Object.assign(run.pulls, { "each/0": load(0), "each/1": load(1), last: load(2) });
    const after = async (command: Command) => {
      run.started.length = 0;
      await run.send(command);
      await run.ended();
      return [run.started.join(" "), (await run.stale()).join(" ")];
    };
    run.failing.push("load/2");
    await after(clear("load", { downstream: true }));
    run.failing.length = 0;
    expect(await after({ type: "resume" })).toEqual(["load/2 last send", ""]);
    expect(await after(clear("load", { mapIndex: [1] }))).toEqual(["load/1", `each${mapKey([1])}`]);
    expect(await after({ type: "resume" })).toEqual(["each/1", ""]);

    run.hanging.push("last");
    await run.send(clear("last", { downstream: true }));
    const attempt = await run.stage.attempt(run.runId, "last");
    await run.send(clear("load", { mapIndex: [2] }));
    attempt.end({ type: "success" }, { pulled: load(2) });
    expect([await run.ended(), await run.stale()]).toEqual(["success", ["last", "send"]]);
  });

  it.each(["is planned", "waits for an aborted attempt"])("are stale if they end while the clear %s", async (when) => {
    const run = await start([...tasks, node("slow")], [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    run.hanging.push("last", "slow");
    await run.send(clear("slow"));
    const slow = await run.stage.attempt(run.runId, "slow");
    await run.send(clear("last", { downstream: true }));
    const last = await run.stage.attempt(run.runId, "last");
    run.hanging.length = 0;
    const endLast = () => last.end({ type: "success" }, { pulled: [{ taskId: "load", mapIndex: [2] }] });
    if (when === "is planned")
      run.stage.actors[0]!.afterRead = (sql) => (/FROM pulls/.test(sql) ? endLast() : undefined);
    const clearing = run.send(clear("load", { also: ["slow"] }));
    await run.stage.until(() => slow.aborted);
    endLast();
    slow.end({ type: "aborted" });
    await clearing;
    expect([await run.ended(), await run.stale()]).toEqual(["success", ["last", "send"]]);
  });
});

describeOnBothDatabases("an input that an earlier attempt or check has read", (newStore) => {
  const RESTS = {
    retry: { type: "failed", error: { name: "Error", message: "No." } },
    check: { type: "not_yet", every: 1000 },
  } as const;

  it.each([
    ["retry", "during"],
    ["check", "during"],
    ["retry", "after"],
    ["check", "after"],
  ] as const)("makes stale a %s that keeps a state, if it is replaced %s that", async (rest, when) => {
    const options = { retries: 1, retryDelay: 1000 };
    const readers = [
      node("given", { ...reads("source"), options }),
      node("pulls", { upstream: ["source"], options }),
      node("stateless", { upstream: ["source"], options }),
    ];
    const run = await start([node("source"), ...readers], [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    const { stage } = run;
    const succeed = stage.onStart;
    stage.onStart = (attempt) => {
      const pulled = attempt.taskId === "given" ? [] : [{ taskId: "source", mapIndex: [] }];
      if (attempt.taskId === "source") return succeed(attempt);
      if (attempt.taskId === "stateless") return attempt.end(RESTS[rest], { pulled });
      const id = { ...attempt, runId: run.runId };
      void valueStore(stage.db)
        .storePulls(id, pulled)
        .then(() => stateStore(stage.db).writeState(id, "value", "key", encode(1)))
        .then(() => attempt.end(RESTS[rest], { pulled }));
    };
    await run.send(clear("source", { downstream: true }));
    const isResting = ({ reason }: { reason: string | null }) => reason !== null;
    await stage.until(async () => Object.values(await run.rows()).filter(isResting).length === 3);
    stage.onStart = succeed;
    if (when === "during") await run.send(clear("source"));
    stage.clock.advanceTo(stage.clock.now() + 1000);
    await run.ended();
    if (when === "after") await run.send(clear("source"));
    expect([await run.ended(), await run.stale()]).toEqual(["success", ["given", "pulls"]]);
  });

  it("drops the state of an attempt that was lost with its notes, once it is replaced", async () => {
    const tasks = [node("source"), node("given", reads("source"))];
    const run = await start(tasks, [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    const { stage, runId } = run;
    await run.ended();
    run.hanging.push("given");
    await run.send(clear("source", { downstream: true }));
    const given = { ...(await stage.attempt(runId, "given")), runId };
    await stateStore(stage.db).writeState(given, "value", "key", encode(1));
    run.hanging.push("source");
    given.end({ type: "interrupted", message: "The host was lost." });
    await stage.until(async () => (await run.rows()).given!.state === "failed");
    await run.send(clear("source"));
    expect(await run.stale()).toEqual(["given"]);
    await run.send({ type: "resume" });
    expect(await stateStore(stage.db).readState(given)).toEqual([]);
  });
});

it("a setup that runs again makes stale what read its result, and only a resume of the succeeded run repeats that", async () => {
  const run = await start(
    [
      node("open", { role: "setup" }),
      node("a", reads("open")),
      node("b", reads("open")),
      node("c", { upstream: ["open"] }),
    ],
    ["a"],
  );
  await run.ended();
  run.failing.length = run.started.length = 0;
  await run.send({ type: "resume" });
  expect([await run.ended(), run.started.sort(), await run.stale()]).toEqual(["success", ["a", "open"], ["b"]]);
  run.started.length = 0;
  await run.send({ type: "resume" });
  expect([await run.ended(), run.started.sort(), await run.stale()]).toEqual(["success", ["a", "b", "open"], []]);
  await run.send(clear("a"));
  expect([await run.ended(), await run.stale()]).toEqual(["success", ["b"]]);
});

describeOnBothDatabases("readers in other runs", (newStore) => {
  it("are stale once the run that they read is repaired, and a resume runs them again", async () => {
    const tasks = [
      node("go", { kind: "triggerDag", dagId: "child", wait: true }),
      node("use", reads("go")),
      node("fire", { kind: "triggerDag", dagId: "child", upstream: ["use"] }),
    ];
    const run = await start(tasks, [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    const { stage, scheduler } = run;
    await run.ended();
    const waits = (id: string, task?: string) => node(id, { kind: "waitFor", dagId: "d", task });
    stage.deploy([
      ...stage.manifest.dags,
      dagOf("down", [waits("all"), waits("one", "use"), waits("other", "fire"), node("end", reads("one"))]),
    ]);
    const { runId: down } = await scheduler.trigger({
      dagId: "down",
      logicalDate: (await stage.run(run.runId)).logical_date,
    });
    await stage.ended(down);
    const [child, fired] = (await run.children()).map(({ run_id }) => run_id) as [string, string];
    const staleAfter = async (runId: string, command: Command) => {
      await scheduler.command(runId, command);
      await stage.ended(runId);
      await stage.until(() => scheduler.idle);
      const inDown = (await stage.instances(down)).filter(({ stale }) => stale).map(({ task_id }) => task_id);
      return [...(await run.stale()), ...inDown].join(" ");
    };
    expect(await staleAfter(fired, clear("pay"))).toBe("");
    expect(await staleAfter(child, clear("pay"))).toBe("go use all end one");
    // Resumed before the run that it waits for, it takes a stale result again.
    expect(await staleAfter(down, { type: "resume" })).toBe("go use all end one");
    const { runId: late } = await scheduler.trigger({
      dagId: "down",
      logicalDate: (await stage.run(run.runId)).logical_date,
    });
    await stage.ended(late);
    expect((await stage.instances(late)).find(({ task_id }) => task_id === "end")!.stale).toBe(1);
    run.started.length = 0;
    const hint = async () =>
      describeStale(
        toRun(await findRun(stage.db, down), (value) => value),
        [],
      )
        .split(": ")
        .at(-1);
    expect(await hint()).toBe(`taskflow resume ${run.runId} && taskflow resume ${down}`);
    expect(await staleAfter(run.runId, { type: "resume" })).toBe("all end one");
    expect(await hint()).toBe(`taskflow resume ${down}`);
    expect(await staleAfter(down, { type: "resume" })).toBe("");
    expect([run.started, (await run.children()).length]).toEqual([["use", "end"], 2]);
    expect(await staleAfter(child, mark("pay", { state: "failed" }))).toBe("go use all end one");
  });

  it("are stale once the date that they waited for has a newer run, also under a new id", async () => {
    const tasks = [
      node("go", { kind: "triggerDag", dagId: "child", wait: true }),
      node("wait", { kind: "waitFor", dagId: "child", task: "pay", upstream: ["go"] }),
      node("use", reads("wait")),
    ];
    const run = await start(tasks, [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    const { stage, scheduler } = run;
    await run.ended();
    const { logical_date: logicalDate } = await stage.run(run.runId);
    stage.clock.advanceTo(stage.clock.now() + 1000);
    const staleAfter = async (dagId: string, more: object = {}) => {
      await stage.ended((await scheduler.trigger({ dagId, logicalDate, ...more })).runId);
      await stage.until(() => scheduler.idle);
      return run.stale();
    };
    expect(await staleAfter("child", { logicalDate: logicalDate - 1 })).toEqual([]);
    expect(await staleAfter("child", { idempotencyKey: "again" })).toEqual(["use", "wait"]);
    await run.send({ type: "resume" });
    expect([await run.ended(), await run.stale()]).toEqual(["success", []]);
    expect((await run.rows()).wait!.value).toContain((await run.children()).at(-1)!.run_id);
    expect(await staleAfter("child", { idempotencyKey: "again" })).toEqual([]);

    stage.deploy([{ ...stage.manifest.dags[1]!, id: "payout", formerly: ["child"] }]);
    await saveFormerDags(stage.db, stage.manifest, true);
    expect(await staleAfter("payout")).toEqual(["use", "wait"]);
  });

  it("are stale once the run that they waited for is deleted, and a resume takes the date's other run", async () => {
    const run = await start([node("a")], [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    const { stage, scheduler } = run;
    await run.ended();
    const { logical_date: logicalDate } = await stage.run(run.runId);
    const waiter = dagOf("down", [node("wait", { kind: "waitFor", dagId: "d" }), node("use", reads("wait"))]);
    stage.deploy([...stage.manifest.dags, waiter]);
    stage.clock.advanceTo(stage.clock.now() + 1000);
    const runToEnd = async (dagId: string) => {
      const { runId } = await scheduler.trigger({ dagId, logicalDate });
      await stage.ended(runId);
      await stage.until(() => scheduler.idle);
      return runId;
    };
    const [trial, down] = [await runToEnd("d"), await runToEnd("down")];
    await markChosen(stage.db, trial);
    await scheduler.tellReaders();
    await stage.until(() => scheduler.idle);
    expect((await stage.instances(down)).map(({ stale }) => stale)).toEqual([1, 1]);
    await scheduler.command(down, { type: "resume" });
    await stage.ended(down);
    const rows = await stage.instances(down);
    expect(rows.map(({ stale }) => stale)).toEqual([null, null]);
    expect(rows.find(({ task_id }) => task_id === "wait")!.value).toContain(run.runId);
  });
});

it("waitFor is stale if what it waited for is", async () => {
  const tasks = [node("a"), node("b", reads("a"))];
  const run = await start(tasks);
  await run.ended();
  await run.send(clear("a"));
  await run.ended();
  const waiters = [undefined, "a", "b"].map((task) => node(task ?? "all", { kind: "waitFor", dagId: "d", task }));
  run.stage.deploy([dagOf("d", tasks), dagOf("down", waiters)]);
  const { runId } = await run.scheduler.trigger({
    dagId: "down",
    logicalDate: (await run.stage.run(run.runId)).logical_date,
  });
  await run.stage.ended(runId);
  const stale = (await run.stage.instances(runId)).filter((row) => row.stale);
  expect(stale.map((row) => row.task_id).sort()).toEqual(["all", "b"]);
});

it("waitFor goes on waiting if its date gets a newer run just as it takes the older one", async () => {
  const run = await start([node("a")]);
  const { stage, scheduler } = run;
  await run.ended();
  stage.deploy([...stage.manifest.dags, dagOf("down", [node("wait", { kind: "waitFor", dagId: "d" })])]);
  const { logical_date: logicalDate } = await stage.run(run.runId);
  let newer = "";
  const get = stage.db.get.bind(stage.db);
  stage.db.get = async <Row>(sql: string, params?: readonly SqlValue[]) => {
    const row = await get<Row>(sql, params);
    if (sql.includes("logical_date = ? ORDER BY run_id DESC")) {
      stage.db.get = get;
      newer = (await scheduler.trigger({ dagId: "d", logicalDate })).runId;
    }
    return row;
  };
  const { runId } = await scheduler.trigger({ dagId: "down", logicalDate });
  await stage.ended(runId);
  expect(await stage.instances(runId)).toMatchObject([{ stale: null, value: expect.stringContaining(`"${newer}"`) }]);
});

describe("what succeeded on a path that is no longer chosen", () => {
  const code = (method: string) => ({ class: 0, method });
  const join = { args: [...reads("a2").args, ...reads("b").args], upstream: ["a2", "b"] };
  const tasks = [
    node("choose", { kind: "branch", code: code("choose") }),
    node("gate", { kind: "shortCircuit", code: code("gate"), ignoreTriggerRules: true }),
    node("a", { upstream: ["choose"], ...over(0, 1) }),
    node("a2", { upstream: ["a"] }),
    node("b", { upstream: ["choose"] }),
    node("join", { ...join, options: { triggerRule: "none_failed_min_one_success" } }),
    node("tidy", { upstream: ["a"], options: { triggerRule: "all_done" } }),
    node("gated", { upstream: ["gate"] }),
  ];

  async function startOnA() {
    const run = await start(tasks);
    await run.ended();
    const succeed = run.stage.onStart;
    const repair = async (command: Command, choice: string, stops = false) => {
      run.started.length = 0;
      run.stage.onStart = (attempt) => {
        if (attempt.taskId === "choose") attempt.end({ type: "success", value: encode([choice]) });
        else if (attempt.taskId === "gate") attempt.end({ type: "success", stops });
        else succeed(attempt);
      };
      await run.send(command);
      expect(await run.ended()).toBe("success");
      return run.stale();
    };
    await repair(clear("choose", { downstream: true }), "a");
    return { run, repair };
  }

  it("is stale with what it led to, until a resume skips it", async () => {
    const { run, repair } = await startOnA();
    expect(await repair(clear("gate"), "a")).toEqual([]);
    expect(await repair(clear("gate"), "a", true)).toEqual(["gated"]);
    expect(await repair(clear("choose"), "b")).toEqual([`a${mapKey([0])}`, `a${mapKey([1])}`, "a2", "gated", "join"]);
    expect([await repair({ type: "resume" }, "b"), run.started]).toEqual([[], ["join"]]);
    const { a2, gated } = await run.rows();
    expect([a2!.state, gated!.state]).toEqual(["skipped", "skipped"]);
  });

  it("is found, with the late readers, in one read of the run's spans", async () => {
    const { run, repair } = await startOnA();
    await repair(clear("gate"), "a", true);
    run.hanging.push("tidy");
    await run.send(clear("tidy"));
    const attempt = await run.stage.attempt(run.runId, "tidy");
    const { db } = run.stage;
    const get = vi.spyOn(db, "get");
    attempt.end({ type: "success" });
    await run.ended();
    expect(get.mock.calls.filter(([sql]) => sql.includes("string_agg(line"))).toHaveLength(1);
  });

  it("stands if a person marked it, and so does what follows", async () => {
    const { repair } = await startOnA();
    await repair(clear("choose", { downstream: true }), "b");
    expect(await repair(mark("a"), "b")).toEqual(["join"]);
    expect(await repair({ type: "resume" }, "b")).toEqual([]);
  });
});

describe("pushed values", () => {
  const FAILURE = { type: "failed", error: { name: "Error", message: "No." } } as const;
  const tasks = (retries: number, more: TaskManifest[]) => [
    node("source"),
    node("pusher", { ...reads("source"), options: { allowFailure: true, retries, retryDelay: 1000 } }),
    node("puller", { upstream: ["pusher"], options: { triggerRule: "all_done" } }),
    ...more,
  ];

  /** Runs `pusher` again. Its first attempt or check pushes and ends so, and any later one succeeds. */
  async function pushing(outcome: Outcome, retries = 0, meanwhile?: Command, more: TaskManifest[] = []) {
    const run = await start(tasks(retries, more));
    await run.ended();
    run.pulls.puller = [{ taskId: "pusher", mapIndex: [] }];
    run.hanging.push("pusher");
    await run.send(clear("pusher", { downstream: true }));
    const attempt = await run.stage.attempt(run.runId, "pusher");
    run.hanging.length = 0;
    const id = { runId: run.runId, taskId: "pusher", mapIndex: [], attempt: attempt.attempt };
    await valueStore(run.stage.db).pushXCom(id, "key", encode(1));
    if (meanwhile) await run.send(meanwhile);
    attempt.end(outcome);
    await run.stage.until(async () => (await run.rows()).pusher!.state !== "running");
    return run;
  }

  it("make a sensor stale, if its input is replaced between two checks", async () => {
    const run = await pushing({ type: "not_yet", every: 1000 });
    await run.send(clear("source"));
    run.stage.clock.advanceTo(run.stage.clock.now() + 1000);
    expect([await run.ended(), await run.stale()]).toEqual(["success", ["puller", "pusher"]]);
  });

  it.each([
    ["a sensor that was cancelled", { type: "not_yet", every: 1000 }, true],
    ["a retry that was cancelled", FAILURE, true],
    ["a retry that is not yet due", FAILURE, false],
  ] as const)("of %s are dropped by a mark, if its input was replaced", async (_, outcome, cancels) => {
    const run = await pushing(outcome, 1);
    if (cancels) await run.send({ type: "cancel" }).then(run.ended);
    await run.send(clear("source"));
    await run.send(mark("pusher"));
    await run.ended();
    expect(await run.stage.db.all("SELECT * FROM xcoms")).toEqual([]);
  });

  it("leave nothing stale once a retry has dropped them", async () => {
    const run = await pushing(FAILURE, 1, clear("source"));
    expect(await run.stale()).toEqual(["pusher"]);
    run.stage.clock.advanceTo(run.stage.clock.now() + 1000);
    expect([await run.ended(), await run.stale()]).toEqual(["success", []]);
  });

  it("outlast a mark, unless they are stale", async () => {
    const run = await pushing(FAILURE);
    await run.ended();
    await run.send(mark("pusher"));
    await run.ended();
    expect(await run.stage.db.all("SELECT key FROM xcoms")).toEqual([{ key: "key" }]);
  });

  it.each(["success", "skipped"])(
    "that outlast a mark as %s turn stale with their pullers, until a resume drops them",
    async (state) => {
      const reader = node("reader", { ...reads("pusher"), options: { triggerRule: "all_done" } });
      const run = await pushing(FAILURE, 0, undefined, [reader]);
      const after = async (command: Command) => {
        await run.ended();
        run.started.length = 0;
        await run.send(command);
        await run.ended();
        return [run.started.join(" "), await run.stale(), (await run.stage.db.all("SELECT * FROM xcoms")).length];
      };
      await after(mark("pusher", { state, ...(state === "success" && { result: 7 }) }));
      await after({ type: "resume" });
      const marked = (await run.rows()).pusher;
      expect(await after(clear("source"))).toEqual(["source", ["puller", "pusher"], 1]);
      expect(await after(clear("puller"))).toEqual(["puller", ["puller", "pusher"], 1]);
      expect(await run.send({ type: "resume", preview: true })).toMatchObject({ total: 2, marked: 1 });
      expect(await after({ type: "resume" })).toEqual(["puller", [], 0]);
      expect(await after(clear("source"))).toEqual(["source", [], 0]);
      expect((await run.rows()).pusher).toEqual(marked);
    },
  );

  it("that outlast a mark are kept, and stale, after a resume that repairs their input", async () => {
    const report = node("pusher", { ...reads("source"), options: { triggerRule: "all_done" } });
    const run = await start([node("source"), report], ["source"]);
    await run.ended();
    run.hanging.push("pusher");
    await run.send(clear("pusher"));
    const attempt = await run.stage.attempt(run.runId, "pusher");
    await valueStore(run.stage.db).pushXCom({ ...attempt, runId: run.runId }, "key", encode(1));
    attempt.end(FAILURE);
    await run.ended();
    await run.send(mark("pusher"));
    run.failing.length = run.started.length = 0;
    await run.send({ type: "resume" });
    expect([await run.ended(), run.started, await run.stale()]).toEqual(["success", ["source"], ["pusher"]]);
    expect(await run.stage.db.all("SELECT key FROM xcoms")).toEqual([{ key: "key" }]);
  });

  it("make a failure and its pullers stale, and are then dropped by a mark", async () => {
    const run = await pushing(FAILURE);
    await run.ended();
    await run.send(clear("source"));
    expect([await run.ended(), await run.stale()]).toEqual(["success", ["puller", "pusher"]]);
    await run.send(mark("pusher"));
    expect([await run.ended(), await run.stale()]).toEqual(["success", ["puller"]]);
    expect(await run.stage.db.all("SELECT * FROM xcoms")).toEqual([]);
  });
});
