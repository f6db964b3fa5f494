import { runDag } from "taskflow-ts/testing";
import { expect, test } from "vitest";
import { copyExample } from "../../test/support/example.js";
import { DailyLoad } from "./dags/warehouse.js";

test("a backfill loads each day, and the short one once it is approved", async () => {
  const { taskflow, json } = copyExample("warehouse");
  await taskflow("connections", "set", "warehouse", "sqlite:out/warehouse.db");
  await taskflow("build");
  const backfill = taskflow("backfill", "daily_load", "--from", "2026-03-02", "--to", "2026-03-04");
  const loads = async (): Promise<{ runId: string; state: string; logicalDate: string }[]> =>
    json("runs", "list", "daily_load");
  await expect.poll(async () => (await loads()).filter(({ state }) => state === "success")).toHaveLength(2);

  const { runId, logicalDate } = (await loads()).find(({ state }) => state === "running")!;
  expect(logicalDate).toBe("2026-03-03T04:00:00.000Z");
  await expect.poll(async () => (await taskflow("why", runId)).stdout).toContain("The export looks short.");
  await taskflow("tasks", "approve", runId, "review", "--param", "note=A holiday");
  expect((await backfill).exitCode).toBe(0);
  expect(await loads()).toMatchObject([
    { result: { day: "2026-03-03", cents: 1500 } },
    { result: { day: "2026-03-02", cents: 50 } },
    { result: { day: "2026-03-01", cents: 2000 } },
  ]);
});

test("an export that never comes misses the SLA, and then fails the run", async () => {
  const missed: string[] = [];
  const run = await runDag(DailyLoad, {
    logicalDate: "2026-04-01T03:00:00Z",
    config: { listeners: [{ onSlaMiss: ({ dagId }) => void missed.push(dagId) }] },
  });
  expect(missed).toEqual(["daily_load"]);
  expect(run.task("waitForExport").state).toBe("failed");
  expect(run.triggered).toEqual([]);
});

test("a short export that is rejected is not published", async () => {
  const run = await runDag(DailyLoad, {
    stubs: { waitForExport: () => ({ day: "2026-03-02", file: "" }), stage: async () => ({ looksShort: true }) },
    approvals: { review: false },
  });
  expect(run.task("publish").state).toBe("upstream_failed");
});
