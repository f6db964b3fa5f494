import { type AssetTerm, urisOf } from "@taskflow/sdk/assets";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { listAssetWaits } from "../queries/asset-waits.js";
import type { Store } from "../store.js";
import { readTriggers } from "../store/asset-cursor.js";
import { saveUpdate } from "../store/asset-updates.js";
import type { Database } from "../store/database.js";
import { deleteUnused } from "../store/retention.js";
import { nameAssets } from "../store/schema/asset-names.js";
import { setPaused } from "../store/schedules.js";
import { emptyTask, GATE, january, Site, type TestDag } from "./test-support.js";

const DAY = 86_400_000;
const day = (number: number) => january("01T00:00").getTime() + (number - 1) * DAY;
const producer = (id: string): TestDag => ({ id, tasks: [emptyTask({ outlets: [id] })] });
const consumer = { id: "consumer", schedule: { assets: ["a", "b"], perDate: true as const } };

async function serving(...dags: TestDag[]) {
  const site = await Site.at("20T06:30");
  await site.deploy(...dags);
  await site.serve();
  const produce = async (dagId: string, ...days: number[]) => {
    for (const each of days)
      await site.scheduler.trigger({
        dagId,
        logicalDate: day(each),
        intervalStart: day(each - 1),
        latestUntil: day(each + 1),
      });
    await site.settle();
    return (await site.dates("consumer")).map((date) => Number(date.slice(0, 2)));
  };
  const waits = async () => (await listAssetWaits(site.store as Store, "consumer")).items;
  return { site, produce, waits };
}

test("an update and a build that 0.1.0 stored with a password in the URI still count", async () => {
  const [old, name] = ["postgres://etl:hush@db/shop", "postgres://db/shop"];
  const { site, produce } = await serving(producer("b"), { id: "consumer", schedule: { assets: [old, "b"] } });
  const { db } = site.store;
  for (const uri of [old, old.replace("etl", "other")])
    await saveUpdate(db, "once", { uri, logical_date: 0, interval_start: 0, metadata: null, created_at: Date.now() });
  await db.transaction(nameAssets);
  expect(await produce("b", 1)).toHaveLength(1);
  const triggers = await readTriggers(db, (await site.runs("consumer"))[0]!.run_id);
  expect(triggers.map(({ uri }) => uri)).toEqual([name, "b"]);
});

