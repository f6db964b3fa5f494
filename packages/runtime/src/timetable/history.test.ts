import { encode } from "@taskflow/sdk/codec";
import type { DagManifest, TaskManifest } from "@taskflow/sdk/manifest";
import { expect, test, vi } from "vitest";
import { deploy, rollBack, wasReplaced } from "../builds/deploys.js";
import { listBackfills } from "../queries/backfills.js";
import { getCalendar } from "../queries/calendar.js";
import { listDags } from "../queries/dags.js";
import { getRerun, listReruns } from "../queries/reruns.js";
import { listRuns } from "../queries/runs.js";
import { getGrid } from "../queries/summaries.js";
import { listXComs } from "../queries/xcoms.js";
import { deleteRun } from "../retention/retention.js";
import { createSecrets } from "../secrets/secrets.js";
import type { Store } from "../store.js";
import { backfillsWithTicks } from "../store/backfills.js";
import { setPaused } from "../store/schedules.js";
import { backfillSource } from "./backfill-source.js";
import { type BackfillRequest, createBackfill, retryBackfill } from "./backfills.js";
import { startRerun } from "./reruns.js";
import { emptyTask, GATE, january, Site, type TestDag } from "./test-support.js";

const DAILY = { id: "dag", schedule: { cron: "0 6 * * *" }, tasks: [GATE] };

async function setUp(dag: TestDag) {
  const site = await Site.at("10T06:30");
  await site.deploy(dag);
  const files = { removeRun: async () => {} };
  const store = { ...site.store, secrets: createSecrets(site.store.db), logs: files, blobs: files } as unknown as Store;
  const start = async (day: string, dagId = dag.id) => {
    const { runId } = await site.scheduler.trigger({ dagId, logicalDate: +january(`${day}T06:00`) });
    await site.settle();
    return runId;
  };
  const backfill = async (more: Partial<BackfillRequest> = {}) => {
    const started = await createBackfill(store.db, dag as DagManifest, {
      from: "2024-01-01",
      to: "2024-01-03",
      ...more,
    });
    await site.settle();
    return started;
  };
  const mark = async (runId: string, state: "success" | "failed" | "skipped", taskId = "gate") => {
    await site.scheduler.command(runId, { type: "mark", taskId, mapIndex: [], state, by: "test" });
    await site.settle();
  };
  const states = async (dagId = dag.id) =>
    (await site.runs(dagId)).map((run) => `${new Date(run.logical_date).getUTCDate()} ${run.state}`);
  return { site, store, start, backfill, mark, states };
}

const pastGate = (id: string, more = {}): TaskManifest => ({ ...GATE, id, options: { dependsOnPast: true, ...more } });

async function isHeld({ db }: Store, runId: string) {
  return !(await db.get("SELECT 1 FROM instances WHERE run_id = ? AND state = 'waiting'", [runId]));
}

test("dependsOnPast looks past a skipped date and a rename, until the failure is repaired", async () => {
  const { site, store, start, mark } = await setUp({ id: "dag", tasks: [pastGate("gate")] });
  const failed = await start("01");
  await mark(failed, "failed");
  await mark(await start("02"), "skipped");
  await site.deploy({ id: "new", formerly: ["dag"], tasks: [pastGate("load", { formerly: ["gate"] })] });
  const held = await start("03", "new");
  expect(await isHeld(store, held)).toBe(true);
  const { items } = await getGrid(store, { dagId: "new" });
  expect(items.slice(1)).toMatchObject([
    { states: { load: "skipped" } },
    { states: { load: "failed" }, formerIds: { load: "gate" } },
  ]);
  await expect(deleteRun(store, held)).rejects.toThrow("Cancel it first");
  await deleteRun(store, failed);
  await expect.poll(() => isHeld(store, held)).toBe(false);
});

test("waitFor finds a date that succeeded under former ids, and a catch-up does not repeat it", async () => {
  const up = { ...DAILY, catchup: true, startDate: "2024-01-09T00:00:00Z" };
  const { site, start, states } = await setUp({ ...up, tasks: [emptyTask()] });
  await site.serve();
  const waiter = { ...emptyTask(), kind: "waitFor", dagId: "new", task: "fetch" } as TaskManifest;
  const renamed = { ...emptyTask({ formerly: ["only"] }), id: "fetch" };
  await site.deploy({ ...up, id: "new", formerly: ["dag"], tasks: [renamed] }, { id: "down", tasks: [waiter] });
  await start("09", "down");
  await site.moveTo("11T06:00");
  expect([await states("down"), await states("new")]).toEqual([["9 success"], ["11 success"]]);
});

