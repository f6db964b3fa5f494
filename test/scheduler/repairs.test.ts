import { mapKey } from "@taskflow/runtime/graph/map-key";
import type { InstanceId } from "@taskflow/runtime/graph/types";
import type { Command } from "@taskflow/runtime/machine/types";
import { saveFormerDags } from "@taskflow/runtime/store/dag-history";
import { markChosen } from "@taskflow/runtime/store/retention";
import type { RunRow } from "@taskflow/runtime/store/rows";
import { decode, encode } from "@taskflow/sdk/codec";
import type { DagManifest, TaskManifest } from "@taskflow/sdk/manifest";
import { describe, expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { dagOf, node } from "./support/manifests.js";
import { Stage } from "./support/stage.js";

const reads = (task: string) => ({ args: [{ kind: "result", task }], upstream: [task] });
const over = (...items: unknown[]) => ({ map: { kind: "value", value: encode(items) } });
const clear = (taskId: string, rest: object = {}): Command => ({
  type: "clear",
  taskId,
  mapIndex: [],
  downstream: false,
  ...rest,
});
const mark = (taskId: string, rest: object = {}): Command => ({
  type: "mark",
  taskId,
  mapIndex: [],
  state: "success",
  by: "Ada",
  ...rest,
});

/** Runs the DAG `d`. An attempt fails while its name is in `failing`, hangs while it is in `hanging`, and otherwise gives its number. */
async function start(tasks: TaskManifest[], failing: string[] = [], rest: Partial<DagManifest> = {}, url?: string) {
  const child = dagOf("child", [node("pay"), node("mail", { upstream: ["pay"] })]);
  const stage = await Stage.open([dagOf("d", tasks, rest), child], {}, url);
  const [started, hanging]: [string[], string[]] = [[], []];
  const pulls: Record<string, InstanceId[]> = {};
  stage.onStart = ({ taskId, mapIndex, attempt, end }) => {
    const name = [taskId, ...mapIndex].join("/");
    started.push(name);
    if (failing.includes(name)) end({ type: "failed", error: { name: "Error", message: "No." } });
    else if (!hanging.includes(name)) end({ type: "success", value: encode(attempt) }, { pulled: pulls[name] ?? [] });
  };
  const { scheduler } = await stage.start();
  const { runId } = await scheduler.trigger({ dagId: "d" });
  const rows = async () =>
    Object.fromEntries((await stage.instances(runId)).map((row) => [row.task_id + row.map_key, row]));
  return {
    stage,
    scheduler,
    runId,
    started,
    failing,
    hanging,
    pulls,
    rows,
    send: (command: Command) => scheduler.command(runId, command),
    ended: () => stage.ended(runId),
    deploy: (next: TaskManifest[], more: Partial<DagManifest> = {}) => stage.deploy([dagOf("d", next, more), child]),
    stale: async () => Object.entries(await rows()).flatMap(([name, { stale }]) => (stale ? [name] : [])),
    children: () => stage.db.all<RunRow>("SELECT * FROM runs WHERE dag_id = 'child' ORDER BY run_id"),
  };
}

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
    expect(await staleAfter(run.runId, { type: "resume" })).toBe("all end one");
    expect(await staleAfter(down, { type: "resume" })).toBe("");
    expect([run.started, (await run.children()).length]).toEqual([["use", "end"], 2]);
    expect(await staleAfter(child, mark("pay", { state: "failed" }))).toBe("go use all end one");
  });
});

