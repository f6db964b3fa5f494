import type { DagManifest } from "@taskflow/sdk/manifest";
import { afterAll, beforeAll, expect, test } from "vitest";
import { describeWith, startPostgres, type TestServer } from "../../../../test/support/servers.js";
import { cancelBackfill } from "./backfill-source.js";
import { createBackfill } from "./backfills.js";
import { listAssetWaits } from "../queries/asset-waits.js";
import { listAssetEvents } from "../queries/assets.js";
import { getBackfill, listBackfills } from "../queries/backfills.js";
import { scheduleStatuses } from "../queries/schedules.js";
import { createSecrets } from "../secrets/secrets.js";
import type { Store } from "../store.js";
import { saveUpdate } from "../store/asset-updates.js";
import { deleteUnused } from "../store/retention.js";
import { setPaused } from "../store/schedules.js";
import { emptyTask, GATE, january, Site } from "./test-support.js";

describeWith("postgres", "the timetable on PostgreSQL", () => {
  let server: TestServer;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server.close());

  test("two servers share a catch-up, its asset updates and a backfill", async () => {
    const site = await Site.at("10T06:30", server.url);
    const { db } = site.store;
    const eventually = <T>(read: () => Promise<T>) => expect.poll(() => site.settle().then(read));
    const schedule = { cron: "@hourly" };
    const gated = { id: "gated", schedule, tasks: [GATE] } as DagManifest;
    await site.deploy(
      {
        id: "producer",
        schedule,
        catchup: true,
        startDate: january("09T01:00").toISOString(),
        tasks: [emptyTask({ outlets: ["a"] })],
      },
      { id: "consumer", schedule: { assets: ["a"] } },
      { id: "dated", schedule: { assets: { any: ["a", "b"] }, perDate: true } },
      gated,
    );
    await Promise.all([site.serve(), site.serve()]);
    await eventually(async () => (await site.runs("consumer")).length).toBe(30);
    await eventually(async () => (await site.dates("dated")).sort()).toEqual(await site.dates("producer"));
    const update = {
      uri: "a",
      logical_date: january("09T01:00").getTime(),
      interval_start: 0,
      metadata: null,
      created_at: 0,
    };
    await setPaused(db, "consumer", true);
    await saveUpdate(db, "repair", update);
    await eventually(async () => (await site.dates("dated")).slice(30)).toEqual(["09T01:00"]);
    await deleteUnused(db, 1);
    const store = { ...site.store, secrets: createSecrets(db) } as Store;
    expect((await listAssetEvents(store, { limit: 1 })).items).toMatchObject([
      { dagId: null, started: [{ dagId: "dated" }] },
    ]);
    expect((await listAssetWaits(store, "consumer")).items[0]!.text).toBe("Has its updates, and the DAG is paused.");
    await eventually(async () => (await listAssetWaits(store, "dated")).items).toEqual([]);

    await setPaused(db, "gated", true);
    expect((await scheduleStatuses(db))(gated).paused).toBe(true);
    const { backfill } = await createBackfill(db, gated, { from: "2024-01-01", to: "2024-01-01", concurrency: 2 });
    const counts = async () => (await getBackfill(db, backfill!.backfillId)).counts;
    await eventually(counts).toEqual({ running: 2, queued: 22 });
    await cancelBackfill(db, site.scheduler, backfill!.backfillId);
    await eventually(counts).toEqual({ cancelled: 24 });

    await site.stop();
    expect((await listBackfills(db)).items).toHaveLength(1);
    expect([(await site.runs("producer")).length, (await site.runs("consumer")).length, site.errors]).toEqual([
      30,
      30,
      [],
    ]);
  });
});