test("waitFor wakes when a run ends under an id whose rename was rolled back", async () => {
  const { site, start, mark, states } = await setUp({ id: "dag", tasks: [GATE] });
  await site.serve();
  await site.deploy({ id: "new", formerly: ["dag"], tasks: [GATE] });
  const awaited = await start("01", "new");
  const waiter = { ...emptyTask(), kind: "waitFor", dagId: "dag" } as TaskManifest;
  await site.deploy({ id: "dag", tasks: [GATE] }, { id: "down", tasks: [waiter] });
  await start("01", "down");
  await mark(awaited, "success");
  await expect.poll(() => states("down"), { timeout: 5000 }).toEqual(["1 success"]);
});

test("a backfill names the failed run that holds it, in one query however many wait", async () => {
  const { site, store, start, mark, backfill } = await setUp({ ...DAILY, tasks: [pastGate("gate")] });
  await site.serve();
  const failed = await start("01");
  await mark(failed, "failed");
  await backfill({ from: "2024-01-02", to: "2024-01-06", concurrency: 4 });
  await expect.poll(() => store.db.all("SELECT 1 FROM waits")).toHaveLength(4);
  const listed = async () => (await listBackfills(store.db)).items[0]!;
  const reads = [vi.spyOn(store.db, "get"), vi.spyOn(store.db, "all")];
  const { heldBy, counts } = await listed();
  expect([counts.running, heldBy]).toEqual([4, [{ runId: failed, logicalDate: january("01T06:00").toISOString() }]]);
  const queries = reads.flatMap(({ mock }) => mock.calls.map(([sql]) => sql));
  expect(queries.filter((sql) => /instances/.test(sql))).toHaveLength(1);
  await mark(failed, "success");
  expect((await listed()).heldBy).toEqual([]);
});

test("a pause holds the queued scheduled runs, but not one that a person starts", async () => {
  const { site, store, start, states } = await setUp({ ...DAILY, maxActiveRuns: 1 });
  await site.serve();
  for (const day of ["11", "12"]) await site.moveTo(`${day}T06:00`);
  await setPaused(store.db, "dag", true);
  await site.release("dag");
  await start("13");
  expect(await states()).toEqual(["11 success", "12 queued", "13 running"]);
  await site.release("dag");
  expect(await states()).toEqual(["11 success", "12 queued", "13 success"]);
  await setPaused(store.db, "dag", false);
  await expect.poll(states).toContain("12 running");
});

test("today's tick goes before a backfill's queued runs, and stays the DAG's last run", async () => {
  const { site, store, backfill, states } = await setUp({ ...DAILY, maxActiveRuns: 1 });
  await site.serve();
  await backfill({ concurrency: 2 });
  await site.moveTo("11T06:00");
  await site.release("dag");
  expect(await states()).toEqual(["1 success", "2 queued", "11 running", "3 queued"]);
  for (const approved of [false, true, true]) await site.release("dag", approved);
  expect((await listDags(store, { lastRun: "failed" })).items[0]!.recentRuns[0]!.state).toBe("failed");
  const first = await getGrid(store, { dagId: "dag", limit: 2 });
  const second = await getGrid(store, { dagId: "dag", cursor: first.next! });
  expect([...first.items, ...second.items].map((run) => run.logicalDate.slice(8, 10))).toEqual([
    "11",
    "03",
    "02",
    "01",
  ]);
});

test("a backfill that is sent twice is one, and a retry runs the dates whose newest run failed", async () => {
  const { site, store, backfill, states } = await setUp(DAILY);
  await site.serve();
  const first = await backfill({ idempotencyKey: "k" });
  for (let date = 0; date < 3; date++) await site.release("dag");
  expect((await backfill({ idempotencyKey: "k", rerun: true })).backfill!.backfillId).toBe(first.backfill!.backfillId);
  const ids = [await backfill({ rerun: true }), await backfill({ rerun: true })].map(
    (each) => each.backfill!.backfillId,
  );
  expect(ids[1]).toBe(ids[0]);
  for (const approved of [true, false, true]) await site.release("dag", approved);
  await retryBackfill(store, ids[0]!);
  await site.settle();
  await site.release("dag");
  expect((await states()).slice(3)).toEqual(["1 success", "2 failed", "3 success", "2 success"]);
  const { items } = await listRuns(store, { dagId: "dag" });
  expect(items.map((run) => run.repairedBy).filter(Boolean)).toEqual([items[0]!.runId]);
  expect((await getCalendar(store, "dag")).days[1]).toEqual({
    date: "2024-01-02",
    counts: { success: 2 },
    repaired: 1,
  });
});

