/** Orders of events that real processes meet only by chance. */
import { decode, encode } from "@taskflow/sdk/codec";
import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { dagOf, node } from "./support/manifests.js";
import { type Actor, Stage } from "./support/stage.js";

const SUCCESS = { type: "success" } as const;
const FAILURE = { type: "failed", error: { name: "Error", message: "It failed." } } as const;
const clear = (taskId: string) => ({ type: "clear", taskId, mapIndex: [], downstream: false, preview: false }) as const;
const trigger = async ({ scheduler }: Actor, dagId: string, logicalDate?: number) =>
  (await scheduler.trigger({ dagId, logicalDate })).runId;

/** Makes the next step that matches fail, and resolves when it has. */
function failOnce(actor: Actor, step: RegExp) {
  return new Promise<void>((resolve) => {
    actor.fault = (current) => {
      if (!step.test(current)) return;
      actor.fault = () => {};
      resolve();
      throw new Error("The store is away.");
    };
  });
}

it("starts a run whose scheduler died between admitting and starting it", async () => {
  const stage = await Stage.open([dagOf("d", [node("a")], { maxActiveRuns: 1 })]);
  const runId = await trigger(await stage.start("edit"), "d");
  await stage.db.run("UPDATE runs SET state = 'running'");
  await stage.start();
  (await stage.attempt(runId, "a")).end(SUCCESS);
  expect(await stage.ended(runId)).toBe("success");
});

it.each([3, undefined])(
  "holds runs of a build with maxActiveRuns %s to the current build's lower one",
  async (limit) => {
    const stage = await Stage.open([dagOf("d", [node("a")], limit ? { maxActiveRuns: limit } : {})]);
    const editor = await stage.start("edit");
    const runIds = [await trigger(editor, "d", 1), await trigger(editor, "d", 2), await trigger(editor, "d", 3)];
    stage.deploy([dagOf("d", [node("a")], { maxActiveRuns: 1 })]);
    await stage.start();
    for (const runId of runIds) {
      const attempt = await stage.attempt(runId, "a");
      expect(await stage.db.all("SELECT run_id FROM runs WHERE state = 'running'")).toEqual([{ run_id: runId }]);
      attempt.end(SUCCESS);
    }
  },
);

it("admits a run after the store failed to", async () => {
  const stage = await Stage.open([dagOf("d", [node("a")], { maxActiveRuns: 1 })]);
  const server = await stage.start("run");
  const first = await trigger(server, "d");
  const second = await trigger(server, "d");
  const attempt = await stage.attempt(first, "a");
  // The transaction that follows a run's end admits the next.
  const failed = server.scheduler.finished(first).then(() => failOnce(server, /commit/));
  attempt.end(SUCCESS);
  await failed;
  (await stage.attempt(second, "a")).end(SUCCESS);
  expect(await stage.ended(second)).toBe("success");
});

it("keeps a clear that came between a run's last commit, whose answer was lost, and its repeat", async () => {
  const stage = await Stage.open([dagOf("d", [node("a")])]);
  const [server, editor] = [await stage.start(), await stage.start("edit")];
  const runId = await trigger(server, "d");
  const attempt = await stage.attempt(runId, "a");
  let isAway = false;
  server.fault = (step) => {
    if ((isAway ||= step === "commit")) throw new Error("The store is away.");
  };
  attempt.end(SUCCESS);
  await stage.until(async () => (await stage.run(runId)).owner === null);
  await editor.scheduler.command(runId, clear("a"));
  server.fault = () => {};
  await trigger(server, "d");
  expect(await stage.run(runId)).toMatchObject({ state: "queued", ended_at: null });
  expect(await stage.instances(runId)).toMatchObject([{ state: "pending" }]);
});

