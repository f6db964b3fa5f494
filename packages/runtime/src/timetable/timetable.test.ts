import type { DagManifest } from "@taskflow/sdk/manifest";
import { describe, expect, test } from "vitest";
import { scheduleStatuses } from "../queries/schedules.js";
import { setPaused } from "../store/schedules.js";
import type { Store } from "../store.js";
import { repeatOf } from "./repeat.js";
import { emptyTask, GATE, january, Site, type TestDag } from "./test-support.js";
import { readTriggers } from "../store/asset-cursor.js";

const hourly = { id: "dag", schedule: { cron: "@hourly" } };
const since = (time: string) => ({ startDate: january(time).toISOString() });

async function serving(...dags: TestDag[]) {
  const site = await Site.at("10T06:30");
  await site.deploy(...dags);
  await site.serve();
  return site;
}

test('under newDags: "paused", a schedule starts nothing until it is unpaused, and a known one goes on', async () => {
  const site = await serving({ ...hourly, id: "known" });
  const { db } = site.store;
  site.config = { newDags: "paused" };
  await setPaused(db, "early", false);
  const dags = ["known", "new", "early"].map((id) => ({ ...hourly, id }));
  const statusOf = await scheduleStatuses(db, Date.now(), site.config);
  expect(dags.map((dag) => statusOf(dag as DagManifest).paused)).toEqual([false, true, false]);
  await site.deploy(...dags);
  await site.moveTo("10T07:30");
  await setPaused(db, "new", false);
  await site.deploy(...dags);
  await site.moveTo("10T08:00");
  const both = ["10T07:00", "10T08:00"];
  expect(await Promise.all(dags.map(({ id }) => site.dates(id)))).toEqual([both, ["10T08:00"], both]);
});

describe("without catchup", () => {
  test("deploying starts nothing, and each tick then makes one run", async () => {
    const site = await serving({ ...hourly, ...since("01T00:00") });
    await site.moveTo("10T06:59:59.999");
    expect(await site.runs("dag")).toEqual([]);
    await site.moveTo("10T07:00");
    expect(await site.runs("dag")).toMatchObject([
      {
        kind: "scheduled",
        state: "success",
        is_latest: 1,
        logical_date: +january("10T07:00"),
        interval_start: +january("10T06:00"),
      },
    ]);
  });

  test("a worker is warmed shortly before a tick", async () => {
    const site = await serving({
      ...hourly,
      tasks: [{ ...emptyTask(), kind: "task", code: { class: 0, method: "run" } }],
    });
    expect(site.warmed).toEqual([]);
    await site.moveTo("10T06:59:58");
    expect([site.warmed, await site.runs("dag")]).toEqual([["dag"], []]);
  });

  test("of the ticks missed while the server was down or asleep, the latest runs", async () => {
    const site = await serving(hourly);
    await site.stop();
    await site.moveTo("10T09:30");
    await site.serve();
    await site.moveTo("10T12:30");
    expect(await site.dates("dag")).toEqual(["10T09:00", "10T12:00"]);
    const missed = { count: 4, from: +january("10T10:00"), to: +january("10T11:00") };
    expect((await scheduleStatuses(site.store.db))(hourly as DagManifest).missed).toEqual(missed);
  });

  test("a missed tick is counted once among servers, however long the gap, and one that has a run is not", async () => {
    const often = { id: "dag", schedule: { every: 1000 } };
    const site = await serving(often);
    await site.moveTo("10T06:30:03");
    await site.stop();
    // As after a crash, before the last ticks were stored.
    await site.store.db.run("UPDATE schedules SET last_tick = NULL");
    await site.moveTo("11T06:30:03");
    await Promise.all([site.serve(), site.serve()]);
    const missed = { count: 86_399, from: +january("10T06:30:04"), to: +january("11T06:30:02") };
    expect((await scheduleStatuses(site.store.db))(often as DagManifest).missed).toEqual(missed);
  });

  test("a server that is only a little late skips no tick", async () => {
    const site = await serving({ id: "dag", schedule: { every: 1000 } });
    await site.moveTo("10T06:30:03");
    expect(await site.runs("dag")).toHaveLength(4);
  });

  test("a pause holds across a restart, and unpausing starts nothing in the past", async () => {
    const site = await serving(hourly);
    await setPaused(site.store.db, "dag", true);
    await site.moveTo("10T07:00");
    await site.stop();
    await site.serve();
    await site.moveTo("10T08:30");
    expect((await scheduleStatuses(site.store.db))(hourly as DagManifest)).toEqual({ paused: true });
    await setPaused(site.store.db, "dag", false);
    await site.settle();
    await site.moveTo("10T09:00");
    expect(await site.dates("dag")).toEqual(["10T09:00"]);
  });

  test("a new build's schedules apply from then on", async () => {
    const site = await serving(hourly, { ...hourly, id: "removed" });
    await site.moveTo("10T06:50");
    await site.deploy({ id: "dag", schedule: { cron: "45 * * * *" } });
    await site.moveTo("10T07:45");
    await site.deploy({ ...hourly, id: "removed" });
    expect([await site.dates("dag"), await site.dates("removed")]).toEqual([["10T07:45"], []]);
  });
});

