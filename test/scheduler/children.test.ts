/** What a repair does with the runs that `triggerDag` started. */
import type { Command } from "@taskflow/runtime/machine/types";
import { bypassesCache } from "@taskflow/runtime/store/cache";
import { saveFormerDags } from "@taskflow/runtime/store/dag-history";
import { markChosen } from "@taskflow/runtime/store/retention";
import { encode } from "@taskflow/sdk/codec";
import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { dagOf, node } from "./support/manifests.js";
import { clear, mark, reads, start } from "./support/repairs.js";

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

  /** Starts a run whose child gets the result of the task `params`, which ends when `give` is called. */
  async function startWithParams() {
    const given = [node("params"), node("go", { kind: "triggerDag", dagId: "child", wait: true, ...reads("params") })];
    const run = await start(given, ["params"], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    run.stage.deploy([dagOf("d", given), { ...run.stage.manifest.dags[1]!, params: { type: "object" } }]);
    run.failing.length = 0;
    run.hanging.push("params");
    const attemptOf = (id: string) => run.stage.until(() => run.stage.running.find(({ taskId }) => taskId === id));
    const give = async (day: number): Promise<void> => {
      await run.send(clear("params"));
      (await attemptOf("params")).end({ type: "success", value: encode({ day }) });
    };
    return { run, give, attemptOf };
  }

  it("is cancelled when the node that waits for it gets other params", async () => {
    const { run, give, attemptOf } = await startWithParams();
    run.hanging.push("mail");
    await give(1);
    const first = await attemptOf("mail");
    run.hanging.pop();
    await give(2);
    await run.stage.until(() => first.aborted);
    first.end({ type: "aborted" });
    await run.stage.ended(first.runId);
    expect([await run.ended(), await states(run)]).toEqual(["success", ["cancelled", "success"]]);
    expect(await run.stale()).toEqual([]);
  });

  it("leaves its node stale if its params rest on a stale result, also when they are new", async () => {
    const given = [node("a"), node("b", reads("a")), node("c")];
    const fields = ["b", "c"].map((id) => [id, reads(id).args[0]]);
    const go = {
      kind: "triggerDag",
      dagId: "child",
      wait: true,
      args: [{ kind: "object", fields }],
      upstream: ["b", "c"],
    };
    const run = await start([...given, node("go", go)], ["a"], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    run.stage.deploy([run.stage.manifest.dags[0]!, { ...run.stage.manifest.dags[1]!, params: { type: "object" } }]);
    run.failing.length = 0;
    run.hanging.push("mail");
    await run.send({ type: "resume" });
    const first = await run.stage.until(() => run.stage.running.find(({ taskId }) => taskId === "mail"));
    run.hanging.pop();
    await run.send(clear("a"));
    await run.send(clear("c"));
    await run.stage.until(() => first.aborted);
    first.end({ type: "aborted" });
    expect([await run.ended(), await run.stale()]).toEqual(["success", ["b", "go"]]);
  });

  it.each(["build", "list"])("is cancelled when the node that waits for it goes with its %s", async (gone) => {
    const run = await start([node("list")], ["list"], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    const groups = [{ id: "each", map: { kind: "result", task: "list" } } as const];
    run.deploy([node("list"), { ...tasks[0]!, group: "each", upstream: ["list"] }], { groups });
    run.hanging.push("pay");
    await run.send(clear("go"));
    await run.send(mark("list", { result: [1] }));
    const pay = await run.stage.until(() => run.stage.running[0]);
    if (gone === "build") run.deploy([node("list")]);
    await run.send(gone === "build" ? { type: "resume" } : mark("list", { state: "skipped" }));
    await run.stage.until(() => pay.aborted);
    pay.end({ type: "aborted" });
    expect([await run.ended(), await run.stage.ended(pay.runId)]).toEqual(["success", "cancelled"]);
  });

  it("is not taken up when its params come back after others", async () => {
    const { run, give } = await startWithParams();
    for (const day of [1, 2, 1]) {
      await give(day);
      await run.ended();
      await run.send({ type: "resume" });
      await run.ended();
    }
    expect([await states(run), await run.stale()]).toEqual([["success", "success", "success"], []]);
  });

  it("bypasses the cache if its parent does", async () => {
    const run = await start(tasks, [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    await run.send(clear("go"));
    await run.ended();
    await run.stage.ended((await run.scheduler.trigger({ dagId: "d", bypassesCache: true })).runId);
    const bypasses = (await run.children()).map(({ run_id }) => bypassesCache(run.stage.db, run_id));
    expect(await Promise.all(bypasses)).toEqual([false, true, true]);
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

  it("is taken up on the current build after a rename of its DAG was rolled back", async () => {
    const run = await start([node("first")], [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    await run.ended();
    const child = run.stage.manifest.dags[1]!;
    const deploy = async (dag: typeof child): Promise<void> => {
      run.stage.deploy([dagOf("d", [node("go", { kind: "triggerDag", dagId: dag.id, wait: true })]), dag]);
      await saveFormerDags(run.stage.db, run.stage.manifest, true);
    };
    await deploy({ ...child, id: "payout", formerly: ["child"] });
    run.failing.push("mail");
    await run.send(clear("go"));
    expect(await run.ended()).toBe("failed");
    await deploy(child);
    run.failing.length = 0;
    await run.send({ type: "resume" });
    expect([await run.ended(), run.started, await states(run)]).toEqual([
      "success",
      ["first", "pay", "mail", "mail"],
      ["success"],
    ]);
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

  it("is resumed although a clear has opened it again and left a task cancelled", async () => {
    const run = await start(tasks, [], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    const { stage } = run;
    await run.ended();
    run.hanging.push("pay");
    await run.send(clear("go"));
    const attempt = await stage.until(() => stage.running[0]);
    await run.send({ type: "cancel" });
    await stage.until(() => attempt.aborted);
    attempt.end({ type: "aborted" });
    await Promise.all([run.ended(), stage.ended(attempt.runId)]);
    await stage.actors[0]!.kill();
    const editor = await stage.start("edit");
    await editor.scheduler.command(attempt.runId, clear("pay"));
    await editor.kill();
    await (await stage.start("run")).scheduler.command(run.runId, { type: "resume" });
    await stage.until(async () => (await run.rows()).go!.reason?.includes("triggered_run"));
    (await stage.attempt(attempt.runId, "pay")).end({ type: "success" });
    expect([await run.ended(), await states(run)]).toEqual(["success", ["success", "success"]]);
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