test("a failure is repaired by a run under any other id that its DAG has had", async () => {
  const { site, store, start, mark } = await setUp({ id: "first", tasks: [GATE] });
  await site.serve();
  const failed = await start("01");
  await mark(failed, "failed");
  const rename = async (id: string, former: string) => {
    await site.deploy({ id, formerly: [former], tasks: [GATE] });
    await site.settle();
  };
  await rename("second", "first");
  const repair = await start("01", "second");
  await mark(repair, "success");
  await rename("third", "second");
  const { items } = await listRuns(store, { dagId: "third" });
  expect(items.map((run) => run.repairedBy ?? run.runId)).toEqual([repair, repair]);
});

test("a DAG's values are listed under all its ids", async () => {
  const { site, store, start } = await setUp({ id: "dag" });
  const runId = await start("01");
  await store.db.run("UPDATE instances SET value = ? WHERE run_id = ?", [encode(7), runId]);
  await site.deploy({ id: "new", formerly: ["dag"] });
  expect((await listXComs(store, { dagId: "new" })).items).toMatchObject([{ runId }]);
});

test("a backfill goes on across a rename and its rollback, and both ids list it and the reruns", async () => {
  const { site, store, backfill } = await setUp(DAILY);
  const shared = { ...store, project: { ...store.project, root: "." } };
  const upload = async (hash: string, dag: TestDag) => {
    const manifest = { ...(await store.builds.current())!, hash, dags: [{ classes: [], groups: [], ...dag }] };
    await deploy(shared, { manifest, files: new Map() } as never, { kind: "upload", author: "test" });
    await site.settle();
  };
  await upload("first", DAILY);
  await site.serve();
  await backfill({ concurrency: 1 });
  const renamed = { ...DAILY, id: "new", formerly: ["dag"] };
  await upload("renamed", renamed);
  const again = await createBackfill(store.db, renamed as DagManifest, { from: "2024-01-01", to: "2024-01-03" });
  expect(again.dates.map(({ skipped }) => skipped)).toEqual([true, true, true]);
  await site.release("dag");
  await site.moveTo("10T06:31");
  const { rerunId } = (await startRerun(store, "new", { from: "2024-01-01", to: "2024-01-01", tasks: ["gate"] }))!;
  await rollBack(shared, undefined, "test");
  await site.release("new");
  await site.moveTo("10T06:32");
  expect([await site.dates("dag"), await site.dates("new")]).toEqual([["01T06:00", "03T06:00"], ["02T06:00"]]);
  for (const dagId of ["dag", "new"]) {
    const { items } = await listBackfills(store.db, { dagId });
    expect(items).toMatchObject([{ backfillId: again.backfill!.backfillId, total: 3, error: null }]);
    expect((await listReruns(store.db, { dagId })).items).toMatchObject([{ rerunId }]);
    expect(await getRerun(store.db, rerunId, dagId)).toMatchObject({ rerunId });
  }
});

test("a backfill that a command drives follows a rename, and gives no date a second run", async () => {
  const { site, store, backfill } = await setUp({ ...DAILY, tasks: [emptyTask()] });
  await backfill();
  const [row] = await backfillsWithTicks(store.db);
  const first = { dagId: "dag", kind: "backfill", backfillId: row!.id, logicalDate: +january("01T06:00") } as const;
  await site.scheduler.trigger(first);
  await site.deploy({ ...DAILY, id: "new", formerly: ["dag"], tasks: [emptyTask()] });
  const step = backfillSource({ db: store.db, scheduler: site.scheduler }, row!, undefined);
  while ((await step(0)) === 0) await site.settle();
  expect([await site.dates("dag"), await site.dates("new")]).toEqual([["01T06:00"], ["02T06:00", "03T06:00"]]);
});

