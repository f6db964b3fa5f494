import { expect, test } from "vitest";
import { dagFile } from "../build/support.js";
import { createProject } from "../support/project.js";

const CONFIG = `import { shared } from "./shared.js";
console.log("config ran");
export default { pools: { database: { slots: 1, description: "The broker's" } }, ...shared };`;

test("a command runs the config only if that may name a database or a broker", async () => {
  const { write, taskflow } = createProject({
    "dags/a.ts": dagFile("a"),
    "shared.ts": "export const shared = {};",
    "taskflow.config.ts": CONFIG,
  });
  const list = () => taskflow("runs", "list");
  expect(await list()).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("config ran") });
  await taskflow("build");
  write({ "dags/a.ts": dagFile("b") });
  expect(await list()).toMatchObject({ exitCode: 0, stderr: expect.not.stringContaining("config ran") });
  write({ "shared.ts": 'export const shared = { database: "mysql://localhost" };' });
  expect(await list()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("`database` must be a URL") });
  write({ "taskflow.config.ts": "export default {" });
  expect((await list()).exitCode).toBe(0);
});
