/** A repair that moves its run to another build. */
import type { DagManifest, TaskManifest } from "@taskflow/sdk/manifest";
import { describe, expect, it } from "vitest";
import { dagOf, node } from "./support/manifests.js";
import { clear, over, reads, start } from "./support/repairs.js";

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

  it("says what a cleared task is named now", async () => {
    const run = await start([node("a")]);
    await run.ended();
    run.deploy([node("c", { options: { formerly: ["a"] } })]);
    await expect(run.send(clear("a"))).rejects.toThrow('"a" is named "c". Nothing was changed. You can clear "c", ');
    await run.send(clear("c"));
    expect([await run.ended(), run.started]).toEqual(["success", ["a", "c"]]);
  });

  it("does not repeat a task unasked when its rename is rolled back", async () => {
    const run = await start([node("c", { options: { formerly: ["a"] } }), node("b", { upstream: ["c"] })], ["b"]);
    await run.ended();
    run.deploy([node("a"), node("b", { upstream: ["a"] })]);
    run.failing.length = 0;
    await expect(run.send({ type: "resume" })).rejects.toThrow('it is named "a"');
    await expect(run.send(clear("c"))).rejects.toThrow('"c" is named "a"');
    await run.send(clear("a", { downstream: true }));
    expect([await run.ended(), run.started]).toEqual(["success", ["c", "b", "a", "b"]]);
  });

  it.each([
    ["a rename", node("a"), node("c", { options: { formerly: ["a"] } })],
    ["the rollback of a rename", node("c", { options: { formerly: ["a"] } }), node("a")],
  ])("makes stale what waited for a task that runs again after %s", async (_, before, after) => {
    const run = await start([before]);
    await run.ended();
    const waiter = dagOf("waiter", [node("wait", { kind: "waitFor", dagId: "d", task: "a" })]);
    run.stage.deploy([dagOf("d", [before]), waiter]);
    const logicalDate = (await run.stage.run(run.runId)).logical_date;
    const { runId } = await run.scheduler.trigger({ dagId: "waiter", logicalDate });
    await run.stage.ended(runId);
    run.stage.deploy([dagOf("d", [after]), waiter]);
    await run.send(clear(after.id));
    await run.ended();
    expect(await run.stage.instances(runId)).toMatchObject([{ state: "success", stale: 1 }]);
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

  it("keeps what triggerDag and waitFor took from a DAG that was renamed, but not from another DAG", async () => {
    const using = (dagId: string) => [
      node("go", { kind: "triggerDag", dagId, wait: true }),
      node("wait", { kind: "waitFor", dagId, upstream: ["go"] }),
      node("use", reads("wait")),
    ];
    const run = await start(using("child"), ["use"]);
    await run.ended();
    const payout = { ...run.stage.manifest.dags[1]!, id: "payout" };
    run.stage.deploy([dagOf("d", using("payout")), payout]);
    await expect(run.send({ type: "resume" })).rejects.toThrow("cannot move");
    const build = run.stage.deploy([dagOf("d", using("payout")), { ...payout, formerly: ["child"] }]);
    run.failing.length = run.started.length = 0;
    expect(await run.send({ type: "resume" })).toMatchObject({ build });
    expect([await run.ended(), run.started]).toEqual(["success", ["use"]]);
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
