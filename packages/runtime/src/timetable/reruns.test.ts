import type { TaskManifest } from "@taskflow/sdk/manifest";
import { expect, test } from "vitest";
import { getRerun } from "../queries/reruns.js";
import type { Store } from "../store.js";
import { cancelRerun, driveRerun } from "./rerun-source.js";
import { previewRerun, type RerunRequest, startRerun } from "./reruns.js";
import { emptyTask, GATE, january, Site } from "./test-support.js";

const inGroup = (id: string): TaskManifest => ({ ...emptyTask(), id: `load.${id}`, group: "load" });
const DAG = {
  id: "dag",
  groups: [{ id: "load" }],
  tasks: [inGroup("a"), inGroup("b"), { ...GATE, upstream: ["load.a"] }],
};
const PERIOD = { from: "2024-01-01", to: "2024-01-03" };

/** Runs for the 3rd, the 2nd (which failed), the 1st and the 4th, and then a new build. */
async function setUp() {
  const site = await Site.at("10T06:30");
  await site.deploy(DAG);
  for (const day of ["03", "02", "01", "04"]) {
    await site.scheduler.trigger({ dagId: "dag", logicalDate: +january(`${day}T06:00`) });
    await site.settle();
    await site.release("dag", day !== "02");
  }
  await site.deploy(DAG);
  const store = site.store as Store;
  const start = async (more: Partial<RerunRequest>) => {
    const { rerunId } = (await startRerun(store, "dag", { ...PERIOD, ...more }))!;
    await site.settle();
    return rerunId;
  };
  const states = async () =>
    (await site.runs("dag"))
      .sort((a, b) => a.logical_date - b.logical_date)
      .map((run) => `${run.state} ${Number(run.build)}`);
  return { site, store, start, states };
}

test("a preview counts the instances of tasks, groups, globs and failures, and names the builds", async () => {
  const { site, store, states } = await setUp();
  const preview = (more: Partial<RerunRequest>) => previewRerun(store, site.scheduler, "dag", { ...PERIOD, ...more });
  const counts = async (more: Partial<RerunRequest>) => (await preview(more)).runs.map((run) => run.instances);
  expect(await counts({})).toEqual([3, 3, 3]);
  expect(await counts({ tasks: ["load"] })).toEqual([2, 2, 2]);
  expect(await counts({ tasks: ["*.b", "ga?e"] })).toEqual([2, 2, 2]);
  expect(await counts({ tasks: ["load.a"], downstream: true })).toEqual([2, 2, 2]);
  expect(await counts({ onlyFailed: true })).toEqual([1]);
  expect(await counts({ onlyFailed: true, tasks: ["load", "gate"] })).toEqual([1]);
  expect(await counts({ onlyFailed: true, tasks: ["load"] })).toEqual([]);
  expect((await preview({})).moves.map(({ from, to }) => [+from, +to])).toEqual([[1, 2]]);
  expect((await preview({ original: true })).moves).toEqual([]);
  await expect(preview({ tasks: ["lod"] })).rejects.toThrow('Did you mean "load"');
  expect(await states()).toEqual(["success 1", "failed 1", "success 1", "success 1"]);
});

test("two servers open each run once, oldest first and within the concurrency, and go on after a restart", async () => {
  const { site, store, start, states } = await setUp();
  await site.serve();
  await site.serve();
  const id = await start({ tasks: ["gate"], concurrency: 1 });
  expect(await start({ tasks: ["gate"], concurrency: 1 })).toBe(id);
  expect(await states()).toEqual(["running 2", "failed 1", "success 1", "success 1"]);
  await site.stop();
  await site.release("dag");
  await site.serve();
  for (const approved of [true, false]) await site.release("dag", approved);
  expect(await states()).toEqual(["success 2", "success 2", "failed 2", "success 1"]);
  expect(await getRerun(store.db, id)).toMatchObject({
    done: true,
    counts: { success: 2, failed: 1 },
    stale: 0,
    problems: [{ refusal: null }],
  });
  expect(await store.db.get("SELECT max(attempt) AS most FROM instances")).toEqual({ most: 2 });
});

test("a cancel ends the active runs and leaves the others as they were", async () => {
  const { site, store, start, states } = await setUp();
  await site.serve();
  const id = await start({ concurrency: 1, original: true });
  await cancelRerun(store.db, site.scheduler, id);
  await site.settle();
  expect(await states()).toEqual(["cancelled 1", "failed 1", "success 1", "success 1"]);
  expect(await getRerun(store.db, id)).toMatchObject({ done: true, counts: { cancelled: 3 } });
});

test("a run that cannot move to the current build counts as failed, with the reason", async () => {
  const { site, store, start } = await setUp();
  const id = await start({ tasks: ["load"] });
  await site.deploy({ id: "other" });
  const { counts, problems } = await driveRerun(store, site.scheduler, id);
  expect([counts, problems[0]!.refusal]).toEqual([{ failed: 3 }, expect.stringContaining("--original")]);
});

test("a run that dependsOnPast holds waits for its turn, and a rerun keeps its outcome", async () => {
  const site = await Site.at("10T06:30");
  const starts = { kind: "triggerDag", dagId: "other", wait: false, args: [], options: { dependsOnPast: true } };
  const held = { ...starts, id: "held", upstream: [GATE.id] } as TaskManifest;
  await site.deploy({ id: "dag", tasks: [GATE, held] }, { id: "other" });
  for (const day of ["01", "02"]) {
    await site.scheduler.trigger({ dagId: "dag", logicalDate: +january(`${day}T06:00`) });
    await site.settle();
    await site.release("dag", day !== "01");
  }
  const { db } = site.store;
  const { rerunId } = (await startRerun(site.store as Store, "dag", PERIOD))!;
  const [first] = await site.runs("dag");
  await site.scheduler.command(first!.run_id, { type: "resume", rerunId });
  await site.settle();
  await site.release("dag");
  const attempts = () => db.all("SELECT attempt FROM instances WHERE task_id = 'held' ORDER BY run_id");
  expect(await attempts()).toEqual([{ attempt: 1 }]);
  await site.serve();
  await site.settle();
  await site.release("dag");
  expect(await attempts()).toEqual([{ attempt: 1 }, { attempt: 1 }]);

  await site.scheduler.command(first!.run_id, { type: "clear", taskId: GATE.id, mapIndex: [], downstream: false });
  await site.settle();
  expect(await getRerun(db, rerunId)).toMatchObject({ counts: { success: 2 }, done: true });
});
