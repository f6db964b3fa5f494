import { expect, test } from "vitest";
import { createProject } from "./support/project.js";

const source = `
import { chain, dag, type Flow, task, taskGroup } from "taskflow-ts";

@dag({ id: "modes" })
export class Modes {
  @task.setup() open() {}
  @task.branch() async choose() { return "inner.left"; }
  @task({ retries: 1 }) left() { return new Modes().right() + 1; }
  @task() right() { return 1; }
  @task.shortCircuit() gate(value: number) { return value > 0; }
  @task.teardown() close() {}

  @taskGroup() inner(this: Flow<Modes>) {
    const left = this.left();
    chain(this.choose(), [left, this.right()]);
    return left;
  }

  flow(this: Flow<Modes>) {
    const left = this.inner();
    chain(this.open(), left, this.close());
    this.gate(left);
    return left;
  }
}`;

test.each([
  ["standard", {}],
  ["experimental", { experimentalDecorators: true }],
])("every decorator builds, type-checks and runs as a %s one", async (_, mode) => {
  const compilerOptions = { target: "es2022", module: "nodenext", strict: true, skipLibCheck: true, ...mode };
  const project = createProject({ "dags/modes.ts": source, "tsconfig.json": JSON.stringify({ compilerOptions }) });
  const run = await project.json("run", "modes");
  expect(run).toMatchObject({ state: "success", result: 2 });
  expect(run.tasks).toContainEqual({ id: "inner.right", mapIndex: [], state: "skipped", attempts: 0 });
});
