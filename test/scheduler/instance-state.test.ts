import { stateStore } from "@taskflow/runtime/store/instance-state";
import { openDatabase } from "@taskflow/runtime/store/open";
import { context, dag, notYet, task, type Flow } from "@taskflow/sdk/entries/index";
import { runDag } from "@taskflow/runtime/testing/run-dag";
import { rmSync } from "node:fs";
import path from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { tracedProject } from "../support/traced.js";

const DAGS = `
@dag({ id: "counts" })
export class Counts {
  @task({ retries: 1, retryDelay: 0 })
  async item(n: number) {
    const { state, attempt } = context();
    const seen = [...((await state.get<number[]>("seen")) ?? []), attempt];
    await state.set("seen", seen);
    await state.set("scratch", 1);
    await state.delete("scratch");
    if (n === 1) await hold("go");
    return seen;
  }
  flow(this: Flow<Counts>) { return this.item.expand([0, 1]); }
}`;

describeOnBothDatabases("an instance's state", (newStore) => {
  it("outlives kill -9, takes writes from the running attempt only, and is dropped by a clear", async () => {
    const env = await newStore();
    const project = tracedProject(DAGS, { env: { ...env, TASKFLOW_LEASE: "2000" } });
    const first = project.start("run", "counts");
    const { runId } = await project.reached("start", "item/1");

    const db = await openDatabase(env.TASKFLOW_DATABASE_URL ?? path.join(project.root, ".taskflow/taskflow.db"));
    onTestFinished(() => db.close());
    const store = stateStore(db);
    const running = { runId, taskId: "item", mapIndex: [1], attempt: 1 };
    await store.writeState(running, "value", "absent", null);
    await expect.poll(() => db.get("SELECT 1 FROM instances WHERE state = 'success'")).toBeTruthy();
    for (const stale of [
      { ...running, attempt: 2 },
      { ...running, mapIndex: [0] },
    ]) {
      for (const value of ["[0]", null])
        await expect(store.writeState(stale, "value", "seen", value)).rejects.toThrow("has ended");
    }
    expect((await store.readState(running)).map(({ key }) => key)).toEqual(["seen"]);

    first.kill("SIGKILL");
    await first;
    project.open("go");
    expect((await project.json("resume", runId)).result).toEqual([[1], [1, 2]]);

    await project.taskflow("tasks", "clear", runId, "item", "--map-index", "1");
    expect(await store.readState(running)).toEqual([]);
    expect(await store.readState({ ...running, mapIndex: [0] })).toHaveLength(1);
  });
});

it("is dropped by a resume after a power cut if what it was given or pulled has been cleared", async () => {
  const project = tracedProject(`
    async function keep(read: () => unknown) {
      const { state } = context();
      if ((await state.get("first")) === undefined) await state.set("first", await read());
      await hold("go");
      return state.get("first");
    }
    @dag({ id: "keeps" })
    export class Keeps {
      @task() source() { return context().attempt; }
      @task() given(n: number) { return keep(() => n); }
      @task() pulls() { return keep(() => context().xcom.pull({ task: "source" })); }
      @task() alone() { return keep(() => context().attempt); }
      flow(this: Flow<Keeps>) {
        const [source, pulls] = [this.source(), this.pulls()];
        chain(source, pulls);
        return [this.given(source), pulls, this.alone()];
      }
    }`);
  const first = project.start("run", "keeps");
  const { runId } = await project.reached("start", "given");
  await Promise.all([project.reached("start", "pulls"), project.reached("start", "alone")]);
  first.kill("SIGKILL");
  await first;
  // Neither journals nor notes are synced before an attempt goes on.
  rmSync(path.join(project.root, ".taskflow/journals"), { recursive: true });
  const db = await openDatabase(path.join(project.root, ".taskflow/taskflow.db"));
  await db.run("UPDATE instances SET notes = NULL").finally(() => db.close());
  project.open("go");
  await project.taskflow("tasks", "clear", runId, "source");
  expect((await project.json("resume", runId)).result).toEqual([2, 2, 1]);
});

