import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { encode } from "@taskflow/sdk/codec";
import type { ConfigManifest, DagManifest, Manifest, TaskManifest } from "@taskflow/sdk/manifest";
import { expect, onTestFinished, test } from "vitest";
import { blankRow } from "../machine/run/instance.js";
import { openStore } from "../store.js";
import { applyDeclaredPools } from "../store/declared-pools.js";
import { ATTEMPTS, INSTANCES, type InstanceRow, RUNS, type RunRow } from "../store/rows.js";
import { forecast, type ForecastRequest } from "./forecast.js";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const NOW = Date.parse("2026-01-05T00:00Z");
const daily = { schedule: { cron: "0 6 * * *" } };
const result = (task: string) => ({ kind: "result", task });
const task = (id: string, more: object = {}) =>
  ({ id, kind: "task", code: { class: 0, method: id }, args: [], upstream: [], options: {}, ...more }) as TaskManifest;
const node = (id: string, kind: string, more: object) =>
  ({ id, kind, args: [], upstream: [], options: {}, ...more }) as TaskManifest;
const manifestOf = (hash: string, dags: object[], config: ConfigManifest): Manifest => ({
  version: 1,
  hash: hash.repeat(16),
  config,
  packages: {},
  files: [],
  dags: dags.map((dag) => ({ classes: [{ module: "m", path: ["D"] }], groups: [], ...dag }) as unknown as DagManifest),
});

async function site(dags: object[], config: ConfigManifest = {}) {
  const root = mkdtempSync(path.join(tmpdir(), "taskflow-test-"));
  const store = await openStore({ root, home: root, configFile: undefined });
  onTestFinished(() => store.close().then(() => rmSync(root, { recursive: true })));
  const manifest = manifestOf("a", dags, config);
  await store.builds.save({ manifest, files: new Map() }, { current: true });
  await applyDeclaredPools(store.db, config);
  let runs = 0;
  return {
    store,
    forecast: (request: ForecastRequest = {}) => forecast(store, { days: 2, ...request }, NOW),
    /** Stores yesterday's run. Each instance is "TASK" or "TASK KEY", with its minutes and more of its row. */
    async record(dagId: string, instances: [string, number, Partial<InstanceRow>?][], more: Partial<RunRow> = {}) {
      const [run_id, at] = [`r${++runs}`, more.logical_date ?? NOW - 18 * HOUR];
      const times = {
        logical_date: at,
        interval_start: at,
        created_at: at,
        started_at: at,
        ended_at: at,
        changed_at: at,
      };
      const blank = Object.fromEntries(RUNS.columns.map((column) => [column, null]));
      const run = { run_id, dag_id: dagId, build: manifest.hash, state: "success", kind: "scheduled", is_latest: 1 };
      await store.db.upsert(RUNS, [{ ...blank, ...run, ...times, params: encode({}), ...more } as RunRow]);
      const rows = instances.map(([name, minutes, row]): InstanceRow => {
        const [id, key = ""] = name.split(" ");
        return {
          ...blankRow(run_id, id!, key, 1),
          state: "success",
          started_at: at,
          ended_at: at + minutes * MINUTE,
          ...row,
        };
      });
      await store.db.upsert(INSTANCES, rows);
      return rows;
    },
  };
}