describe("another build", () => {
  const tasks = [node("a", over("x", "y")), node("b", reads("a"))];
  const typed = (hash: string): Partial<DagManifest> => ({ types: { results: [["a", hash]], optional: [] } });

  it("is what a clear runs, unless it keeps the original, and each attempt records its own", async () => {
    const run = await start(tasks);
    await run.ended();
    const first = run.stage.manifest.hash;
    const second = run.deploy([tasks[0]!, node("b", { ...reads("a"), options: { queue: "gpu" } })]);
    const changes = ['Task b: queue is now "gpu".'];
    expect(await run.send(clear("b", { preview: true }))).toMatchObject({
      build: second,
      previousBuild: first,
      changes,
    });
    run.hanging.push("b");
    await run.send(clear("b", { original: true }));
    expect(await run.send({ type: "resume" })).toMatchObject({ build: first });
    (await run.stage.attempt(run.runId, run.hanging.pop()!)).end({ type: "success" });
    await run.ended();
    expect((await run.rows()).b).toMatchObject({ attempt: 2, build: first, queue: "default" });
    await run.send(clear("b"));
    await run.ended();
    expect(await run.rows()).toMatchObject({ aa0: { build: first }, b: { attempt: 3, build: second, queue: "gpu" } });
    expect(await run.stage.db.all("SELECT DISTINCT build FROM attempts")).toEqual([{ build: first }]);
  });

  it("is refused, also in a preview, if what the run keeps cannot serve it", async () => {
    const run = await start(tasks, ["a/1"], typed("old"));
    await run.ended();
    const before = [await run.rows(), (await run.stage.run(run.runId)).build];
    const params = { type: "object", properties: { day: { type: "string" } }, required: ["day"] };
    const cases: [string, TaskManifest[], Partial<DagManifest>?][] = [
      ["it is mapped differently", [node("a"), tasks[1]!]],
      ["it is mapped over another list", [node("a", over("z", "y")), tasks[1]!]],
      ['it is named "c"', [node("c", { ...over("x", "y"), options: { formerly: ["a"] } }), node("b", reads("c"))]],
      ['"b" reads its result, which has another type', tasks, typed("new")],
      ['the run has no value for the param "day"', tasks, { params }],
    ];
    for (const [problem, next, more] of cases) {
      run.deploy(next, more);
      for (const preview of [true, false]) await expect(run.send({ type: "resume", preview })).rejects.toThrow(problem);
    }
    expect([await run.rows(), (await run.stage.run(run.runId)).build]).toEqual(before);

    run.deploy([node("a", over("x", "mended", "more")), tasks[1]!]);
    run.failing.length = run.started.length = 0;
    await run.send({ type: "resume" });
    expect([await run.ended(), run.started]).toEqual(["success", ["a/1", "a/2", "b"]]);
  });

  it("leaves stale a kept task that now reads another, for as long as the build has it", async () => {
    const run = await start([node("a"), node("b", reads("a")), node("other")]);
    await run.ended();
    run.deploy([node("a"), node("clean", reads("a")), node("b", reads("clean")), node("other")]);
    await run.send(clear("other"));
    expect([await run.ended(), await run.stale()]).toEqual(["success", ["b"]]);
    run.deploy([node("a"), node("other")]);
    await run.send(clear("other"));
    expect([await run.ended(), await run.stale()]).toEqual(["success", []]);
  });
});

describe("a mark", () => {
  const tasks = [node("a", over(0, 1, 2)), node("sum", reads("a"))];

  it("needs a result for a strict reader, and leaves alone what has the state or fails the filter", async () => {
    const run = await start(tasks, ["a/1"]);
    await run.ended();
    await expect(run.send(mark("a"))).rejects.toThrow('"sum" reads the result of "a"');
    expect(await run.send(mark("a", { state: "skipped", onlyState: "failed", preview: true }))).toMatchObject({
      marked: 1,
    });
    expect(await run.send(clear("a", { onlyState: "failed", preview: true }))).toMatchObject({ total: 2 });
    expect(await run.send(mark("a", { result: 7 }))).toMatchObject({ marked: 1, total: 2 });
    expect(await run.ended()).toBe("success");
    expect((await run.stage.instances(run.runId)).map(({ value }) => decode(value!))).toEqual([1, 7, 1, 1]);
    expect(await run.send(mark("a"))).toMatchObject({ total: 0 });
  });

  it("needs none for a reader that takes undefined", async () => {
    const run = await start(tasks, ["a/1"], { types: { results: [], optional: [["a", "sum"]] } });
    await run.ended();
    await run.send(mark("a"));
    expect(await run.ended()).toBe("success");
  });
});