it.each([
  ["source", ["given", "pulls"]],
  ["given", []],
])("counts as read from a resume on, for a clear of %s before the next attempt", async (cleared, stale) => {
  const project = tracedProject(
    `
    async function keep(read: () => unknown) {
      const { state, attempt } = context();
      if ((await state.get("first")) === undefined) await state.set("first", [await read(), attempt]);
      await hold("go");
      return state.get("first");
    }
    @dag({ id: "keeps" })
    export class Keeps {
      @task() source() { return context().attempt; }
      @task({ pool: "narrow" }) given(n: number) { return keep(() => n); }
      @task({ pool: "narrow" }) pulls() { return keep(() => context().xcom.pull({ task: "source" })); }
      flow(this: Flow<Keeps>) {
        const [source, pulls] = [this.source(), this.pulls()];
        chain(source, pulls);
        return [this.given(source), pulls];
      }
    }`,
    { config: "{ pools: { narrow: { slots: 2 } } }" },
  );
  const first = project.start("run", "keeps");
  const { runId } = await project.reached("start", "given");
  await project.reached("start", "pulls");
  first.kill("SIGKILL");
  await first;
  project.open("go");
  await project.taskflow("pools", "set", "narrow", "0");
  const resumed = project.json("resume", runId);
  const db = await openDatabase(path.join(project.root, ".taskflow/taskflow.db"));
  onTestFinished(() => db.close());
  await expect.poll(() => db.all("SELECT 1 FROM attempts")).toHaveLength(2);
  await project.taskflow("tasks", "clear", runId, cleared);
  await project.taskflow("pools", "set", "narrow", "2");
  expect((await resumed).result).toEqual([
    [1, cleared === "given" ? 2 : 1],
    [1, 1],
  ]);
  const rows = await db.all<{ task_id: string }>("SELECT task_id FROM instances WHERE stale = 1 ORDER BY 1");
  expect(rows.map(({ task_id }) => task_id)).toEqual(stale);
});

it("lasts across retries and sensor checks with its types, for each item alone", async () => {
  @dag()
  class Visits {
    @task({ retries: 1 })
    async visit(name: string) {
      const { state, attempt } = context();
      const visits = (await state.get<Map<bigint, string>>("visits")) ?? new Map<bigint, string>();
      // Not awaited: the attempt's end waits for it.
      void state.set("visits", visits.set(BigInt(visits.size), `${name}${attempt}`));
      if (visits.size === 1) throw new Error("once");
      if (visits.size === 2) notYet();
      return [...(await state.get<typeof visits>("visits"))!.values()];
    }
    flow(this: Flow<Visits>) {
      return this.visit.expand(["a", "b"]);
    }
  }
  expect((await runDag(Visits)).result).toEqual([
    ["a1", "a2", "a2"],
    ["b1", "b2", "b2"],
  ]);
});

it("refuses a bad key, a large value and too many keys, and keeps what it had", async () => {
  @dag()
  class Limits {
    @task()
    async fill() {
      const { state } = context();
      const refusal = (key: string, value: unknown) => state.set(key, value).catch((error: Error) => error.message);
      // These overlap, and the last key's refusal must count them all.
      for (let n = 0; n < 1000; n++) void state.set(`${n}`, n);
      const refusals = [refusal("", 1), refusal("1", "é".repeat(40_000)), refusal("1", () => 1), refusal("more", 1)];
      return [...(await Promise.all(refusals)), await state.get("1")];
    }
    flow(this: Flow<Limits>) {
      return this.fill();
    }
  }
  const messages = ["1 to 512 characters", "64 KiB", "is a function", "1000 keys"];
  expect((await runDag(Limits)).result).toEqual([...messages.map((text) => expect.stringContaining(text)), 1]);
});