test("replays recorded lists and durations through a pool, and compares sizes and sources", async () => {
  const load = task("load", { upstream: ["list"], map: result("list"), options: { pool: "db", sla: 30 * MINUTE } });
  const etl = { id: "etl", ...daily, tasks: [task("list"), load] };
  const config = { pools: { db: { slots: 1 } } };
  const { store, record, forecast } = await site([etl], config);
  const list = await store.blobs.write("r1", encode(["a", "b", "c"]));
  await record("etl", [
    ["list", 1, { value: list }],
    ["load a0", 10],
    ["load a1", 20],
    ["load a2", 30],
  ]);
  const version = store.db.foreignVersion();

  const { baseline, changed, changes } = await forecast({ pools: { db: 3 } });
  expect(baseline).toMatchObject({ runs: 2, attempts: 8, processes: { peak: 1, waited: 0 } });
  expect(baseline.pools[0]).toEqual({
    name: "db",
    slots: 1,
    peak: 1,
    load: 1 / 24,
    attempts: 6,
    waited: 4,
    stillWaiting: 0,
    meanWait: 20 * MINUTE,
    longestWait: 30 * MINUTE,
  });
  expect(baseline.slaMisses).toEqual([
    { dagId: "etl", taskId: "load", count: 2, firstDeadline: "2026-01-05T06:30:00.000Z", mostLate: 31 * MINUTE },
  ]);
  expect(changed).toMatchObject({ peakAt: "2026-01-05T06:01:00.000Z", processes: { peak: 3 } });
  expect(changes).toContain('Missed SLAs of "load" in "etl": 2, by up to 31m → 2, by up to 1m');
  expect((await forecast({ pools: { db: 0 } })).changed!.pools[0]).toMatchObject({
    stillWaiting: 6,
    longestWait: 42 * HOUR - MINUTE,
  });
  await expect(forecast({ pools: { bd: 1 } })).rejects.toThrow('There is no pool "bd"');

  const tasks = [
    task("list"),
    { ...load, id: "insert", options: { pool: "db", formerly: ["load"] } },
    task("new"),
    task("each", { upstream: ["new"], map: result("new") }),
  ];
  const manifest = JSON.stringify(manifestOf("b", [{ ...etl, id: "etl", tasks }], { pools: { db: { slots: 2 } } }));
  expect((await forecast({ manifest })).changed!.dags).toEqual([
    { dagId: "etl", runs: 2, failed: 0, unfinished: 0, longest: 41 * MINUTE, noHistory: ["new", "each"] },
  ]);
  expect(store.db.foreignVersion()).toBe(version);
});

test("follows branches, retries, sensors, approvals, assets, triggerDag and waitFor", async () => {
  const tasks = [
    task("choose", { kind: "branch" }),
    task("unchosen", { upstream: ["choose"] }),
    task("flaky", { upstream: ["choose"], options: { retries: 2, retryDelay: 4 * MINUTE } }),
    task("sensor", { upstream: ["flaky"], options: { pool: "db", outlets: ["orders"] } }),
    node("ask", "approval", { upstream: ["sensor"] }),
    node("far", "waitFor", { upstream: ["ask"], dagId: "elsewhere", connection: "far" }),
    node("start", "triggerDag", { upstream: ["far"], dagId: "child", wait: true }),
  ];
  const { store, record, forecast } = await site(
    [
      { id: "main", ...daily, tasks },
      { id: "child", tasks: [task("work")] },
      { id: "consumer", schedule: { assets: ["orders"] }, tasks: [task("new")] },
      { id: "dated", schedule: { assets: ["orders"], perDate: true }, tasks: [task("new")] },
      { id: "follower", ...daily, tasks: [node("wait", "waitFor", { dagId: "main", task: "flaky" })] },
      { id: "yesterday", ...daily, tasks: [node("wait", "waitFor", { dagId: "main", offset: DAY, inDays: true })] },
    ],
    { pools: { db: { slots: 1 } } },
  );
  const rows = await record("main", [
    ["choose", 1, { value: encode(["flaky"]) }],
    ["flaky", 2, { attempt: 2 }],
    ["sensor", 60, { notes: JSON.stringify({ lastCheck: MINUTE }) }],
    ["ask", 100],
    ["far", 200],
  ]);
  await store.db.upsert(ATTEMPTS, [
    { ...rows[1]!, attempt: 1, state: "failed", ended_at: rows[1]!.started_at! + 8 * MINUTE },
  ]);
  await record("child", [["work", 400]]);
  const { baseline } = await forecast();
  expect(baseline.dags.map(({ dagId, runs, longest }) => [dagId, runs, Math.round(longest / MINUTE)])).toEqual([
    ["child", 2, 400],
    ["consumer", 2, 0],
    ["dated", 2, 0],
    ["follower", 2, 1 + 8 + 4 + 2],
    ["main", 2, 15 + 60 + 100 + 200 + 400],
    ["yesterday", 2, 0],
  ]);
  expect(baseline.pools[0]).toMatchObject({ attempts: 2, load: (2 * MINUTE) / DAY });
});