it("cancels a cleared run that waits for room", async () => {
  const stage = await Stage.open([dagOf("d", [node("a")], { maxActiveRuns: 1 })]);
  const server = await stage.start();
  const [first, second] = [await trigger(server, "d"), await trigger(server, "d")];
  (await stage.attempt(first, "a")).end(SUCCESS);
  await stage.attempt(second, "a");
  await server.scheduler.command(first, clear("a"));
  await server.scheduler.command(first, { type: "cancel" });
  expect((await stage.run(first)).state).toBe("cancelled");
});

it("resumes a task that a cancel is still killing", async () => {
  const stage = await Stage.open([dagOf("d", [node("a"), node("b", { upstream: ["a"] })])]);
  const server = await stage.start();
  const runId = await trigger(server, "d");
  const dying = await stage.attempt(runId, "a");
  await server.scheduler.command(runId, { type: "cancel" });
  const resumed = server.scheduler.command(runId, { type: "resume" });
  await stage.until(() => server.scheduler.command(runId, { ...clear("a"), preview: true }));
  stage.onStart = (attempt) => attempt.end(SUCCESS);
  dying.end({ type: "aborted" });
  await resumed;
  expect(await stage.ended(runId)).toBe("success");
});

it("finishes a clear during which the store was away", async () => {
  const stage = await Stage.open([dagOf("d", [node("a"), node("b"), node("c", { upstream: ["b"] })])]);
  const server = await stage.start();
  const runId = await trigger(server, "d");
  const dying = await stage.attempt(runId, "a");
  const cleared = server.scheduler.command(runId, clear("a"));
  await stage.until(() => dying.aborted);
  void failOnce(server, /FROM attempts/);
  dying.end({ type: "aborted" });
  expect((await cleared).total).toBe(1);
  (await stage.attempt(runId, "b")).end(SUCCESS);
  expect(await stage.attempt(runId, "c")).toMatchObject({ attempt: 1 });
});

it("finds a run's items while a new graph still waits for their list", async () => {
  const each = node("each", { map: { kind: "result", task: "list" }, upstream: ["list"] });
  const stage = await Stage.open([dagOf("d", [node("list"), each])]);
  const server = await stage.start();
  stage.onStart = ({ taskId, end }) => end({ type: "success", value: taskId === "list" ? "@xcom:list" : undefined });
  stage.kept.set("@xcom:list", encode([1, 2]));
  const runId = await trigger(server, "d");
  await stage.ended(runId);
  server.stalled = true;
  for (const mapIndex of [[0], [1]]) {
    const { affected } = await server.scheduler.command(runId, { ...clear("each"), mapIndex });
    expect(affected).toEqual([{ taskId: "each", mapIndex }]);
  }
  stage.onStart = () => {};
  await server.scheduler.command(runId, clear("list"));
  expect(await stage.db.all("SELECT * FROM expansions")).toEqual([]);
});

it("does not apply a command that was left for a dead owner by someone who gave up", async () => {
  const stage = await Stage.open([dagOf("d", [node("a", { options: { retries: 1 } })])]);
  const first = await stage.start("run");
  const runId = await trigger(first, "d");
  await first.kill();
  await stage.db.run("INSERT INTO commands (run_id, command) VALUES (?, ?)", [runId, encode({ type: "cancel" })]);
  await (await stage.start("run")).scheduler.command(runId, { type: "resume" });
  expect(await stage.db.all("SELECT * FROM commands")).toEqual([]);
});

it("skips a running task that a mark upstream has left out", async () => {
  const tasks = [node("a"), node("b", { upstream: ["a"] }), node("c")];
  const stage = await Stage.open([dagOf("d", tasks)]);
  const server = await stage.start();
  const runId = await trigger(server, "d");
  (await stage.attempt(runId, "a")).end(SUCCESS);
  const dying = await stage.attempt(runId, "b");
  await server.scheduler.command(runId, { type: "mark", taskId: "a", mapIndex: [], state: "skipped", by: "Ada" });
  dying.end({ type: "aborted" });
  (await stage.attempt(runId, "c")).end(SUCCESS);
  expect([dying.aborted, await stage.ended(runId)]).toEqual([true, "success"]);
  expect((await stage.instances(runId)).map(({ state }) => state)).toEqual(["skipped", "skipped", "success"]);
});

