/** What a task reads and does while it runs, through `runDag`. */
import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { format } from "node:util";
import { template } from "@taskflow/operators/entries/operators";
import { runDag } from "@taskflow/runtime/entries/testing";
import { openDatabase } from "@taskflow/runtime/store/open";
import { runDagOn } from "@taskflow/runtime/testing/run-dag";
import { encode } from "@taskflow/sdk/codec";
import { chain, connection, context, dag, type Flow, notYet, skip, task, variable } from "@taskflow/sdk/entries/index";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";

afterEach(() => vi.unstubAllEnvs());

function dagOf(body: () => unknown, options = {}) {
  @dag({ params: z.object({ a: z.number().default(1), b: z.number().default(1) }) })
  class Cached {
    @task()
    async before() {
      return variable.get("pulled");
    }
    @task({ cache: "1h", ...options })
    async work() {
      return [randomUUID(), await body()];
    }
    flow(this: Flow<Cached>) {
      const [before, work] = [this.before(), this.work()];
      chain(before, work);
      return work;
    }
  }
  return Cached;
}

const { HOME } = process.env;
const FIRST = {
  logicalDate: "2024-01-01",
  variables: { v: "1", other: "1", pulled: "1" },
  connections: { db: "postgres://a:one@db/x" },
  triggers: [{ asset: "a", metadata: 1, logicalDate: new Date(0) }],
};
const EDITS = {
  a: { params: { a: 2 } },
  b: { params: { b: 2 } },
  date: { logicalDate: "2024-01-02" },
  latest: { isLatest: false },
  v: { variables: { ...FIRST.variables, v: "2" } },
  absent: { variables: { ...FIRST.variables, absent: "2" } },
  pulled: { variables: { ...FIRST.variables, pulled: "2" } },
  db: { connections: { db: "postgres://a:two@db/x" } },
  triggers: { triggers: [{ ...FIRST.triggers[0]!, metadata: 2 }] },
  env: {},
  home: {},
};

test.each<[string, () => unknown, string[]]>([
  ["nothing", () => context().log.info(context().taskId), []],
  ["one param", () => context().params.a, ["a"]],
  ["all params", () => [structuredClone(context().params), format(context().params)], ["a", "b"]],
  ["params that it returns", () => context().params, ["a", "b"]],
  ["a date that it then changes", () => context().logicalDate.setFullYear(1), ["date"]],
  ["the interval and isLatest", () => [context().dataInterval, context().isLatest], ["date", "latest"]],
  ["triggers", () => context().triggers, ["triggers"]],
  ["Variables", async () => [await variable.get("v"), await variable.get("absent").catch(() => 0)], ["v", "absent"]],
  ["a connection", async () => (await connection("db")).host, ["db"]],
  ["an XCom", () => context().xcom.pull({ task: "before" }), ["pulled"]],
  ["the environment", () => process.env.CACHE_TEST, ["env"]],
  ["the home folder", () => homedir(), ["home"]],
  ["a template's names", () => template("{{ ds }} {{ var.value.v }}").render(), ["date", "v"]],
  ["a template's pull", () => template("{{ ti.xcom_pull('before') }}").render(), ["pulled"]],
  ["its state", async () => (await context().state.set("k", 1), context().state.get("k")), []],
])("a task that reads %s", async (_, body, expected) => {
  const Cached = dagOf(body);
  const cacheFrom = await runDag(Cached, FIRST);
  expect(cacheFrom.task("work")).toMatchObject({
    state: "success",
    reason: "It missed the cache: it has no earlier result.",
  });
  // The edits that should not matter are made together, in one run.
  const others = Object.keys(EDITS).filter((name) => !expected.includes(name));
  for (const names of [others, ...expected.map((name) => [name])]) {
    vi.stubEnv("CACHE_TEST", names.includes("env") ? "set" : undefined);
    vi.stubEnv("HOME", names.includes("home") ? "/home/another" : HOME);
    const run = await runDag(
      Cached,
      Object.assign({ ...FIRST, cacheFrom }, ...names.map((name) => EDITS[name as "a"])),
    );
    expect([names, run.task("work").cached]).toEqual([names, names === others]);
    expect(run.result[0] === cacheFrom.result[0]).toBe(names === others);
  }
});