describe("perDate", () => {
  test("runs a date once all assets have it, with its interval, and again after a repair", async () => {
    const { site, produce, waits } = await serving(producer("a"), producer("b"), consumer);
    expect(await produce("a", 1, 2, 3, 20)).toEqual([]);
    expect(await produce("b", 3, 4)).toEqual([3]);
    expect(await produce("b", 1, 20)).toEqual([3, 1, 20]);
    expect(await site.runs("consumer")).toMatchObject([
      { kind: "asset", logical_date: day(3), interval_start: day(2), is_latest: 0 },
      { logical_date: day(1), interval_start: day(0), is_latest: 0 },
      { is_latest: 1 },
    ]);
    expect(await waits()).toEqual([
      { logicalDate: "2024-01-04T00:00:00.000Z", updated: ["b"], missing: ["a"], text: "Waits for an update of a." },
      { logicalDate: "2024-01-02T00:00:00.000Z", updated: ["a"], missing: ["b"], text: "Waits for an update of b." },
    ]);

    await deleteUnused(site.store.db, Number.MAX_SAFE_INTEGER);
    await site.moveTo("20T06:31");
    const [first] = await site.runs("a");
    await site.scheduler.command(first!.run_id, { type: "clear", taskId: "only", mapIndex: [], downstream: false });
    expect(await produce("a")).toEqual([3, 1, 20, 1]);
    const triggers = await readTriggers(site.store.db, (await site.runs("consumer"))[3]!.run_id);
    expect(triggers.map(({ uri }) => uri)).toEqual(["b", "a"]);
  });

  test("waits until a run has updated all that it will, and holds up no other date", async () => {
    const late = { ...emptyTask({ outlets: ["a"] }), id: "late", upstream: ["gate"] };
    const slow = { id: "slow", tasks: [emptyTask({ outlets: ["a"] }), GATE, late] };
    const { site, produce, waits } = await serving(slow, producer("a"), producer("b"), consumer);
    await produce("b", 1, 2);
    await produce("slow", 1);
    expect(await produce("a", 2)).toEqual([2]);
    expect(await waits()).toMatchObject([{ missing: ["a"], text: "A run has yet to finish updating a." }]);
    await site.release("slow");
    expect(await produce("a")).toEqual([2, 1]);
  });

  test("waits for an update that a group with retries still holds", async () => {
    const tasks = [
      emptyTask({ outlets: ["a"] }),
      { ...emptyTask({ outlets: ["a"] }), id: "held", group: "g" },
      { ...GATE, group: "g" },
    ];
    const { site, produce } = await serving(
      { id: "slow", tasks, groups: [{ id: "g", retries: 1 }] },
      producer("b"),
      consumer,
    );
    await produce("b", 1);
    expect(await produce("slow", 1)).toEqual([]);
    await site.release("slow");
    expect(await produce("b")).toEqual([1]);
  });

  test("an asset lacks a date while the task that updated it is no success", async () => {
    const { site, produce, waits } = await serving(producer("a"), producer("b"), consumer);
    await produce("a", 1);
    const runId = (await site.runs("a"))[0]!.run_id;
    await site.scheduler.command(runId, { type: "mark", taskId: "only", mapIndex: [], state: "failed", by: "test" });
    expect(await produce("b", 1)).toEqual([]);
    expect((await waits())[0]!.text).toContain("The task that updated a has not succeeded");
    await site.moveTo("20T06:31");
    await site.scheduler.command(runId, { type: "mark", taskId: "only", mapIndex: [], state: "success", by: "test" });
    expect(await produce("a")).toEqual([1]);
  });

  test("an asset lacks a date while a newer run of its producer is at that task, or has failed in it", async () => {
    const gated = { id: "a", tasks: [{ ...GATE, options: { outlets: ["a"] } }] };
    const { site, produce, waits } = await serving(gated, producer("b"), consumer);
    const mark = async (at: number, state: "success" | "failed" | "skipped") => {
      const runId = (await site.runs("a"))[at]!.run_id;
      await site.scheduler.command(runId, { type: "mark", taskId: "gate", mapIndex: [], state, by: "test" });
      await site.settle();
    };
    await produce("a", 1);
    await mark(0, "success");
    await produce("a", 1);
    expect(await produce("b", 1)).toEqual([]);
    await mark(1, "failed");
    expect((await waits())[0]!.text).toContain("The task that updated a has not succeeded");
    await mark(1, "skipped");
    await site.moveTo("20T06:32");
    expect(await produce("b")).toEqual([1]);
  });

  test("a run with no next tick is not the latest if one for a later date has succeeded", async () => {
    const { site } = await serving({ id: "consumer", schedule: { assets: ["a"], perDate: true } });
    for (const [at, date] of [2, 1, 3].map(day).entries()) {
      const update = { uri: "a", logical_date: date, interval_start: date, metadata: null, created_at: Date.now() };
      await saveUpdate(site.store.db, String(at), update);
      await site.moveTo(`20T06:3${at + 1}`);
    }
    await site.scheduler.trigger({ dagId: "consumer", logicalDate: day(2) });
    expect((await site.runs("consumer")).map((run) => run.is_latest)).toEqual([1, 0, 1, 0]);
  });

  test("repairs wait for the date's run to end and then make one, under a new id too", async () => {
    const gated = { ...consumer, tasks: [GATE], maxActiveRuns: 1 };
    const { site, produce } = await serving(producer("a"), producer("b"), gated);
    await produce("a", 2, 3);
    expect(await produce("b", 2, 3)).toEqual([2]);
    expect(await produce("a", 2, 2)).toEqual([2]);
    await site.release("consumer");
    expect(await produce("a")).toEqual([2, 2]);
    await site.deploy(producer("a"), producer("b"), { ...consumer, id: "renamed", formerly: ["consumer"] });
    expect(await site.dates("renamed")).toEqual(["03T00:00"]);
  });
});