it("runs a task that a newer build has put in the place of a wait", async () => {
  const stage = await Stage.open([dagOf("d", [node("a", { kind: "approval" })])]);
  const first = await stage.start("run");
  const runId = await trigger(first, "d");
  await stage.until(async () => (await stage.instances(runId))[0]?.reason);
  await first.kill();
  stage.deploy([dagOf("d", [node("a")])]);
  await (await stage.start("run")).scheduler.command(runId, { type: "resume" });
  expect(await stage.attempt(runId, "a")).toMatchObject({ attempt: 2 });
});

it("fails nothing because its scheduler stopped during a call", async () => {
  const stage = await Stage.open([dagOf("d", [node("a")])], { instancePolicy: true });
  const server = await stage.start();
  server.stalled = true;
  const runId = await trigger(server, "d");
  await server.scheduler.stop({ drain: false });
  expect((await stage.run(runId)).state).toBe("running");
});

it("finishes a run that is created during a drain", async () => {
  const stage = await Stage.open([dagOf("d", [node("a")])]);
  const command = await stage.start("run");
  stage.onStart = (attempt) => attempt.end(SUCCESS);
  const created = trigger(command, "d");
  await command.scheduler.stop({ drain: true });
  expect((await stage.run(await created)).state).toBe("success");
});

it("repairs the run that dependsOnPast waits for, though the waiting one fills maxActiveRuns", async () => {
  const stage = await Stage.open([dagOf("d", [node("a", { options: { dependsOnPast: true } })], { maxActiveRuns: 1 })]);
  const server = await stage.start();
  const runs = [await trigger(server, "d", 1), await trigger(server, "d", 2), await trigger(server, "d", 3)];
  (await stage.attempt(runs[0]!, "a")).end(FAILURE);
  await stage.until(async () => (await stage.run(runs[1]!)).state === "running");
  await server.scheduler.command(runs[0]!, { type: "resume" });
  const repair = await stage.attempt(runs[0]!, "a");
  expect((await stage.run(runs[2]!)).state).toBe("queued");
  stage.onStart = (attempt) => attempt.end(SUCCESS);
  repair.end(SUCCESS);
  expect(await stage.ended(runs[2]!)).toBe("success");
});

it("does not hold a cancelled run's teardown back for the past", async () => {
  const close = node("close", { role: "teardown", upstream: ["open"], options: { dependsOnPast: true } });
  const stage = await Stage.open([dagOf("d", [node("open", { role: "setup" }), close])]);
  const server = await stage.start();
  stage.onStart = (attempt) => attempt.end(attempt.taskId === "close" ? FAILURE : SUCCESS);
  await stage.ended(await trigger(server, "d", 1));
  const runId = await trigger(server, "d", 2);
  await stage.until(() => stage.db.get("SELECT 1 FROM waits"));
  await server.scheduler.command(runId, { type: "cancel" });
  expect(await stage.ended(runId)).toBe("cancelled");
});

it("checks a catch-up's dependsOnPast a few times for each run", async () => {
  const stage = await Stage.open([dagOf("d", [node("a", { options: { dependsOnPast: true } })])]);
  const server = await stage.start();
  let checks = 0;
  server.fault = (step) => void (checks += Number(step.includes("logical_date < ?")));
  stage.onStart = (attempt) => attempt.end(SUCCESS);
  const runs = await Promise.all(Array.from({ length: 100 }, (_, day) => trigger(server, "d", day)));
  await stage.ended(runs.at(-1)!);
  expect(checks).toBeLessThan(1000);
});

