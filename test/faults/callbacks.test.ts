import { expect, test } from "vitest";
import { isRunning } from "../support/running.js";
import { linesOf, projectOf } from "./support.js";

test("a callback that throws, hangs, spins or exits changes no state and silences no other", async () => {
  const project = projectOf("callbacks.ts", { TASKFLOW_CALLBACK_TIMEOUT: "3s" });
  const run = await project.json("run", "BadCallbacks");

  expect(run.state).toBe("success");
  const heard = linesOf(project, "heard");
  expect([heard.pop(), ...heard.toSorted()]).toEqual(["run", "exiting", "hanging", "spinning", "throwing"]);
  expect(linesOf(project, "pids").map(Number).filter(isRunning)).toEqual([]);
  const log = async (task: string) => (await project.taskflow("logs", run.runId, task)).stdout;
  expect(await log("throwing")).toMatch(/onSuccess failed: Error: the pager is down\n.*dags\/callbacks\.ts:7/);
  expect(await log("hanging")).toContain("The callback onSuccess timed out after 3 s.");
  expect(await log("spinning")).toContain("The callback onSuccess timed out after 3 s.");
  expect(await log("exiting")).toContain("process.exit(1) was called");
});
