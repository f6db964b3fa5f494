import { rmSync } from "node:fs";
import path from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { statesOf } from "../support/states.js";
import { pipelines, pipelinesProject } from "./pipelines.js";

const { root, write, taskflow, json, start, startRun, appears } = pipelinesProject();
const stdoutOf = async (...args: string[]) => (await taskflow(...args)).stdout;
let echo: string;
let failed: string;

beforeAll(async () => {
  echo = (await json("run", "echo", "--param", "count=3")).runId;
  failed = (await json("run", "fixable")).runId;
});

describe("looking", () => {
  test("runs list is newest first, without tasks, and filters", async () => {
    const runs = await json("runs", "list");
    expect(runs).toMatchObject([{ runId: failed }, { runId: echo }]);
    expect(runs[0]).not.toHaveProperty("tasks");
    expect(await stdoutOf("runs", "list", "--state", "failed")).toMatch(
      new RegExp(`^RUN .*\n${failed} +fixable +failed [^\n]*$`),
    );
  });

  test("runs show has each task and the error", async () => {
    expect(await stdoutOf("runs", "show", failed)).toMatch(/^third +upstream_failed$[^]*Error: not fixed/m);
    expect(await taskflow("runs", "show", "nothing")).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("There is no run"),
    });
  });

  test("why leads from a task to the cause", async () => {
    expect(await stdoutOf("why", failed, "third")).toMatch(/^third .*\n +second failed.*not fixed/);
  });

  test("logs prints one log as it is, and several under headings", async () => {
    expect(await stdoutOf("logs", echo, "stage.double", "--map-index", "1")).toBe("doubling 1");
    expect(await stdoutOf("logs", echo)).toMatch(
      /^==> stage\.double\[0\], attempt 1 <==\ndoubling 0\n==> stage\.double\[1\]/,
    );
    expect((await json("logs", echo))[2]).toEqual({
      runId: echo,
      taskId: "stage.double",
      mapIndex: [2],
      attempt: 1,
      text: "doubling 2\n",
    });
    expect(await taskflow("logs", echo, "stage.double", "--map-index", "7")).toMatchObject({ exitCode: 2 });
  });

  test("xcom lists and gets results and pushed values", async () => {
    expect(await json("xcom", "list", echo, "items")).toMatchObject([
      { key: "return_value", preview: "[0,1,2]" },
      { key: "when" },
    ]);
    expect(await json("xcom", "get", echo, "stage.double")).toEqual([0, 2, 4]);
    expect(await stdoutOf("xcom", "get", echo, "items", "when")).toBe("1970-01-01T00:00:00.000Z");
  });

  test("logs -f prints as the task writes, and ends with it", async () => {
    const { command, runId } = await startRun("held");
    const following = start("logs", runId, "work", "-f");
    await following.printed(/started/);
    write({ [`${runId}.go`]: "" });
    expect(await following.command).toMatchObject({ exitCode: 0, stdout: "started\nreleased" });
    write({ [`${runId}.close`]: "" });
    await command;
  });
});

describe("repairing", () => {
  test("tasks clear previews, then clears one item without its siblings", async () => {
    const clear = ["tasks", "clear", echo];
    expect((await json(...clear, "items", "--downstream", "--dry-run")).affected).toHaveLength(4);
    expect((await taskflow(...clear, "stage.double", "--map-index", "1")).stderr).toContain(`taskflow resume ${echo}`);
    expect(statesOf(await json("resume", echo))).toEqual({
      items: "success 1",
      "stage.double/0": "success 1",
      "stage.double/1": "success 2",
      "stage.double/2": "success 1",
    });
    expect(await json("logs", echo, "stage.double", "--map-index", "1")).toMatchObject([
      { attempt: 1 },
      { attempt: 2 },
    ]);
  });

  test("tasks mark needs a result that a reader does, and lets what follows run", async () => {
    const mark = ["tasks", "mark", failed, "second", "success"];
    expect((await taskflow(...mark)).stderr).toContain(
      '"third" reads the result of "second", and cannot take undefined',
    );
    await taskflow(...mark, "--result", '"by hand"');
    expect(statesOf(await json("resume", failed))).toEqual({
      first: "success 1",
      second: "success 1",
      third: "success 1",
    });
  });

  test("runs cancel reaches a run that another process owns", async () => {
    const { command, runId } = await startRun("held");
    await appears(`${runId}.working`);
    write({ [`${runId}.close`]: "" });
    expect(await taskflow("runs", "cancel", runId)).toMatchObject({ exitCode: 0 });
    expect(JSON.parse((await command).stdout).state).toBe("cancelled");
    expect(await taskflow("runs", "cancel", runId)).toMatchObject({ exitCode: 1 });
  });
});