it("reports a missed SLA after the store was away at the deadline", async () => {
  const stage = await Stage.open([dagOf("d", [node("a", { options: { sla: 60_000 } })])], { listeners: ["onSlaMiss"] });
  const server = await stage.start();
  await stage.attempt(await trigger(server, "d"), "a");
  void failOnce(server, /sla_misses/);
  stage.clock.advanceTo(stage.clock.now() + 60_000);
  expect(await stage.until(() => stage.events[0])).toMatchObject({ type: "onSlaMiss", taskId: "a" });
});

it("keeps only the SLAs that are still ahead when a run is cleared", async () => {
  const tasks = [node("a", { options: { sla: 60_000 } }), node("b", { upstream: ["a"], options: { sla: 600_000 } })];
  const stage = await Stage.open([dagOf("d", tasks, { sla: 60_000 })]);
  const server = await stage.start();
  const runId = await trigger(server, "d");
  for (const taskId of ["a", "b"]) (await stage.attempt(runId, taskId)).end(SUCCESS);
  await stage.ended(runId);
  stage.clock.advanceTo(stage.clock.now() + 120_000);
  await server.scheduler.command(runId, { ...clear("a"), downstream: true });
  await stage.attempt(runId, "a");
  stage.clock.advanceTo(stage.clock.now() + 600_000);
  await stage.until(() => stage.db.get("SELECT 1 FROM sla_misses WHERE task_id = 'b'"));
  expect(await stage.db.all("SELECT task_id FROM sla_misses")).toEqual([{ task_id: "b" }]);
});

it.each([[5], [[]], [new Map()]])("refuses the params %j for a DAG that declares none", async (params) => {
  const { scheduler } = await (await Stage.open([dagOf("d", [node("a")])])).start();
  await expect(scheduler.checkParams({ dagId: "d", params })).rejects.toThrow("params: is not expected");
});

const PARENT = dagOf("parent", [node("t", { kind: "triggerDag", dagId: "child", wait: true })]);
const CHILD = dagOf("child", [node("a", { options: { retries: 1 } })]);

it("resumes the triggered run that died with its parent's command", async () => {
  const stage = await Stage.open([PARENT, CHILD]);
  const first = await stage.start("run");
  const runId = await trigger(first, "parent");
  await stage.until(() => stage.running[0]);
  await first.kill();
  stage.onStart = (attempt) => attempt.end(SUCCESS);
  await (await stage.start("run")).scheduler.command(runId, { type: "resume" });
  expect(await stage.ended(runId)).toBe("success");
});

it("triggers one run when the answer to its creation is lost", async () => {
  const stage = await Stage.open([PARENT, CHILD]);
  const command = await stage.start("run");
  stage.onStart = (attempt) => attempt.end(SUCCESS);
  let armed = false;
  command.fault = (step) => {
    armed ||= step.includes("kind = 'serve'");
    if (!armed || step !== "commit") return;
    command.fault = () => {};
    throw new Error("Connection terminated unexpectedly");
  };
  expect(await stage.ended(await trigger(command, "parent"))).toBe("success");
  expect(await stage.db.all("SELECT state FROM runs WHERE dag_id = 'child'")).toEqual([{ state: "success" }]);
});

it("fails only the approval whose prompt is no text", async () => {
  const args = [{ kind: "value", value: encode(Object.create(null)) }];
  const stage = await Stage.open([dagOf("d", [node("ask", { kind: "approval", args })])]);
  expect(await stage.ended(await trigger(await stage.start(), "d"))).toBe("failed");
});

it("refuses an answer with a name that the approval's form lacks", async () => {
  const form = { type: "object", properties: { note: { type: "string" } } };
  const stage = await Stage.open([dagOf("d", [node("ask", { kind: "approval", form })])]);
  const server = await stage.start();
  const answer = { type: "approve", taskId: "ask", mapIndex: [], approved: true, by: "Ada" } as const;
  const answered = server.scheduler.command(await trigger(server, "d"), { ...answer, values: { noet: "Fine." } });
  await expect(answered).rejects.toThrow("values.noet");
});

