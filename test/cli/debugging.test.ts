import { readFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { createProject } from "../support/project.js";

const source = (
  factor: number,
  name = "scale",
) => `import { context, dag, task, variable, type Flow } from "taskflow-ts";
import { z } from "zod";
const Params = z.object({ n: z.number().transform((n) => n * 100), key: z.string().meta({ secret: true }) });
@dag({ id: "sums", params: Params })
export class Sums {
  @task() list() { return [1, 2, 3]; }
  @task() async ${name}(item: number) {
    console.log("scaling", item, context().params.key);
    await variable.set("factor", "${factor}");
    return item * ${factor};
  }
  @task() show() { return [context().params.n, String(context().params.key).length]; }
  flow(this: Flow<Sums>) { this.${name}.expand(this.list()); return this.show(); }
}
@dag({ id: "slow", timeout: "1s" })
export class Slow {
  @task({ timeout: "200ms" }) step() {
    const stopHere = context().attempt;
    return stopHere;
  }
  flow(this: Flow<Slow>) { return this.step(); }
}
@dag({ id: "ticking", schedule: { every: "500ms" } })
export class Ticking {
  @task() async wait() { await new Promise((resolve) => setTimeout(resolve, 500)); return 1; }
  @task() publish(_after: number) { return context().isLatest; }
  flow(this: Flow<Ticking>) { return this.publish(this.wait()); }
}
`;

const { root, write, taskflow, json } = createProject({ "dags/sums.ts": source(2) });
let runId: string;

beforeAll(async () => {
  ({ runId } = await json("run", "sums", "-p", "n=5", "-p", "key=hunter2-hunter2", "--logical-date", "2025-01-01"));
});

test("isLatest is false in an attempt that starts after the next tick", async () => {
  const run = await json("run", "ticking");
  await taskflow("runs", "delete", run.runId);
  expect([run.result, await json("runs", "list", "ticking")]).toEqual([false, []]);
});

test("--again keeps the logical date and the params as they were entered, and stores no secret", async () => {
  expect(await json("run", "sums", "--again", runId)).toMatchObject({
    logicalDate: "2025-01-01T00:00:00.000Z",
    givenParams: { n: 5, key: "***" },
    result: [500, 15],
  });
  expect((await taskflow("run", "sums", "--again", runId, "-p", "n=1")).stderr).toContain("params.key: is secret");
  expect(readFileSync(`${root}/.taskflow/taskflow.db`, "latin1")).not.toContain("hunter2");
});

test("tasks run uses the present sources and a stored run's inputs, and records nothing", async () => {
  write({ "dags/sums.ts": source(7, "grow") });
  const before = await json("runs", "list");
  const tried = await taskflow("tasks", "run", "sums", "grow", "--run", runId, "--map-index", "1");
  expect(tried).toMatchObject({ exitCode: 0, stdout: "14", stderr: expect.stringContaining("scaling 2 ***") });
  expect([await json("runs", "list"), (await taskflow("variables", "get", "factor")).stdout]).toEqual([before, "2"]);
  expect((await taskflow("tasks", "run", "sums", "grow", "--map-index", "3")).stderr).toContain("no instance [3]");
});

test("rerun previews and then runs the present sources, and a removed task's log stays readable", async () => {
  const rerun = ["rerun", "sums", "--from", "2025-01-01", "--to", "2025-01-01"];
  expect((await taskflow(...rerun, "--dry-run")).stdout).toMatch(/From the build[^]*again, in 1 run\./);
  expect((await json(...rerun)).rerun).toMatchObject({ done: true, counts: { success: 1 } });
  const [newest] = await json("runs", "list");
  expect((await taskflow("logs", newest.runId, "scale", "--map-index", "1")).stdout).toBe("scaling 2 ***");
});

test.each([
  [["run", "slow", "--json"], 1100],
  [["tasks", "run", "slow", "step", "--json"], 300],
])("%j with --inspect-brk stops in the TypeScript, and no timeout passes", async (args, pause) => {
  const command = taskflow(...args, "--inspect-brk");
  let printed = "";
  command.stderr.on("data", (chunk) => (printed += chunk));
  await expect.poll(() => printed, { timeout: 30_000 }).toMatch(/ws:\S+\n/);
  const socket = new WebSocket(/ws:\S+/.exec(printed)![0]);
  const events: { method?: string; params: Record<string, never> }[] = [];
  let id = 0;
  const send = (method: string) => socket.send(JSON.stringify({ id: ++id, method }));
  socket.onmessage = ({ data }) => events.push(JSON.parse(data as string));
  socket.onopen = () => ["Debugger.enable", "Runtime.runIfWaitingForDebugger"].forEach(send);
  const paused = () => events.find(({ method }) => method === "Debugger.paused");
  await expect.poll(paused, { timeout: 30_000 }).toBeDefined();

  const { location } = paused()!.params.callFrames![0] as { location: Record<string, number> };
  const script = events.find(({ params }) => params?.scriptId === location.scriptId)!.params;
  const map = JSON.parse(readFileSync(new URL(script.sourceMapURL!, script.url), "utf8"));
  const entry = new SourceMap(map).findEntry(location.lineNumber!, location.columnNumber!);
  const { originalSource, originalLine } = entry as { originalSource: string; originalLine: number };
  expect(readFileSync(new URL(originalSource, map.sourceRoot), "utf8").split("\n")[originalLine]).toContain(
    "const stopHere",
  );
  await sleep(pause);
  send("Debugger.resume");
  expect(JSON.parse((await command).stdout)).toMatchObject({ state: "success", result: 1 });
});
