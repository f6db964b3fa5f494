import fs from "node:fs";
import path from "node:path";
import { glob } from "tinyglobby";
import { expect, test } from "vitest";
import { isRunning } from "../support/running.js";
import { linesOf, projectOf } from "./support.js";

test("each misbehaving task fails alone, says why, alerts once and leaves no process", async () => {
  const project = projectOf("tasks.ts", { NODE_OPTIONS: "--max-old-space-size=256", TASKFLOW_KILL_GRACE: "100ms" });
  const run = await project.json("run", "Misbehaving");

  const failures = linesOf(project, "failures").map((line) => JSON.parse(line));
  expect(failures).toHaveLength(7);
  expect(Object.fromEntries(failures)).toEqual({
    spins: "The task timed out after 300 ms.",
    exits: expect.stringContaining("process.exit(0) was called"),
    isKilled: expect.stringContaining("killed with SIGKILL"),
    runsOutOfMemory: expect.stringContaining("ran out of memory"),
    leavesRejection: "nobody awaits this (an unhandled rejection)",
    throwsNonError: "A value that is not an Error was thrown: { status: 418 }",
    spawnsStubbornChild: "The task timed out after 1 s.",
  });
  const tasks: { id: string; state: string; attempts: number }[] = run.tasks;
  const succeeded = tasks.filter(({ state }) => state === "success").map(({ id }) => id);
  expect(succeeded.toSorted()).toEqual(["bystander", "double", "double", "double"]);
  expect(tasks.filter(({ attempts }) => attempts !== 1)).toEqual([]);
  expect(linesOf(project, "pids").map(Number).filter(isRunning)).toEqual([]);
  expect((await project.taskflow("logs", run.runId, "exits")).stdout).toMatch(/\(dags\/tasks\.ts:19:\d+\)/);
});

test("a task that prints 1 GiB succeeds, and its log keeps the start and the end", async () => {
  const project = projectOf("tasks.ts");
  expect((await project.json("run", "Floods")).state).toBe("success");

  const [file] = await glob("**/1.log", { cwd: path.join(project.root, ".taskflow/logs"), absolute: true });
  const log = fs.readFileSync(file!);
  expect(Math.floor(log.length / 2 ** 20)).toBe(129);
  expect([log.subarray(0, 11).toString(), log.subarray(-10).toString()]).toEqual(["first line\n", "last line\n"]);
  expect(log.includes("passed the log limit of 128 MiB")).toBe(true);
});

test("5,000 shared tasks all wait at once", async () => {
  const project = projectOf("shared.ts");
  project.write({ "taskflow.config.ts": "export default { pools: { wide: { slots: 5000 } } };" });
  expect(await project.json("run", "Waits")).toMatchObject({ state: "success", result: 5000 });
});
