import { beforeAll, expect, it } from "vitest";
import type { Project } from "../support/project.js";
import { type Serve, startServe } from "../support/serve.js";
import { serviceProject } from "./projects.js";

let project: Project;
let server: Serve;
beforeAll(async () => {
  project = serviceProject("scheduled");
  server = await startServe(project);
});

const statesOf = async (dagId: string) => (await server.runsOf(dagId)).map(({ state }) => state);
const countOf = async (dagId: string) => (await server.runsOf(dagId)).length;

it("catches up one run at a time, in the DAG's zone", async () => {
  await expect.poll(() => statesOf("history")).toEqual(["success", "success", "success"]);
  const runs = await server.runsOf("history");
  expect(runs.map(({ logicalDate, kind, result }) => [logicalDate, kind, result])).toEqual([
    ["2024-03-30T05:00:00.000Z", "scheduled", { hours: 24, isLatest: false }],
    ["2024-03-31T04:00:00.000Z", "scheduled", { hours: 23, isLatest: false }],
    ["2024-04-01T04:00:00.000Z", "scheduled", { hours: 24, isLatest: true }],
  ]);
  expect(runs.slice(1).filter((run, index) => run.startedAt! < runs[index]!.endedAt!)).toEqual([]);
  expect(await server.call("getDag", { dagId: "history" })).toMatchObject({ scheduleText: "At 06:00", nextRun: null });
  const { items } = await server.call("nextTicks", { dagId: "history", after: "2024-03-31T05:59", count: 1 });
  expect(items).toMatchObject([{ logicalDate: "2024-03-31T04:00:00.000Z" }]);
  await expect(server.call("nextTicks", { dagId: "history", count: 10_001 })).rejects.toThrow("at most 10,000");
});

it("shows why one DAG's schedule fails, while the others go on", async () => {
  await expect.poll(async () => (await server.call("getDag", { dagId: "bad" })).scheduleError).toContain("never");
  const before = await countOf("often");
  await expect.poll(() => countOf("often")).toBeGreaterThan(before);
});

it("makes exactly one run for each tick, across kills", async () => {
  for (let kill = 0; kill < 3; kill++) {
    // The first event of a run comes just after its tick.
    for await (const event of server.stream("events", { dagId: "often" })) if (event.type === "run") break;
    await server.stop("SIGKILL");
    server = await startServe(project);
  }
  const now = new Date().toISOString();
  await expect.poll(async () => (await server.runsOf("often")).at(-1)!.logicalDate > now).toBe(true);
  await server.call("pauseDag", { dagId: "often" });
  await expect.poll(async () => new Set(await statesOf("often"))).toEqual(new Set(["success"]));

  const ticks = (await server.runsOf("often")).map(({ logicalDate }) => Date.parse(logicalDate));
  expect(ticks).toEqual(ticks.map((_, index) => ticks[0]! + index * 200));
});

it("starts no run while paused, also after a restart", async () => {
  expect(await server.call("pauseDag", { dagId: "often" })).toMatchObject({ paused: true, nextRun: null });
  await server.stop();
  server = await startServe(project);
  const restarted = new Date().toISOString();
  await server.ended(await server.trigger("often"));
  expect((await server.call("listDags", { paused: true })).items).toMatchObject([{ dagId: "often" }]);
  const since = async () => (await server.runsOf("often")).filter(({ createdAt }) => createdAt >= restarted);
  expect(await since()).toMatchObject([{ kind: "manual" }]);

  await server.call("unpauseDag", { dagId: "often" });
  await expect.poll(since).toContainEqual(expect.objectContaining({ kind: "scheduled" }));
  await server.call("pauseDag", { dagId: "often" });
});