it("previews a clear in the order of the tasks, and says that an approval is not yet reached", async () => {
  const tasks = [node("z"), node("a", { upstream: ["z"] }), node("ask", { kind: "approval", upstream: ["a"] })];
  const stage = await Stage.open([dagOf("d", tasks)]);
  const server = await stage.start();
  const runId = await trigger(server, "d");
  (await stage.attempt(runId, "z")).end(SUCCESS);
  await stage.attempt(runId, "a");
  const { affected } = await server.scheduler.command(runId, { ...clear("z"), downstream: true, preview: true });
  expect(affected.map(({ taskId }) => taskId)).toEqual(["z", "a"]);
  const answer = { type: "approve", taskId: "ask", mapIndex: [], approved: true, by: "Ada" } as const;
  await expect(server.scheduler.command(runId, answer)).rejects.toThrow('"ask" has not been reached yet');
});

it("answers each of many approvals without reading the others", async () => {
  const items = Array.from({ length: 50 }, (_, index) => index);
  const ask = node("ask", { kind: "approval", map: { kind: "value", value: encode(items) } });
  const stage = await Stage.open([dagOf("d", [ask])]);
  const server = await stage.start();
  const runId = await trigger(server, "d");
  let reads = 0;
  server.fault = (step) => void (reads += Number(step.includes("FROM instances")));
  const answer = { type: "approve", taskId: "ask", approved: true, by: "Ada" } as const;
  await Promise.all(items.map((index) => server.scheduler.command(runId, { ...answer, mapIndex: [index] })));
  expect([await stage.ended(runId), reads]).toEqual(["success", 0]);
});

describeOnBothDatabases("text that a database cannot hold", (newStore) => {
  const open = async () => Stage.open([dagOf("d", [node("a")])], {}, (await newStore()).TASKFLOW_DATABASE_URL);
  const text = `half of ${"😀".slice(0, 1)}, and \0`;

  it("is kept in a result and in an error", async () => {
    const stage = await open();
    const server = await stage.start();
    const [good, bad] = [await trigger(server, "d"), await trigger(server, "d")];
    (await stage.attempt(good, "a")).end({ type: "success", value: encode(text) });
    (await stage.attempt(bad, "a")).end({ type: "failed", error: { name: "Error", message: text } });
    expect([await stage.ended(good), await stage.ended(bad)]).toEqual(["success", "failed"]);
    expect(decode((await stage.instances(good))[0]!.value!)).toBe(text);
    expect(JSON.parse((await stage.instances(bad))[0]!.error!).message).toBe(text);
  });

  it("is refused as an idempotency key, without harm to the requests beside it", async () => {
    const { scheduler } = await (await open()).start();
    const keys = ["fine", "\0", "\ud83d", "long".repeat(1000)];
    const answers = await Promise.allSettled(
      keys.map((idempotencyKey) => scheduler.trigger({ dagId: "d", idempotencyKey })),
    );
    expect(answers.map((answer) => (answer.status === "fulfilled" ? "created" : answer.reason.kind))).toEqual([
      "created",
      "invalid",
      "invalid",
      "invalid",
    ]);
  });
});

it.each([
  [10, 64],
  [16_000, 17],
])("with an input of %i characters, gives a job up to %i attempts", async (length, most) => {
  const map = { kind: "value", value: encode(Array.from({ length: 80 }, () => 0)) };
  const reader = node("b", { upstream: ["a"], map, args: [{ kind: "result", task: "a" }], options: { pool: "one" } });
  const stage = await Stage.open([dagOf("d", [node("a"), reader])], { pools: { one: { slots: 1 } } });
  stage.onStart = (attempt) => attempt.end({ type: "success", value: encode("x".repeat(length)) });
  await stage.ended(await trigger(await stage.start(), "d"));
  expect(stage.longestJob).toBe(most);
});
