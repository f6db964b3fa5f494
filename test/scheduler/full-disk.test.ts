import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { describe, expect, it } from "vitest";
import { commandFile } from "../support/installation.js";
import { tracedProject } from "../support/traced.js";

const DAGS = `
@dag({ id: "growing", defaults: { retries: 1 } })
export class Growing {
  @task() step(earlier: { count: number }) { trace("ran"); return { count: earlier.count + 1, padding: "x".repeat(8000) }; }
  flow(this: Flow<Growing>) {
    let last = this.step({ count: 0 });
    for (const _ of range(149)) last = this.step(last);
    return last.count;
  }
}`;

it("stops with the cause when the store cannot grow, and resumes without repeating a task", async () => {
  const project = tracedProject(DAGS);
  await project.taskflow("dags", "list");
  // A limit on the size of files stands in for a full disk, which only root could make.
  const command = [process.execPath, commandFile, "run", "growing"];
  const options = { cwd: project.root, env: project.environment, reject: false };
  const { exitCode, stderr } = await execa("bash", ["-c", 'ulimit -f 1024; exec "$@"', "-", ...command], options);
  expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/Cannot write to the store[^]*taskflow resume/)]);

  const { runId } = project.steps("ran")[0]!;
  expect(project.steps("ran").length).toBeLessThan(150);
  expect(await project.json("resume", runId)).toMatchObject({ state: "success", result: 150 });
  expect(project.steps("ran")).toHaveLength(150);
});

const LAST = `
@dag({ id: "last" })
export class Last {
  @task() async work() { await hold("go"); return "x".repeat(8000); }
  flow(this: Flow<Last>) { return this.work(); }
}`;

describe.runIf(process.platform === "linux")("a disk with no room for the journal either", () => {
  it("keeps `run` waiting with the result", async () => {
    const project = tracedProject(LAST);
    const run = project.start("run", "last", "--json");
    let errors = "";
    run.stderr.on("data", (chunk) => (errors += chunk));
    const { pid } = await project.reached("start", "work");
    const limit = (each: number, bytes: number | string) => execa("prlimit", [`--pid=${each}`, `--fsize=${bytes}:`]);
    await Promise.all([limit(pid, 4000), limit(run.pid!, 4000)]);
    project.open("go");
    await expect.poll(() => errors).toContain("will try again");
    // This is longer than `run` waits for the store.
    await sleep(2500);
    await limit(run.pid!, "unlimited");
    expect(JSON.parse((await run).stdout)).toMatchObject({
      state: "success",
      result: "x".repeat(8000),
      tasks: [{ attempts: 1 }],
    });
  });
});