describe("against a naive model, with pauses, several servers and crashes at any step", () => {
  const uri = fc.constantFrom("a", "b", "c");
  const step = fc.record({ uri, date: fc.integer({ min: 1, max: 3 }), crashAt: fc.nat(30), pauses: fc.nat(7) });
  const conditions = [
    ["a"],
    ["a", "b", "c"],
    { any: ["a", "b"] },
    ["a", { any: ["b", "c"] }],
    { any: ["a", ["b", "c"]] },
  ];
  const cases = fc
    .sample(fc.array(step, { minLength: 20, maxLength: 20 }), { seed: 19, numRuns: 10 })
    .map((steps, at) => [conditions[at % conditions.length]!, steps] as const);

  const holds = (term: AssetTerm, has: Set<string>): boolean =>
    typeof term === "string"
      ? has.has(term)
      : "any" in term
        ? term.any.some((each) => holds(each, has))
        : (term as AssetTerm[]).every((each) => holds(each, has));

  /** A server whose process dies after this many of its calls to the store and the scheduler. */
  function serveUntil(site: Site, calls: number) {
    const mortal =
      <Args extends unknown[], Result>(call: (...args: Args) => Promise<Result>) =>
      async (...args: Args) => {
        if (calls-- <= 0) throw new Error("dead");
        return call(...args);
      };
    const { db } = site.store;
    const methods = (["get", "all", "run", "transaction"] as const).map((name) => [
      name,
      mortal(db[name].bind(db) as Database["run"]),
    ]);
    return site.serve(
      mortal((request) => site.scheduler.trigger(request)),
      Object.fromEntries(methods) as Database,
    );
  }

  test.each(cases)("%j", async (assets, steps) => {
    const site = await Site.at("20T06:30");
    await site.deploy({ id: "plain", schedule: { assets } }, { id: "dated", schedule: { assets, perDate: true } });
    const expected = { plain: [] as number[][], dated: [] as number[][] };
    let waiting: number[] = [];
    for (const [at, { uri, date, crashAt, pauses }] of steps.entries()) {
      const update = {
        uri,
        logical_date: day(date),
        interval_start: day(date),
        metadata: String(at),
        created_at: Date.now(),
      };
      await saveUpdate(site.store.db, String(at), update);
      await setPaused(site.store.db, "plain", pauses === 0);
      await Promise.all([serveUntil(site, crashAt), serveUntil(site, 2 * crashAt)]);
      await site.stop();
      await Promise.all([site.serve(), site.serve()]);
      await site.stop();

      if (!urisOf(assets).includes(uri)) continue;
      const urisAt = (places: number[]) => new Set(places.map((place) => steps[place]!.uri));
      if (holds(assets, urisAt((waiting = [...waiting, at])))) expected.plain.push(waiting.splice(0));
      const ofDate = [...steps.keys()].filter(
        (place) => place <= at && steps[place]!.date === date && urisOf(assets).includes(steps[place]!.uri),
      );
      const latest = ofDate.filter(
        (place) => !ofDate.some((later) => later > place && steps[later]!.uri === steps[place]!.uri),
      );
      const lastRun = expected.dated.findLast(([place]) => steps[place!]!.date === date);
      if (lastRun ? urisAt(lastRun).has(uri) : holds(assets, urisAt(latest))) expected.dated.push(latest);
    }
    await setPaused(site.store.db, "plain", false);
    await site.serve();
    for (const [dagId, runs] of Object.entries(expected)) {
      const triggers = await Promise.all(
        (await site.runs(dagId)).map(({ run_id }) => readTriggers(site.store.db, run_id)),
      );
      expect(triggers.map((rows) => rows.map(({ metadata }) => Number(metadata)))).toEqual(runs);
    }
  });
});