describeOnBothDatabases("an approval", (newStore) => {
  const form = { type: "object", properties: { limit: { type: "number" } }, required: ["limit"] };
  const tasks = [
    node("amount"),
    node("ok", { kind: "approval", form, ...reads("amount") }),
    node("spend", reads("ok")),
  ];
  const answer = (attempt?: number): Command => ({
    type: "approve",
    taskId: "ok",
    mapIndex: [],
    approved: true,
    values: { limit: 1 },
    attempt,
    by: "Ada",
  });

  it("takes no answer to a question that has been replaced, and no mark that does not fit its form", async () => {
    const run = await start(tasks, [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    const asks = (prompt: string) =>
      run.stage.until(async () => (await run.rows()).ok?.reason?.includes(`"${prompt}"`));
    await asks("1");
    await expect(run.send(mark("ok"))).rejects.toThrow("--result");
    await expect(run.send(mark("ok", { result: { limit: "x" } }))).rejects.toMatchObject({
      issues: [{ field: "result.limit" }],
    });
    await run.send(clear("amount"));
    await asks("2");
    await expect(run.send(answer(1))).rejects.toThrow("is not asking in attempt 1");
    await expect(run.send(answer())).rejects.toThrow("has changed its question");

    run.deploy([tasks[0]!, { ...tasks[1]!, args: [{ kind: "value", value: encode("More") }] }, tasks[2]!]);
    await run.send({ type: "resume" });
    await asks("More");
    await expect(run.send(answer(2))).rejects.toThrow("--attempt 3");
    await run.send(answer(3));
    expect(await run.ended()).toBe("success");
  });
});

describe("an approval whose prompt another task makes", () => {
  const tasks = [
    node("amount"),
    node("text", reads("amount")),
    node("ok", { kind: "approval", ...reads("text") }),
    node("spend", { ...reads("amount"), upstream: ["amount", "ok"] }),
  ];
  const yes = (attempt: number): Command => ({
    type: "approve",
    taskId: "ok",
    mapIndex: [],
    approved: true,
    attempt,
    by: "Ada",
  });

  it("never lets an answer about the old value release work on the new one", async () => {
    const run = await start(tasks, ["spend"]);
    const asks = (attempt: number) =>
      run.stage.until(async () => {
        const { ok } = await run.rows();
        return ok?.state === "waiting" && ok.attempt === attempt && ok.reason;
      });
    await asks(1);
    await run.send(yes(1));
    await run.ended();
    run.failing.length = 0;
    await run.send(clear("amount"));
    await asks(2);
    await expect(run.send(yes(2))).rejects.toThrow('the result of "text", which is stale');
    await run.send(clear("text", { downstream: true }));
    await asks(3);
    await run.send(yes(3));
    expect([await run.ended(), await run.stale()]).toEqual(["success", []]);

    expect(await run.send(clear("amount", { preview: true }))).toMatchObject({ total: 1, stale: { total: 3 } });
    expect(await run.send(clear("amount", { also: ["spend"], preview: true }))).toMatchObject({ total: 3 });

    await run.send(clear("amount"));
    await run.ended();
    run.started.length = 0;
    await run.send(clear("spend"));
    await asks(4);
    expect(run.started).toEqual([]);
  });

  it("asks again when the run that its amount came from is repaired", async () => {
    const run = await start([
      node("amount", { kind: "triggerDag", dagId: "child", wait: true }),
      node("ok", { kind: "approval", ...reads("amount") }),
      node("slow", { upstream: ["ok"] }),
      node("spend", { ...reads("amount"), upstream: ["amount", "slow"] }),
    ]);
    run.hanging.push("slow");
    const asks = (attempt: number) => run.stage.until(async () => (await run.rows()).ok?.attempt === attempt);
    await asks(1);
    await run.send(yes(1));
    await run.stage.attempt(run.runId, "slow");
    await run.scheduler.command((await run.children())[0]!.run_id, clear("pay"));
    await asks(2);
    await expect(run.send(yes(2))).rejects.toThrow(`taskflow resume ${run.runId}`);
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

describeOnBothDatabases("the child of triggerDag", (newStore) => {
  const tasks = [node("go", { kind: "triggerDag", dagId: "child", wait: true })];
  const states = async (run: Awaited<ReturnType<typeof start>>) => (await run.children()).map(({ state }) => state);

  it.each([false, true])(
    "is taken up by a resume, and replaced only by a clear (resumed by itself first: %s)",
    async (first) => {
      const run = await start(tasks, ["mail"], {}, (await newStore()).TASKFLOW_DATABASE_URL);
      expect(await run.ended()).toBe("failed");
      run.failing.length = 0;
      if (first) await run.scheduler.command((await run.children())[0]!.run_id, { type: "resume" });
      await run.send({ type: "resume" });
      expect([await run.ended(), run.started, await states(run)]).toEqual([
        "success",
        ["pay", "mail", "mail"],
        ["success"],
      ]);
      await run.send(clear("go"));
      expect([await run.ended(), await states(run)]).toEqual(["success", ["success", "success"]]);
    },
  );

  it("is taken up by a rerun of the failures, and cannot be deleted before", async () => {
    const run = await start(tasks, ["mail"], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    const { db } = run.stage;
    await run.stage.until(async () => (await run.children())[0]!.owner === null);
    await expect(markChosen(db, (await run.children())[0]!.run_id)).rejects.toThrow("would then do its work again");
    run.failing.length = 0;
    await db.run(
      "INSERT INTO rerun_runs (rerun_id, run_id, logical_date, stage, error) VALUES ('r', ?, 0, 'waiting', NULL)",
      [run.runId],
    );
    await run.send(clear("go", { onlyState: "failed", rerunId: "r" }));
    expect([await run.ended(), run.started]).toEqual(["success", ["pay", "mail", "mail"]]);
  });

  it("is taken up after its DAG was renamed", async () => {
    const run = await start(tasks, ["mail"], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    run.failing.length = 0;
    const renamed = { ...run.stage.manifest.dags[1]!, id: "payout", formerly: ["child"] };
    run.stage.deploy([dagOf("d", [node("go", { kind: "triggerDag", dagId: "payout", wait: true })]), renamed]);
    await saveFormerDags(run.stage.db, run.stage.manifest, true);
    await run.send({ type: "resume" });
    expect([await run.ended(), run.started]).toEqual(["success", ["pay", "mail", "mail"]]);
  });

  it("is taken up if release 0.1.0 started it", async () => {
    const run = await start(tasks, ["mail"], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    await run.stage.db.run("UPDATE runs SET idempotency_key = ? WHERE dag_id = 'child'", [
      `triggered:${run.runId}:1::go`,
    ]);
    run.failing.length = 0;
    await run.send({ type: "resume" });
    expect([await run.ended(), await states(run)]).toEqual(["success", ["success"]]);
  });

  it("is cancelled with its parent, and when its node is cleared", async () => {
    const run = await start(tasks, [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    run.hanging.push("mail");
    const stop = async (command: Command) => {
      const attempt = await run.stage.until(() => run.stage.running[0]);
      const sent = run.send(command);
      await run.stage.until(() => attempt.aborted);
      attempt.end({ type: "aborted" });
      await Promise.all([sent, run.stage.ended(attempt.runId)]);
    };
    await run.send(clear("go"));
    await stop(clear("go"));
    await stop({ type: "cancel" });
    expect([await run.ended(), await states(run)]).toEqual(["cancelled", ["success", "cancelled", "cancelled"]]);
    run.hanging.length = 0;
    await run.send({ type: "resume" });
    expect([await run.ended(), await states(run)]).toEqual(["success", ["success", "cancelled", "success"]]);
  });
});
