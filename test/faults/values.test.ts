import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { installationRoot } from "../support/installation.js";
import { createProject } from "../support/project.js";
import { projectOf } from "./support.js";

test("100 MiB pass from one task to the next", async () => {
  expect(await projectOf("values.ts").json("run", "Large")).toMatchObject({ state: "success", result: true });
});

test("a value that cannot cross fails its producer, naming the limit or the field", async () => {
  const { exitCode, stdout, stderr } = await projectOf("values.ts").taskflow("run", "Refused");
  expect(exitCode).toBe(1);
  expect(stdout + stderr).toContain("result takes 259 MiB when encoded, and the limit for one XCom value is 256 MiB");
  expect(stdout + stderr).toContain("result.rows[0].save is a function");
});

test("the example's xcomBackend keeps every value, and one of them is mapped over", async () => {
  const example = path.join(installationRoot, "examples/xcom-backend");
  const names = ["taskflow.config.ts", "compressed-files.ts", "dags/readings.ts"];
  const project = createProject(
    Object.fromEntries(names.map((name) => [name, fs.readFileSync(path.join(example, name), "utf8")])),
  );
  const run = await project.json("run", "readings");
  expect(run).toMatchObject({ state: "success", result: { day: "2026-01-03", mean: 30.5 } });
  expect(fs.readdirSync(path.join(project.root, ".taskflow/xcom"))).toHaveLength(5);
  expect(await project.json("runs", "show", run.runId)).toMatchObject({ result: run.result });
  expect((await project.taskflow("runs", "show", run.runId)).stdout).toMatch(/Result: +large or in the xcomBackend;/);
});
