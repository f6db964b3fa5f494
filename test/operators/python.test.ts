import { rmSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { built, dagFile, diagnosed } from "../build/support.js";
import { createProject } from "../support/project.js";
import { describeWith } from "../support/servers.js";
import { statesOf } from "../support/states.js";

const IMPORT = 'import { python } from "taskflow-ts/operators";';

const DAG = `
import { dag, task, type Flow } from "taskflow-ts";
${IMPORT}
@dag({ id: "model" })
export class Model {
  @task() item(n: number) { return python<number[]>({ file: "py/steps.py", call: "item", args: [n] }); }
  @task({ retries: 1, retryDelay: 0 }) flaky() { return python({ file: "py/steps.py", call: "flaky" }); }
  @task({ timeout: "500ms", allowFailure: true }) spin() { return python({ file: "py/steps.py", call: "spin" }); }
  @task() idle() { return python({ file: "py/steps.py", call: "idle" }); }
  flow(this: Flow<Model>) {
    this.spin();
    this.idle();
    return { items: this.item.expand(Array.from({ length: 200 }, (_, n) => n)), flaky: this.flaky() };
  }
}`;

const STEPS = `
import os, taskflow
from util.numbers import double
def item(n):
    print("item", n, taskflow.variable.get("api_token"))
    return [double(n), os.getpid()]
def flaky():
    state = taskflow.context().state
    if state.get("seen"): return state.get("seen")
    state.set("seen", "before")
    raise ValueError("once")
def spin():
    while True: pass
def idle(): taskflow.skip()
`;

describeWith("python", "python in a project", () => {
  it("runs from the build alone, on a few warm interpreters, with each item's own masked log", async () => {
    const files = { "py/steps.py": STEPS, "py/util/numbers.py": "def double(n): return 2 * n" };
    const others = { "py/env/pyvenv.cfg": "", "py/env/lib/site.py": "", "py/data.csv": "" };
    const project = createProject(
      { "dags/model.ts": DAG, ...files, ...others },
      { TASKFLOW_VAR_API_TOKEN: "hunter22" },
    );
    const manifest = await built(project);
    expect(manifest.files.filter((name) => name.startsWith("files/"))).toEqual(
      Object.keys(files).map((name) => `files/${name}`),
    );
    rmSync(path.join(project.root, "py"), { recursive: true });

    const run = await project.json("run", "model", "--manifest", ".taskflow/build/manifest.json");
    expect(statesOf(run)).toMatchObject({ flaky: "success 2", spin: "failed 1", idle: "skipped 1" });
    const { items, flaky } = run.result as { items: number[][]; flaky: string };
    expect([flaky, ...items.map(([doubled]) => doubled)]).toEqual(["before", ...items.map((_, n) => 2 * n)]);
    expect(new Set(items.map(([, pid]) => pid)).size).toBeLessThanOrEqual(32);
    const log = async (...args: string[]) => (await project.taskflow("logs", run.runId, ...args)).stdout;
    expect(await log("item", "--map-index", "150")).toBe("item 150 ***");
    expect(await log("flaky", "--attempt", "1")).toMatch(
      /ValueError: once\nTraceback.*\n {2}File "py\/steps.py", line 11, in flaky/,
    );
  });
});

it("refuses to build with a missing file or function, and builds again when a module is added", async () => {
  const calls = `await python({ file: "py/gone.py", call: "f" }); await python({ file: "py/a.py", call: "forcast" });`;
  const project = createProject({ "dags/a.ts": dagFile("a", calls, IMPORT), "py/a.py": "def forecast(): pass" });
  expect(await diagnosed(project)).toMatchObject([
    { code: "TF5020", at: '"py/gone.py"' },
    { code: "TF5020", at: '"forcast"', fix: 'Did you mean "forecast"?' },
  ]);
  const helper = `${IMPORT}\nconst run = (file: string) => python({ file, call: "forecast" });`;
  project.write({ "dags/a.ts": dagFile("a", 'await run("py/a.py");', helper) });
  expect((await built(project)).files).toContain("files/py/a.py");
  project.write({ "py/new/b.py": "" });
  expect((await built(project)).files).toContain("files/py/new/b.py");
});