test("pools are set, listed and deleted, and their text stays text", async () => {
  await taskflow("pools", "set", "gpu", "2", "--rate", "10/90s");
  await expect(taskflow("pools", "set", "gpu", "2", "--rate", "10")).resolves.toMatchObject({
    stderr: expect.stringContaining("such as 10/1s"),
  });
  await taskflow("pools", "set", "gpu", "4", "--description", "two\u001B[2J\ncards");
  expect(await stdoutOf("pools", "list")).toMatch(/^gpu +4 +0 +0 +10\/90s +two\\x1b\[2J cards$/m);
  expect(await json("pools", "set", "gpu", "4", "--rate", "none")).toMatchObject({ rate: null });
  await taskflow("pools", "delete", "gpu");
  expect(await json("pools", "list")).toMatchObject([{ name: "default_pool", slots: 128 }]);
  expect(await taskflow("pools", "set", "gpu", "1.5")).toMatchObject({ exitCode: 2 });
});

describe("dags", () => {
  test("next gives the ticks", async () => {
    expect(await json("dags", "next", "daily", "--after", "2026-03-28T12:00:00Z", "--count", "1")).toEqual([
      {
        logicalDate: "2026-03-29T04:00:00.000Z",
        dataInterval: { start: "2026-03-28T05:00:00.000Z", end: "2026-03-29T04:00:00.000Z" },
      },
    ]);
  });

  test("trigger queues one run for a key, which resume can take", async () => {
    const trigger = ["dags", "trigger", "echo", "--param", "code=1", "--idempotency-key", "once"];
    const { runId, state } = await json(...trigger);
    expect(state).toBe("queued");
    expect(await json(...trigger)).toMatchObject({ runId });
    expect(await taskflow(...trigger.with(-1, ""))).toMatchObject({ exitCode: 2 });
    expect(await json("resume", runId)).toMatchObject({ state: "success", params: { code: "1" } });
  });

  test("backfill runs each date, and the second time only those that did not succeed", async () => {
    const backfill = ["backfill", "daily", "--from", "2026-01-01", "--to", "2026-01-03", "--concurrency", "2"];
    expect(await taskflow(...backfill, "--param", "x=1")).toMatchObject({
      exitCode: 2,
      stdout: "",
      stderr: expect.stringContaining("params.x"),
    });
    write({ "2026-01-02.broken": "" });
    expect(await taskflow(...backfill)).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("2026-01-02T05:00:00Z failed"),
    });
    expect(await stdoutOf(...backfill, "--dry-run")).toMatch(
      /01T05:00:00Z +skip\n.*02T05:00:00Z +run\n.*03T05:00:00Z +skip/,
    );
    rmSync(path.join(root, "2026-01-02.broken"));
    expect((await json(...backfill)).backfill.counts).toEqual({ success: 1 });
    expect((await json(...backfill, "--rerun")).backfill.counts).toEqual({ success: 3 });
  });

  test("pause works while the sources are broken", async () => {
    write({ "dags/pipelines.ts": `${pipelines}}` });
    expect(await taskflow("dags", "pause", "daily")).toMatchObject({ exitCode: 0 });
    write({ "dags/pipelines.ts": pipelines });
    expect(await json("dags", "list", "--tag", "sales")).toMatchObject([
      { dagId: "daily", paused: true, nextRun: null },
    ]);
    await taskflow("dags", "unpause", "daily");
    expect(await stdoutOf("dags", "list")).toMatch(/^daily +At 06:00 \(Europe\/Berlin\) +\d{4}-/m);
  });
});
