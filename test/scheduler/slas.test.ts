/** A miss does not depend on when a scheduler gets to check the SLA. */
import type { Command } from "@taskflow/runtime/machine/types";
import { encode } from "@taskflow/sdk/codec";
import type { DagManifest, TaskManifest } from "@taskflow/sdk/manifest";
import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { dagOf, node } from "./support/manifests.js";
import { clear, mark } from "./support/repairs.js";
import { Stage } from "./support/stage.js";

const SUCCESS = { type: "success" } as const;
const options = { sla: 60_000 };

/** Starts a run, up to the attempt of its task `a`. `attempt.end` reports that as its start too, so it was `queued` before. */
async function start(tasks: TaskManifest[], rest: Partial<DagManifest> = {}, url?: string) {
  const stage = await Stage.open([dagOf("d", tasks, rest)], { listeners: ["onSlaMiss"] }, url);
  const server = await stage.start();
  const { runId } = await server.scheduler.trigger({ dagId: "d" });
  const attempt = await stage.attempt(runId, "a");
  const pass = (time: number) => stage.clock.advanceTo(stage.clock.now() + time);
  /** The stored misses, once the run has ended. Each must have had one alert. */
  const misses = async () => {
    await stage.ended(runId);
    const rows = await stage.db.all<{ task_id: string; state: string }>("SELECT * FROM sla_misses");
    const stored = rows.map(({ task_id, state }) => `${task_id || "run"} ${state}`).sort();
    expect(stage.events.map(({ taskId = "run", state }) => `${taskId} ${state}`).sort()).toEqual(stored);
    return stored;
  };
  return { stage, server, runId, attempt, pass, misses };
}

describeOnBothDatabases("an SLA", (newStore) => {
  it("is missed by tasks and a run that end while it is checked", async () => {
    const tasks = [node("a", { options }), node("b", { kind: "empty", upstream: ["a"], options })];
    const { attempt, pass, misses } = await start(tasks, options, (await newStore()).TASKFLOW_DATABASE_URL);
    pass(61_000);
    attempt.end(SUCCESS);
    expect(await misses()).toEqual(["a queued", "b pending", "run running"]);
  });
});

it("reports a task that ends while its SLA is checked before the run ends", async () => {
  const { stage, runId, attempt, pass, misses } = await start([node("a", { options }), node("b", { upstream: ["a"] })]);
  pass(61_000);
  attempt.end(SUCCESS);
  await stage.until(() => stage.events[0]);
  (await stage.attempt(runId, "b")).end(SUCCESS);
  expect(await misses()).toEqual(["a queued"]);
});

it.each([
  ["task", { map: { kind: "result", task: "a" } }, []],
  ["group", { group: "g" }, [{ id: "g", map: { kind: "result", task: "a" } }]],
] as const)("reports a mapped %s whose list comes late and is empty", async (_what, rest, groups) => {
  const tasks = [node("a"), node("b", { upstream: ["a"], options, ...rest })];
  const { attempt, pass, misses } = await start(tasks, { groups: [...groups] });
  pass(61_000);
  attempt.end({ type: "success", value: encode([]) });
  expect(await misses()).toEqual(["b pending"]);
});

it.each([
  [59_000, []],
  [61_000, ["a running"]],
])("goes by the end of an attempt, after %i ms, that no scheduler saw", async (duration, expected) => {
  const { stage, server, runId, pass, misses } = await start([node("a", { options })]);
  await server.kill();
  const startedAt = stage.clock.now();
  const result = JSON.stringify({ outcome: SUCCESS, startedAt, endedAt: startedAt + duration });
  const sql = "INSERT INTO recovered (run_id, task_id, map_key, attempt, result) VALUES (?, 'a', '', 1, ?)";
  await stage.db.run(sql, [runId, result]);
  pass(120_000);
  await stage.start();
  expect(await misses()).toEqual(expected);
});

it.each<Command>([{ type: "cancel" }, mark("b"), clear("b")])(
  "reports what passed with no scheduler before a $type",
  async (command) => {
    const tasks = [node("a", { options }), node("b", { kind: "approval", upstream: ["a"], options })];
    const { stage, server, runId, attempt, pass, misses } = await start(tasks, options);
    attempt.end(SUCCESS);
    await stage.until(async () => (await stage.instances(runId))[1]?.reason);
    await server.kill();
    pass(61_000);
    const { scheduler } = await stage.start("edit");
    await scheduler.command(runId, command);
    if (command.type === "clear") await scheduler.command(runId, { type: "cancel" });
    expect(await misses()).toEqual(["b waiting", "run running"]);
  },
);

it("reports a task once, though a resume goes on with it under a new id", async () => {
  const { stage, server, runId, attempt, pass, misses } = await start([node("a", { options })]);
  pass(61_000);
  await stage.until(() => stage.events[0]);
  stage.deploy([dagOf("d", [node("b", { options: { ...options, formerly: ["a"] } })])]);
  const resumed = server.scheduler.command(runId, { type: "resume" });
  await stage.until(() => attempt.aborted);
  attempt.end({ type: "aborted" });
  expect((await resumed).affected).toEqual([]);
  (await stage.attempt(runId, "b")).end(SUCCESS);
  expect(await misses()).toEqual(["a running"]);
});

it("does not take a late mark for a late end", async () => {
  const { stage, server, runId, attempt, pass, misses } = await start([
    node("a", { options }),
    node("b", { upstream: ["a"] }),
  ]);
  attempt.end(SUCCESS);
  const last = await stage.attempt(runId, "b");
  pass(61_000);
  await server.scheduler.command(runId, mark("a", { state: "skipped" }));
  last.end(SUCCESS);
  expect(await misses()).toEqual([]);
});