describe("with catchup", () => {
  test("every tick from startDate to endDate runs, in order, and only the last is the latest", async () => {
    const site = await serving({
      ...hourly,
      ...since("10T03:00"),
      endDate: january("10T05:00").toISOString(),
      catchup: true,
    });
    expect(await site.dates("dag")).toEqual(["10T03:00", "10T04:00", "10T05:00"]);
    expect((await site.runs("dag")).map((run) => run.is_latest)).toEqual([0, 0, 1]);
  });

  test("a backlog is worked off no faster than runs end, and goes on after a pause", async () => {
    const site = await serving({ ...hourly, ...since("01T00:00"), catchup: true, maxActiveRuns: 2, tasks: [GATE] });
    await site.release("dag");
    await setPaused(site.store.db, "dag", true);
    await site.release("dag");
    expect(await site.dates("dag")).toEqual(["01T00:00", "01T01:00", "01T02:00"]);
    await setPaused(site.store.db, "dag", false);
    await site.settle();
    expect((await site.dates("dag")).slice(3)).toEqual(["01T03:00"]);
  });

  test("runs that were removed from the store are not made again", async () => {
    const site = await serving({ ...hourly, ...since("10T03:00"), catchup: true });
    await site.stop();
    await site.store.db.run("DELETE FROM runs");
    await site.serve();
    expect(await site.runs("dag")).toEqual([]);
  });
});

describe("faults", () => {
  test("several servers make one run for each tick", async () => {
    const site = await serving({ ...hourly, ...since("09T00:00"), catchup: true });
    await site.serve();
    await site.serve();
    await site.moveTo("11T00:00");
    const dates = await site.dates("dag");
    expect([dates.length, new Set(dates).size]).toEqual([49, 49]);
  });

  test("a server that dies between creating a run and noting it does not make a second", async () => {
    const site = await Site.at("10T06:30");
    await site.deploy(hourly);
    await site.serve((request) => site.scheduler.trigger(request).then(() => Promise.reject(new Error("killed"))));
    await site.moveTo("10T07:00");
    await site.stop();
    await site.serve();
    expect(await site.dates("dag")).toEqual(["10T07:00"]);
  });

  test("a DAG that cannot start stops no other, says why, and runs once it can", async () => {
    const tasks = [
      { ...emptyTask({ pool: "gpu" }), kind: "task" as const, code: { class: 0, method: "run" }, upstream: ["gate"] },
    ];
    const bad = { ...hourly, id: "bad", tasks: [GATE, ...tasks] };
    const site = await serving({ id: "unreadable", schedule: { cron: "nonsense" } }, bad, hourly);
    const errorOfBad = async () => (await scheduleStatuses(site.store.db))(bad as DagManifest).error;
    await site.moveTo("10T07:00");
    expect([await site.dates("dag"), site.errors]).toEqual([["10T07:00"], ["unreadable", "bad"]]);
    expect(await errorOfBad()).toContain('the pool "gpu", which does not exist');
    await site.store.db.run("INSERT INTO pools (name, slots) VALUES ('gpu', 1)");
    await site.moveTo("10T07:05");
    expect([await site.dates("bad"), await errorOfBad()]).toEqual([["10T07:00"], undefined]);
  });
});

