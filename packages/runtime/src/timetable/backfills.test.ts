import type { DagManifest } from "@taskflow/sdk/manifest";
import { expect, test } from "vitest";
import { cancelBackfill, driveBackfill } from "./backfill-source.js";
import { type BackfillRequest, createBackfill } from "./backfills.js";
import { getBackfill, listBackfills } from "../queries/backfills.js";
import { GATE, Site, type TestDag } from "./test-support.js";

async function setUp(more: Partial<TestDag> = {}) {
  const site = await Site.at("10T06:30");
  const dag = { id: "dag", schedule: { cron: "0 6 * * *" }, ...more } as DagManifest;
  await site.deploy(dag);
  const create = async (request: Partial<BackfillRequest> = {}) => {
    const started = await createBackfill(site.store.db, dag, { from: "2024-01-01", to: "2024-01-04", ...request });
    await site.settle();
    return { ...started, id: started.backfill?.backfillId ?? "" };
  };
  return { site, db: site.store.db, dag, create };
}

test("a dry run lists the dates in the DAG's zone, up to the end of the last day, and stores nothing", async () => {
  const { db, create } = await setUp({ timezone: "Asia/Tokyo" });
  const { dates, backfill } = await create({ to: "2024-01-02", dryRun: true });
  expect(dates.map(({ logicalDate }) => logicalDate)).toEqual(["2023-12-31T21:00:00.000Z", "2024-01-01T21:00:00.000Z"]);
  expect([backfill, (await listBackfills(db)).items]).toEqual([null, []]);
});

test("a server runs the dates in order within the concurrency, and goes on after a restart", async () => {
  const { site, db, create } = await setUp({ tasks: [GATE] });
  await site.serve();
  const { id } = await create({ concurrency: 2 });
  expect(await getBackfill(db, id)).toMatchObject({ total: 4, counts: { running: 2, queued: 2 }, done: false });
  await site.stop();
  await site.release("dag");
  await site.serve();
  for (const approved of [false, true, true]) await site.release("dag", approved);
  expect(await site.dates("dag")).toEqual(["01T06:00", "02T06:00", "03T06:00", "04T06:00"]);
  expect((await listBackfills(db, { dagId: "dag" })).items).toMatchObject([
    { counts: { success: 3, failed: 1 }, done: true },
  ]);

  const skipped = async (rerun: boolean) => (await create({ rerun, dryRun: true })).dates.map((date) => date.skipped);
  expect(await skipped(false)).toEqual([true, false, true, true]);
  expect(await skipped(true)).toEqual([false, false, false, false]);
});

test("a second backfill leaves out the dates that the first has yet to run", async () => {
  const { create } = await setUp();
  await create();
  expect((await create({ to: "2024-01-05" })).backfill?.total).toBe(1);
});

test("with no server, driveBackfill runs it and reports progress", async () => {
  const { site, db, dag, create } = await setUp();
  const { id } = await create({ to: "2030-01-01", concurrency: 3 });
  const progress: boolean[] = [];
  const ended = await driveBackfill(db, site.scheduler, dag, id, { onProgress: ({ done }) => progress.push(done) });
  expect([ended.counts, progress.at(0), progress.at(-1)]).toEqual([{ success: 10 }, false, true]);
  expect((await site.runs("dag")).map((run) => run.is_latest).join("")).toBe("0000000001");
});

test("a cancel ends the active runs and starts no more", async () => {
  const { site, db, create } = await setUp({ tasks: [GATE] });
  await site.serve();
  const { id } = await create({ concurrency: 1 });
  await cancelBackfill(db, site.scheduler, id);
  await site.settle();
  expect(await getBackfill(db, id)).toMatchObject({ counts: { cancelled: 4 }, done: true });
  expect(await site.runs("dag")).toHaveLength(1);
});

test("wrong params end it with the reason", async () => {
  const { site, db, dag, create } = await setUp();
  const { id } = await create({ params: { user: "kk" } });
  expect(await driveBackfill(db, site.scheduler, dag, id)).toMatchObject({
    counts: { cancelled: 4 },
    error: expect.stringContaining("params.user"),
  });
});

test.each<[Partial<TestDag>, Partial<BackfillRequest>, RegExp]>([
  [{ schedule: undefined }, {}, /has no time schedule/],
  [{}, { from: "yesterday" }, /"from" must be an ISO date/],
  [{}, { from: "2024-01-09" }, /ends .* before it starts/],
  [{}, { from: "2024-02-01", to: "2024-02-03" }, /only ticks in the past/],
  [{}, { concurrency: 0 }, /whole number/],
  [{ schedule: { every: 1 } }, {}, /at most 50,000 ticks/],
])("%j with %j is refused", async (dag, request, message) => {
  await expect((await setUp(dag)).create(request)).rejects.toThrow(message);
});
