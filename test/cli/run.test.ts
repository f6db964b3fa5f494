import { cpSync } from "node:fs";
import path from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { createProject } from "../support/project.js";
import { statesOf } from "../support/states.js";
import { pipelines, pipelinesProject } from "./pipelines.js";

const { root, write, taskflow, json, start, startRun, appears } = pipelinesProject();
beforeAll(() => taskflow("build"));

describe("run", () => {
  test("converts params by the schema, and prints one JSON document", async () => {
    const run = await json(
      "run",
      "echo",
      "--params",
      '{"count":9,"dry":true}',
      "--param",
      "code=007",
      "--param",
      "count=2",
    );
    expect(run).toMatchObject({
      dagId: "echo",
      state: "success",
      result: { params: { code: "007", count: 2, dry: true }, doubled: 2 },
    });
    expect(statesOf(run)).toEqual({ items: "success 1", "stage.double/0": "success 1", "stage.double/1": "success 1" });
  });

  test("prints a few plain lines for a large map", async () => {
    const { stdout, exitCode } = await taskflow("run", "echo", "--param", "count=2000");
    expect(exitCode).toBe(0);
    expect(stdout).toMatch(/^success +stage\.double +2000\/2000/m);
    expect(stdout.split("\n").length).toBeLessThan(30);
    expect(stdout).not.toContain("\u001B");
  });

  test.each([
    [["ecko"], 'Did you mean "echo"?'],
    [["echo", "--param", "count=many"], "params.count"],
    [["echo", "--params", '{"count":null}'], "Give each value as --param name=value."],
    [["echo", "--param", "cuont=1"], 'Did you mean "count"?'],
    [["echo", "--param", "count"], "name=value"],
    [["echo", "--params", "{"], "--params is not JSON"],
    [["echo", "--parm", "count=1"], "--param"],
    [["echo", "--logical-date", "yesterday"], "ISO date"],
    [["echo", "--manifest", "missing.json"], "There is no manifest"],
  ])("%j exits 2 with what was expected, and no stack", async (args, expected) => {
    const { exitCode, stdout, stderr } = await taskflow("run", ...args);
    expect({ exitCode, stdout }).toEqual({ exitCode: 2, stdout: "" });
    expect(stderr).toContain(expected);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  test("a failure shows the error, its place, the log, a failed callback and what to do next", async () => {
    const { exitCode, stderr } = await taskflow("run", "flaky");
    expect(exitCode).toBe(1);
    expect(stderr).toMatch(/noisy failed:\n +Error: no \\x1b\[2J luck\n.*dags\/pipelines\.ts:\d+:\d+/);
    expect(stderr).toMatch(/The end of its log:\n +about to look/);
    expect(stderr).toMatch(
      /The callback onFailure of noisy is not delivered yet after 5 tries:\n +Error: the pager is down/,
    );
    expect(stderr).toMatch(/taskflow logs \w+ noisy[^]*taskflow resume \w+/);
    expect(stderr).not.toContain("\u001B");
  });

  test("a logical date gets the schedule's interval, in the DAG's zone", async () => {
    const { result } = await json("run", "daily", "--logical-date", "2026-03-29T06:00");
    expect(result).toEqual(["2026-03-28T05:00:00.000Z", "2026-03-29T04:00:00.000Z"]);
  });

  test("--manifest runs a copied build where there are no sources", async () => {
    const elsewhere = createProject();
    cpSync(path.join(root, ".taskflow/build/"), path.join(elsewhere.root, "release"), {
      recursive: true,
      dereference: true,
    });
    const run = await elsewhere.json("run", "echo", "--manifest", "release/manifest.json", "--param", "count=1");
    expect(run).toMatchObject({ state: "success", result: { doubled: 1 } });
  });

  test("goes on quietly when its reader has gone", async () => {
    const { command, printed } = start("run", "held");
    const [, runId] = await printed(/Run (\w+) of/);
    command.stdout.destroy();
    write({ [`${runId}.go`]: "", [`${runId}.close`]: "" });
    expect(await command).toMatchObject({ exitCode: 0, stderr: "" });
  });

  test("says what a waiting task waits for, and goes on once it is approved", async () => {
    const { command, printed, runId } = await startRun("gated");
    await printed(/waiting +release .*Ship it\? \(taskflow tasks approve \w+ release\)/);
    expect(await taskflow("tasks", "approve", runId, "release", "-p", "ticket=1")).toMatchObject({ exitCode: 2 });
    await taskflow("tasks", "approve", runId, "release", "-p", "ticket=042", "-p", "copies=3");
    expect(JSON.parse((await command).stdout).result).toEqual({ ticket: "042", copies: 3 });
  });
});

test("a file that throws as it loads shows its own line, and none of the bundler's", async () => {
  const project = createProject({
    "dags/pipelines.ts": `${pipelines}\nif (!process.env.NEEDED) throw new Error("Set NEEDED.");`,
  });
  const { stderr } = await project.taskflow("run", "daily");
  expect(stderr).toMatch(/Error: Set NEEDED\.\n +at .*dags\/pipelines\.ts:\d+:\d+\)?\n +Log: /);
});

test("an empty list of runs names the project that was looked in", async () => {
  const { root: folder, taskflow: command } = createProject();
  expect(await command("runs", "list", "--json")).toMatchObject({
    stdout: "[]",
    stderr: expect.stringContaining(folder),
  });
});

test("a command ends although the config file leaves a timer running", async () => {
  const project = createProject({
    "dags/pipelines.ts": pipelines,
    "taskflow.config.ts": "setInterval(() => {}, 1000);\nexport default {};",
  });
  expect(await project.json("run", "echo")).toMatchObject({ state: "success" });
});

describe("Ctrl-C", () => {
  test("cancels the run, and teardowns still run", async () => {
    const { command, runId } = await startRun("held");
    await appears(`${runId}.working`);
    write({ [`${runId}.close`]: "" });
    command.kill("SIGINT");
    const { exitCode, stdout } = await command;
    expect(exitCode).toBe(1);
    expect(JSON.parse(stdout).state).toBe("cancelled");
    expect(statesOf(JSON.parse(stdout))).toEqual({ open: "success 1", work: "cancelled 1", close: "success 1" });
  });

  test("stops at once the second time, and the run can be resumed", async () => {
    const { command, runId } = await startRun("held");
    await appears(`${runId}.working`);
    command.kill("SIGINT");
    await appears(`${runId}.closing`);
    command.kill("SIGINT");
    expect(await command).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(`taskflow resume ${runId}`) });
    write({ [`${runId}.go`]: "", [`${runId}.close`]: "" });
    expect(await json("resume", runId)).toMatchObject({ state: "success" });
  });
});

test("resume runs only what did not succeed: with the sources, or with --original the run's build", async () => {
  const [kept, moved] = await Promise.all([json("run", "fixable"), json("run", "fixable")]);
  write({
    "dags/pipelines.ts": pipelines.replace('"original"', '"edited"'),
    [`${kept.runId}.fixed`]: "",
    [`${moved.runId}.fixed`]: "",
  });
  expect(await json("resume", moved.runId, "--dry-run")).toMatchObject({
    total: 2,
    previousBuild: moved.build,
    changes: expect.arrayContaining([expect.stringMatching(/^The code of task \w+ changed.$/)]),
  });
  expect(await json("resume", moved.runId)).toMatchObject({ state: "success", result: "edited" });
  const resumed = await json("resume", kept.runId, "--original");
  expect(resumed.result).toBe("original");
  expect(statesOf(resumed)).toEqual({ first: "success 1", second: "success 2", third: "success 1" });
});
