/** The results that people give: marks, and answers to approvals. */
import type { Command } from "@taskflow/runtime/machine/types";
import { why } from "@taskflow/runtime/queries/why";
import { decode, encode } from "@taskflow/sdk/codec";
import { describe, expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { node } from "./support/manifests.js";
import { clear, mark, over, reads, start } from "./support/repairs.js";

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

  it("leaves `why` to say which stale instances the next resume runs", async () => {
    const { stage, runId, ended } = await start([node("kept"), node("failed")], ["failed"]);
    await ended();
    await stage.db.run("UPDATE instances SET stale = 1");
    const { manifest, plans } = stage.builds.get(stage.manifest.hash)!;
    const builds = { current: async () => manifest, manifest: async () => manifest, plan: async () => plans.get("d") };
    const store = { db: stage.db, builds, secrets: { hider: async () => String }, project: { home: "" } } as never;
    expect((await why(store, runId, "kept")).steps[0]!.text).toMatch(/again, once the run has succeeded\.$/);
    expect((await why(store, runId, "failed")).steps[0]!.text).toMatch(/A resume computes it again\.$/);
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