it("backfills within its limit, across a restart, and then skips what succeeded", async () => {
  const period = { dagId: "yearly", from: "2001-01-01", to: "2004-01-01" };
  const dry = await server.call("startBackfill", { ...period, dryRun: true });
  expect([dry.backfill, dry.dates.length, await countOf("yearly")]).toEqual([null, 4, 0]);
  await expect(server.call("startBackfill", { ...period, params: { x: 1 } })).rejects.toThrow("params.x");
  expect((await server.call("listBackfills", { dagId: "yearly" })).items).toEqual([]);

  const { backfillId } = (await server.call("startBackfill", { ...period, concurrency: 2 })).backfill!;
  const progress = () => server.call("getBackfill", { backfillId });
  await expect.poll(progress).toMatchObject({ total: 4, counts: { running: 2, queued: 2 } });
  server.child.kill("SIGTERM");
  project.write({ "open-2001": "", "open-2002": "", "open-2003": "", "open-2004": "" });
  await server.child;
  server = await startServe(project);
  await expect.poll(progress).toMatchObject({ done: true, counts: { success: 4 } });

  const again = await server.call("startBackfill", { ...period, to: "2005-01-01" });
  expect(again.dates.map(({ skipped }) => skipped)).toEqual([true, true, true, true, false]);
  await server.call("cancelBackfill", { backfillId: again.backfill!.backfillId });
  const all = async () => (await server.call("listBackfills", { dagId: "yearly" })).items.map(({ counts }) => counts);
  await expect.poll(all).toEqual([{ cancelled: 1 }, { success: 4 }]);
  expect((await server.call("startBackfill", { ...period, rerun: true })).backfill).toMatchObject({ total: 4 });
});

it("starts a DAG once for each update of its asset, also one made while the server was down", async () => {
  const logicalDate = "2024-03-01T00:00:00.000Z";
  const { runId } = await server.call("triggerRun", { dagId: "producer", logicalDate });
  await expect.poll(() => statesOf("consumer")).toEqual(["success"]);
  expect((await server.runsOf("consumer"))[0]!.result).toMatchObject([
    { asset: "s3://sales", dagId: "producer", runId, taskId: "write", logicalDate, metadata: { rows: "3" } },
  ]);
  await server.stop("SIGKILL");
  await project.json("run", "producer");
  server = await startServe(project);
  await expect.poll(() => statesOf("consumer")).toEqual(["success", "success"]);

  await server.stop("SIGKILL");
  server = await startServe(project);
  await server.ended(await server.trigger("consumer"));
  expect((await server.runsOf("consumer")).map(({ kind }) => kind)).toEqual(["asset", "asset", "manual"]);
  expect((await server.call("listAssets", {})).items).toMatchObject([
    { uri: "s3://ledger" },
    { uri: "s3://sales", producers: [{ dagId: "producer", taskId: "write" }], consumers: ["consumer"] },
  ]);

  expect((await project.taskflow("why", "consumer")).stdout).toBe("Waits for an update of s3://sales.");
  expect((await project.taskflow("why", "dated")).stdout).toBe(
    "No date waits. The next update of one of its assets brings one.",
  );
  expect((await project.taskflow("why", "producer")).stderr).toContain("That is a DAG");
  await project.json("assets", "update", "s3://sales", "--logical-date", "2024-03-02", "--metadata", '{"rows":4}');
  await expect.poll(() => statesOf("consumer")).toEqual(["success", "success", "success", "success"]);
  const started = (await server.runsOf("consumer"))[3]!;
  expect(started.result).toMatchObject([{ logicalDate: "2024-03-02T00:00:00.000Z", metadata: { rows: 4 } }]);
  expect((await project.taskflow("assets", "events", "--limit", "1")).stdout).toMatch(
    new RegExp(`the API +consumer ${started.runId}$`),
  );
});

it("starts a triggered run's data interval at the tick before", async () => {
  const dated = await server.call("triggerRun", { dagId: "yearly", logicalDate: "2024-01-01" });
  expect(dated.dataInterval).toEqual({ start: "2023-01-01T00:00:00.000Z", end: "2024-01-01T00:00:00.000Z" });
  for (const run of [
    await server.call("triggerRun", { dagId: "yearly" }),
    await project.json("dags", "trigger", "yearly"),
  ]) {
    const start = `${run.logicalDate.slice(0, 4)}-01-01T00:00:00.000Z`;
    expect(run.dataInterval).toEqual({ start, end: run.logicalDate });
  }
});