async function twice(Cached: ReturnType<typeof dagOf>, between?: () => unknown) {
  const first = await runDag(Cached, FIRST);
  await between?.();
  return [first.task("work"), (await runDag(Cached, { ...FIRST, cacheFrom: first })).task("work")] as const;
}

test("a hit has the keys and the label of its source, and fires onSuccess", async () => {
  const onSuccess = vi.fn();
  const body = async () => {
    context().label("mine");
    await context().xcom.push("id", randomUUID());
    return context().xcom.pull({ key: "id" });
  };
  const [first, second] = await twice(dagOf(body, { onSuccess }));
  expect(second).toMatchObject({ cached: true, result: first.result, xcoms: first.xcoms, label: "mine" });
  expect(onSuccess).toHaveBeenCalledTimes(2);
});

test("a hit updates its outlets with its source's metadata, and has its links", async () => {
  const body = () => (context().attach("rows", { count: 3 }), context().link("Report", "https://example.com/"));
  const Cached = dagOf(body, { outlets: ["rows"] });
  const db = await openDatabase(":memory:");
  onTestFinished(() => db.close());
  const { runId, task } = await runDagOn(db, Cached, { ...FIRST, cacheFrom: await runDag(Cached, FIRST) });
  expect(task("work").cached).toBe(true);
  expect(await db.all("SELECT run_id, metadata FROM asset_events")).toEqual([
    { run_id: runId, metadata: encode({ count: 3 }) },
  ]);
  const row = await db.get<{ notes: string }>("SELECT notes FROM instances WHERE run_id = ? AND task_id = 'work'", [
    runId,
  ]);
  expect(JSON.parse(row!.notes).links).toEqual([{ title: "Report", url: "https://example.com/" }]);
});

test("what cannot be repeated is not taken", async () => {
  expect((await twice(dagOf(() => context().runId)))[1].reason).toContain("context().runId changed");
  expect((await twice(dagOf(() => variable.set("x", "1"))))[0].reason).toContain("not kept, because it set a Variable");
  expect(
    (
      await twice(
        dagOf(() => 1, { cache: 5 }),
        () => sleep(10),
      )
    )[1].reason,
  ).toContain("older than");
  let calls = 0;
  expect((await twice(dagOf(() => calls++ > 0 || skip()))).map(({ state }) => state)).toEqual(["skipped", "success"]);
  const continuing = async () => {
    const { state } = context();
    if (await state.get("begun")) return 1;
    await state.set("begun", true);
    return notYet({ every: "1s" });
  };
  expect((await twice(dagOf(continuing)))[1]).toMatchObject({ state: "success", cached: false });
});

test("a branch and a short-circuit decide as their source did", async () => {
  @dag({ defaults: { cache: "1h" } })
  class Deciding {
    @task.branch()
    choose() {
      return "left";
    }
    @task.shortCircuit()
    left() {
      return false;
    }
    @task()
    right() {}
    @task()
    last() {}
    flow(this: Flow<Deciding>) {
      const left = this.left();
      chain(this.choose(), [left, this.right()]);
      chain(left, this.last());
    }
  }
  const run = await runDag(Deciding, { cacheFrom: await runDag(Deciding) });
  const endings = Object.fromEntries(run.tasks.map(({ id, cached, state }) => [id, cached ? "hit" : state]));
  expect(endings).toEqual({ choose: "hit", left: "hit", right: "skipped", last: "skipped" });
  const stubbed = await runDag(Deciding, { cacheFrom: run, stubs: { left: () => true } });
  expect(stubbed.task("last").state).toBe("success");
});