test("runs that assets start leave the load and the waits true", async () => {
  const inDb = (id: string) => task(id, { options: { pool: "db" } });
  const { record, forecast } = await site(
    [
      { id: "producer", ...daily, tasks: [task("write", { options: { outlets: ["orders"] } }), inDb("a"), inDb("b")] },
      { id: "consumer", schedule: { assets: ["orders"] }, tasks: [task("read")] },
    ],
    { pools: { db: { slots: 1 } } },
  );
  await record("producer", [
    ["write", 10],
    ["a", 60],
    ["b", 60],
  ]);
  await record("consumer", [["read", 5]]);
  const [db, defaultPool] = (await forecast({ days: 1 })).baseline.pools;
  expect(db).toMatchObject({ load: (2 * HOUR) / DAY, waited: 1, longestWait: HOUR });
  expect(defaultPool).toMatchObject({ load: (15 * MINUTE) / (128 * DAY) });
});

test("goes on from the present: a run under way, and a failed one that holds back the next", async () => {
  const { record, forecast } = await site([
    { id: "busy", tasks: [task("done"), task("running", { upstream: ["done"] })] },
    { id: "stuck", ...daily, tasks: [task("a", { options: { dependsOnPast: true } })] },
    { id: "poolless", ...daily, tasks: [task("a", { options: { pool: "gone" } })] },
  ]);
  await record("busy", [
    ["done", 30],
    ["running", 60],
  ]);
  const running = { state: "running", ended_at: null } as const;
  await record(
    "busy",
    [
      ["done", 1],
      ["running", 0, running],
    ],
    { ...running, logical_date: NOW - 20 * MINUTE },
  );
  await record("stuck", [["a", 1, { state: "failed" }]], { state: "failed" });
  const { baseline } = await forecast();
  expect(baseline.attempts).toBe(1);
  expect(baseline.dags).toMatchObject([
    { dagId: "busy", unfinished: 0, longest: HOUR },
    { dagId: "stuck", unfinished: 2 },
  ]);
  expect(baseline.problems).toEqual([{ dagId: "poolless", message: expect.stringContaining('the pool "gone"') }]);
});

test("obeys rates, keys, groups and parallelism, and counts a wait only against what caused it", async () => {
  const over = (options: object) => [
    task("list"),
    task("each", { upstream: ["list"], map: result("list"), args: [{ kind: "item", of: "each" }], options }),
  ];
  const { record, forecast } = await site(
    [
      { id: "keyed", ...daily, tasks: over({ maxActiveBy: { field: "tenant", limit: 1 } }) },
      {
        id: "limited",
        schedule: { cron: "0 7 * * *" },
        groups: [{ id: "each", map: result("list"), maxActive: 1 }],
        tasks: [task("list"), task("step", { group: "each", upstream: ["list"] })],
      },
      { id: "rated", schedule: { cron: "0 8 * * *" }, tasks: over({ pool: "api" }) },
      { id: "wide", schedule: { cron: "0 12 * * *" }, tasks: over({}) },
    ],
    { parallelism: 2, pools: { api: { slots: 9, rate: { limit: 1, per: HOUR } } } },
  );
  const value = encode([{ tenant: 1 }, { tenant: 1 }, { tenant: 1 }, { tenant: 2 }]);
  for (const id of ["keyed", "limited", "rated", "wide"])
    await record(id, [
      ["list", 1, { value }],
      ["each a0", 10],
      ["step a0", 10],
    ]);
  const { dags, pools, processes } = (await forecast({ days: 1 })).baseline;
  expect(dags.map(({ longest }) => Math.round(longest / MINUTE))).toEqual([31, 41, 191, 21]);
  expect([...pools, processes].map(({ waited }) => waited)).toEqual([3, 0, 2]);
});

test("does not count a wait for a full pool against the processes, though others wait for those", async () => {
  const tasks = [task("a", { options: { pool: "db" } }), task("b", { options: { pool: "db" } }), task("c"), task("d")];
  const { record, forecast } = await site([{ id: "dag", ...daily, tasks }], {
    parallelism: 2,
    pools: { db: { slots: 1 } },
  });
  await record("dag", [
    ["a", 60],
    ["b", 1],
    ["c", 10],
    ["d", 1],
  ]);
  const { pools, processes } = (await forecast({ days: 0.5 })).baseline;
  expect(pools[0]).toMatchObject({ waited: 1, longestWait: HOUR });
  expect(processes).toMatchObject({ waited: 1, longestWait: 10 * MINUTE });
});

test("refuses at once a forecast that is too large", async () => {
  const { forecast } = await site([{ id: "often", schedule: { every: 100 }, tasks: [task("a")] }]);
  await expect(forecast()).rejects.toThrow("Ask for fewer days");
});
