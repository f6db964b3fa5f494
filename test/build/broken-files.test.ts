import path from "node:path";
import { Builder } from "@taskflow/compiler/build";
import { fileState } from "@taskflow/compiler/freshness";
import { expect, onTestFinished, test } from "vitest";
import { createProject, temporaryFolder } from "../support/project.js";
import { dagFile } from "./support.js";

test("a DAG runs while the files of others are broken, and a build stays all or nothing", async () => {
  const project = createProject({ "dags/a.ts": dagFile("a"), "dags/b.ts": dagFile("b", "return missing;") });
  const { stdout, stderr, exitCode } = await project.taskflow("run", "a", "--json");
  expect([exitCode, JSON.parse(stdout).result]).toEqual([0, 1]);
  expect(stderr).toMatch(/dags\/b\.ts:6.*TF4001[^]*Warning: going on without dags\/b\.ts/);
  const others = await Promise.all([project.taskflow("run", "b"), project.taskflow("build")]);
  expect(others).toMatchObject([{ exitCode: 1 }, { exitCode: 1 }]);
});

test("only the DAG files that an error reaches are left out", async () => {
  const good = {
    "dags/a.ts": dagFile("a"),
    "dags/b.ts": dagFile("b", "return n;", 'import { n } from "../lib/n.js";'),
    "dags/c.ts": dagFile(
      "c",
      "return [B, spec];",
      'import { Pipeline as B } from "./b.js"; import spec from "../c.yaml";',
    ).replace("[B,", "[B.name,"),
    "lib/n.ts": "export const n = 1;",
    "c.yaml": "a: 1",
  };
  const project = createProject(good);
  const restDir = path.join(project.root, "rest");
  const builder = new Builder({ root: project.root, outDir: temporaryFolder(), restDir });
  onTestFinished(() => builder.close());
  const after = async (files: Record<string, string>) => {
    project.write(files);
    // A file that was written a moment ago counts as changed in any case.
    const states = () => Object.keys(files).map((file) => fileState(path.join(project.root, file), Date.now()));
    await expect.poll(states).not.toContain("changed");
    const result = await builder.build();
    return result.ok || result.rest;
  };

  expect(await after(good)).toBe(true);
  expect(await after({ "c.yaml": "a: [" })).toMatchObject({ keptIds: ["c"], leftOut: ["dags/c.ts"], isNew: false });
  expect(await after({ "dags/a.ts": dagFile("a2") })).toMatchObject({ dagIds: ["a2", "b", "c"], isNew: true });
  expect(await after({ "c.yaml": "a: 1", "lib/n.ts": "export const n: string = 1;" })).toMatchObject({
    dagIds: ["a2", "b", "c"],
    keptIds: ["b", "c"],
  });
  // These come from three builds.
  const runs = ["a2", "b", "c"].map(async (id) => (await project.json("run", id, "--manifest", restDir)).result);
  expect(await Promise.all(runs)).toEqual([1, 1, ["Pipeline", { a: 1 }]]);
  expect(
    await after({ "lib/n.ts": good["lib/n.ts"], "dags/b.ts": `${good["dags/b.ts"]} const x: 1 = 2;` }),
  ).toMatchObject({
    leftOut: ["dags/b.ts", "dags/c.ts"],
  });
  expect(await after({ "taskflow.config.ts": "export default { parallelism: 2 };" })).toMatchObject({ dagIds: ["a2"] });
  expect(await after({ "taskflow.config.ts": "export default { pols: {} };" })).toBeUndefined();
});