test("a server's start does not bring back a build that was uploaded and rolled back", async () => {
  const { store } = await setUp(DAILY);
  const shared = { ...store, project: { ...store.project, root: "." } };
  const send = async (hash: string, kind: "server" | "upload") => {
    const manifest = { ...(await store.builds.current())!, hash };
    await deploy(shared, { manifest, files: new Map() }, { kind, author: "test" });
  };
  const replaced = () => Promise.all(["good", "bad", "fixed"].map((hash) => wasReplaced(store, hash)));
  await send("good", "server");
  await send("bad", "upload");
  expect(await replaced()).toEqual([true, false, false]);
  await rollBack(shared, undefined, "test");
  expect(await replaced()).toEqual([true, true, false]);
});

test("a run with no next tick is no longer the latest once it is cleared after a later one", async () => {
  const { site, start } = await setUp({ id: "dag" });
  for (const runId of [await start("01"), await start("02")])
    await site.scheduler.command(runId, {
      type: "clear",
      taskId: "only",
      mapIndex: [],
      downstream: false,
      preview: false,
    });
  expect((await site.runs("dag")).map((run) => run.is_latest)).toEqual([0, 1]);
});

test("a deploy gives a renamed DAG its pause, and frees a former id that another DAG takes", async () => {
  const { site, store, start } = await setUp(DAILY);
  await start("01");
  await setPaused(store.db, "dag", true);
  const upload = async (hash: string, ...dags: TestDag[]) => {
    const whole = dags.map((dag) => ({ classes: [], groups: [], tasks: [GATE], ...dag }));
    const manifest = { ...(await store.builds.current())!, hash, dags: whole };
    const project = { ...store.project, root: "." };
    await deploy({ ...store, project }, { manifest, files: new Map() }, { kind: "upload", author: "test" });
  };
  const renamed = { ...DAILY, id: "new", formerly: ["dag"] };
  await upload("renamed", renamed);
  await site.serve();
  await site.moveTo("11T06:30");
  expect(await site.dates("new")).toEqual([]);
  expect((await listRuns(store, { dagId: "new" })).items).toHaveLength(1);
  await upload("reused", renamed, { id: "dag" });
  expect((await listRuns(store, { dagId: "new" })).items).toEqual([]);
});

test("a rollback across a rename keeps the pause and repeats no date, and so does the next deploy", async () => {
  const daily = { ...DAILY, catchup: true, startDate: "2024-01-10T00:00:00Z", tasks: [emptyTask()] };
  const { site, store } = await setUp(daily);
  const shared = { ...store, project: { ...store.project, root: "." } };
  const upload = async (hash: string, dag: TestDag) => {
    const manifest = { ...(await store.builds.current())!, hash, dags: [{ classes: [], groups: [], ...dag }] };
    await deploy(shared, { manifest, files: new Map() } as never, { kind: "upload", author: "test" });
  };
  const ran = async () =>
    (await listRuns(store, { dagId: "dag" })).items.map((run) => `${run.logicalDate.slice(8, 10)} ${run.dagId}`).sort();
  const renamed = { ...daily, id: "new", formerly: ["dag"] };
  await upload("first", daily);
  await site.serve();
  await upload("renamed", renamed);
  await site.moveTo("11T06:30");
  expect(await ran()).toEqual(["10 dag", "11 new"]);

  await setPaused(store.db, "new", true);
  await rollBack(shared, undefined, "test");
  await site.moveTo("12T06:30");
  expect((await listDags(store, {})).items).toMatchObject([{ dagId: "dag", paused: true }]);
  await setPaused(store.db, "dag", false);
  await site.settle();
  expect(await ran()).toEqual(["10 dag", "11 new", "12 dag"]);

  await upload("again", renamed);
  await site.moveTo("13T06:30");
  expect(await ran()).toEqual(["10 dag", "11 new", "12 dag", "13 new"]);
});

test("a list of runs reads the ends of a period as a backfill does", async () => {
  const { store, start } = await setUp(DAILY);
  for (const day of ["01", "02"]) await start(day);
  const count = async (to: string) => (await listRuns(store, { dagId: "dag", to })).items.length;
  expect([await count("2024-01-02 05:00"), await count("2024-01-02")]).toEqual([1, 2]);
});
