/** Which outside jobs an edit cancels. The tests store the jobs' records in place of a worker. */
import type { Command } from "@taskflow/runtime/machine/types";
import { stateStore } from "@taskflow/runtime/store/instance-state";
import { deleteUnused } from "@taskflow/runtime/store/retention";
import { encode } from "@taskflow/sdk/codec";
import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { dagOf, node } from "./support/manifests.js";
import { clear, mark } from "./support/repairs.js";
import { Stage } from "./support/stage.js";

const work = { upstream: ["list"], map: { kind: "result", task: "list" }, options: { retries: 1, retryDelay: 60_000 } };

describeOnBothDatabases("the outside job of an item that waits for its retry", (newStore) => {
  it.each<[string, string, Command, boolean]>([
    ["goes on after a resume", "work", { type: "resume" }, false],
    ["is cancelled when its task is renamed", "toil", { type: "resume" }, true],
    ["is cancelled when its list is cleared", "work", clear("list"), true],
    ["is cancelled when its list is marked skipped", "work", mark("list", { state: "skipped" }), true],
  ])("%s", async (_name, nextId, command, isCancelled) => {
    const dags = (id: string) => [dagOf("d", [node("list"), node(id, work)])];
    const stage = await Stage.open(dags("work"), { outsideJobs: true }, (await newStore()).TASKFLOW_DATABASE_URL);
    const { scheduler } = await stage.start();
    const { runId } = await scheduler.trigger({ dagId: "d" });
    const { build } = await stage.run(runId);
    (await stage.attempt(runId, "list")).end({ type: "success", value: encode([1]) });
    const attempt = await stage.attempt(runId, "work");
    const record = encode({ name: "query", token: "t", attempt: 1 });
    await stateStore(stage.db).writeState(attempt, "job", "key", record);
    attempt.end({ type: "failed", error: { name: "Error", message: "The service is away." } });
    await stage.until(async () => (await stage.instances(runId))[1]!.state === "up_for_retry");

    stage.onStart = ({ end }) => end({ type: "success", value: encode([]) });
    stage.deploy(dags(nextId));
    await scheduler.command(runId, command);
    expect(await stage.ended(runId)).toBe("success");
    const dropped = stage.events.flatMap(({ droppedJob }) => droppedJob ?? []);
    expect(dropped).toEqual(isCancelled ? [{ build, dagId: "d", record }] : []);

    // Retention keeps the old build while a cancel may be sent again.
    await stage.db.run("INSERT INTO builds (hash, manifest, created_at) VALUES (?, '{}', 0)", [build]);
    await stage.db.run("UPDATE runs SET build = 'other'");
    await stage.db.run("UPDATE outbox SET state = 'failed'");
    expect(await deleteUnused(stage.db, 1)).toEqual(isCancelled ? [] : [build]);
  });
});