describe("assets", () => {
  const producer = (id: string) => ({ id, tasks: [emptyTask({ outlets: [`db://${id}`] })] });
  const consumer = (...ids: string[]) => ({ id: "consumer", schedule: { assets: ids.map((id) => `db://${id}`) } });
  async function update(site: Site, ...dagIds: string[]) {
    for (const dagId of dagIds) await site.scheduler.trigger({ dagId });
    await site.settle();
    return (await site.runs("consumer")).length;
  }

  test("each run that updates an asset starts one run, however many servers there are", async () => {
    const site = await serving(producer("a"), consumer("a"));
    await site.serve();
    expect(await update(site, "a", "a", "a")).toBe(3);
    expect(await site.runs("consumer")).toMatchObject(
      Array.from({ length: 3 }, () => ({ kind: "asset", state: "success" })),
    );
  });

  test("a DAG on several assets waits until each has been updated", async () => {
    const site = await serving(producer("a"), producer("b"), consumer("a", "b"));
    expect([
      await update(site, "a", "a"),
      await update(site, "b"),
      await update(site, "b"),
      await update(site, "a"),
    ]).toEqual([0, 1, 1, 2]);
    const triggers = await Promise.all(
      (await site.runs("consumer")).map(({ run_id }) => readTriggers(site.store.db, run_id)),
    );
    expect(triggers.map((rows) => rows.map(({ dag_id }) => dag_id).join(""))).toEqual(["aab", "ba"]);

    const again = await repeatOf(site.store as Store, "consumer", (await site.runs("consumer"))[0]!.run_id, {});
    const { runId } = await site.scheduler.trigger({ ...again, dagId: "consumer" });
    expect(await readTriggers(site.store.db, runId)).toEqual(triggers[0]);
  });

  test("conditions nest, and a cron beside them ticks on its own", async () => {
    const assets = { any: ["db://a", ["db://b", { any: ["db://c", "db://d"] }]] };
    const site = await serving(...["a", "b", "c", "d"].map(producer), {
      id: "consumer",
      schedule: { assets, cron: "@hourly" },
    });
    const counts = [];
    for (const id of "acdbb") counts.push(await update(site, id));
    expect(counts).toEqual([1, 1, 1, 2, 2]);
    await site.moveTo("10T07:00");
    await update(site, "d");
    expect((await site.runs("consumer")).map(({ kind }) => kind)).toEqual(["asset", "asset", "scheduled", "asset"]);
  });

  test("the updates of one run that wait together make one run", async () => {
    const [task] = producer("a").tasks;
    const site = await serving({ id: "a", tasks: [task!, { ...task!, id: "second" }] }, consumer("a"));
    expect(await update(site, "a")).toBe(1);
  });

  test("updates wait out a pause or a stopped server, but those before the deploy do not count", async () => {
    const site = await Site.at("10T06:30");
    await site.deploy(producer("a"));
    await update(site, "a");
    await site.moveTo("10T06:31");
    await site.deploy(producer("a"), consumer("a"));
    await update(site, "a");
    await site.serve();
    await setPaused(site.store.db, "consumer", true);
    expect(await update(site, "a")).toBe(1);
    await setPaused(site.store.db, "consumer", false);
    expect(await update(site)).toBe(2);
  });

  test.each(["before", "after"])(
    "a server that dies %s it creates the run neither loses nor doubles it",
    async (when) => {
      const site = await Site.at("10T06:30");
      await site.deploy(producer("a"), consumer("a"));
      await site.serve(async (request) => {
        if (when === "after") await site.scheduler.trigger(request);
        throw new Error("killed");
      });
      await update(site, "a", "a");
      await site.stop();
      await site.serve();
      expect(await update(site)).toBe(2);
    },
  );
});

test("@once runs once, however late, across pauses, restarts and changes to the DAG", async () => {
  const once = { schedule: { cron: "@once" } };
  const dags = [
    { ...once, id: "past", ...since("01T00:00") },
    { ...once, id: "future", ...since("11T00:00") },
    { ...once, id: "undated" },
  ];
  const site = await serving(...dags);
  await site.stop();
  await site.moveTo("12T00:00");
  await setPaused(site.store.db, "undated", true);
  await setPaused(site.store.db, "undated", false);
  await site.deploy(...dags.map((dag) => ({ ...dag, timezone: "Asia/Tokyo", catchup: true })));
  await site.serve();
  expect(await Promise.all(dags.map(({ id }) => site.dates(id)))).toEqual([["01T00:00"], ["11T00:00"], ["10T06:30"]]);
  for (const { id } of dags) for (const run of await site.runs(id)) expect(run.interval_start).toBe(run.logical_date);
});

test("a day that is left out is not caught up, missed or waited for, and the next interval covers it", async () => {
  const schedule = { cron: "@daily", except: ["01-08", "2024-01-12"] };
  const past = {
    id: "past",
    schedule,
    catchup: true,
    ...since("07T00:00"),
    tasks: [emptyTask({ dependsOnPast: true })],
  };
  const site = await serving(past, { id: "dag", schedule });
  await site.stop();
  await site.moveTo("14T01:00");
  await site.serve();
  expect(await site.dates("past")).toEqual(["07", "09", "10", "11", "13", "14"].map((day) => `${day}T00:00`));
  const runs = await site.runs("past");
  expect(runs.map(({ state }) => state)).toEqual(Array(6).fill("success"));
  expect(runs.slice(1).map((run) => run.interval_start)).toEqual(runs.slice(0, -1).map((run) => run.logical_date));
  const { missed } = (await scheduleStatuses(site.store.db))({ id: "dag", schedule } as DagManifest);
  expect(missed).toEqual({ count: 2, from: +january("11T00:00"), to: +january("13T00:00") });
});
