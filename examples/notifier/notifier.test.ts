import { cpSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { createProject } from "../../test/support/project.js";

it("files one report, after the last attempt", async () => {
  const { root, taskflow } = createProject();
  for (const name of ["dags", "incident-notifier.ts", "taskflow.config.ts"]) {
    cpSync(new URL(name, import.meta.url), path.join(root, name), { recursive: true });
  }
  expect((await taskflow("run", "backup")).exitCode).toBe(1);
  const folder = path.join(root, "incidents");
  const reports = readdirSync(folder).map((name) => readFileSync(path.join(folder, name), "utf8"));
  expect(reports).toEqual([
    expect.stringMatching(/^backup.copy failed on attempt 2: The disk is full\n[^]*Copying 3 tables/),
  ]);
});
