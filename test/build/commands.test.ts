import { copyFileSync, existsSync, rmSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { Builder, buildProject } from "@taskflow/compiler/build";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { starterFiles } from "../../packages/cli/src/authoring/starter.js";
import { commandFile } from "../support/installation.js";
import { createProject, temporaryFolder } from "../support/project.js";
import { built, contentsOf, dagFile, OUT, read } from "./support.js";

test.each(['{ "type": "module" }', "{}"])(
  "init makes a project that builds, beside the package.json %s",
  async (text) => {
    const project = createProject({ "package.json": text, ".gitignore": "dist\r\n/node_modules" });
    const { stdout } = await project.taskflow("init");
    expect(stdout).toContain("npx taskflow run hello");
    expect(read(project, "package.json")).toBe(text);
    expect(read(project, ".gitignore")).toBe("dist\r\n/node_modules\r\n.taskflow/\r\n.env\r\n");
    expect((await built(project)).dags).toMatchObject([{ id: "hello" }]);

    project.write({ "dags/hello.ts": "// Mine now." });
    expect(await project.json("init")).toMatchObject({ created: [], updated: [] });
    expect(read(project, "dags/hello.ts")).toBe("// Mine now.");
  },
);

test("init, where Taskflow is not installed, says to install it before npx is used", async () => {
  const project = createProject();
  rmSync(path.join(project.root, "node_modules"), { recursive: true });
  const { next } = await project.json("init", "my pipelines");
  expect(next.slice(0, 3)).toEqual(["cd 'my pipelines'", "npm install", "npx taskflow run hello"]);
  expect(JSON.parse(read(project, "my pipelines/package.json"))).toMatchObject({
    name: "my-pipelines",
    devDependencies: { "@types/node": `<=${Number.parseInt(process.versions.node)}` },
  });
  expect(JSON.parse(starterFiles(24)["tsconfig.json"]!).compilerOptions.lib).toEqual(["esnext"]);
  expect(await project.taskflow("init", "package.json")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("cannot be written"),
  });
});

test("a failed build leaves the last good one in place", async () => {
  const project = createProject({ "dags/a.ts": dagFile("a") });
  await built(project);
  const before = contentsOf(path.join(project.root, OUT));
  project.write({ "dags/a.ts": dagFile("a", "return missing;") });
  const { exitCode, stdout } = await project.taskflow("build", "--json");
  expect([exitCode, JSON.parse(stdout).ok]).toEqual([1, false]);
  expect(contentsOf(path.join(project.root, OUT))).toEqual(before);
  expect(await project.taskflow("graph", "a")).toMatchObject({ exitCode: 1, stdout: "" });
});

test("graph builds when it must, and otherwise does not load the compiler", async () => {
  const project = createProject({ "dags/a.ts": dagFile("a") });
  expect(await project.json("graph", "a")).toEqual({ dagId: "a", tasks: [{ id: "work" }], edges: [] });
  const { stdout, stderr } = await execa(process.execPath, [commandFile, "graph", "a"], {
    cwd: project.root,
    env: { NODE_DEBUG: "esm,module" },
  });
  expect(stdout).toBe("a: 1 task\n  work");
  expect(stderr.includes("dist/taskflow.js")).toBe(true);
  expect(stderr.match(/node_modules\/(?:ts-morph|typescript|esbuild|zod)/g)).toBeNull();
  expect(await project.taskflow("graph", "b")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('"a"') });
  expect((await project.taskflow("graph", "a", "--format", "png")).exitCode).toBe(2);
});

test("a build of named files stands for the project only if it has no others", async () => {
  const project = createProject({ "jobs/a.ts": dagFile("a") });
  await built(project, "jobs/a.ts");
  project.write({ "jobs/a.ts": dagFile("renamed") });
  expect((await project.json("graph", "renamed")).dagId).toBe("renamed");
  project.write({ "dags/b.ts": dagFile("b") });
  await built(project, "jobs/a.ts");
  expect((await project.json("graph", "b")).dagId).toBe("b");
});

test("commands that build at the same time each get a whole build", async () => {
  const project = createProject({
    "dags/a.ts": dagFile("a"),
    "taskflow.config.ts": "export default { parallelism: process.pid };",
  });
  const graphs = await Promise.all([1, 2, 3].map(() => project.json("graph", "a")));
  expect(graphs.map(({ dagId }) => dagId)).toEqual(["a", "a", "a"]);
  expect(Object.keys(contentsOf(path.join(project.root, OUT))).filter((name) => name.startsWith("."))).toEqual([]);
});

test("diff compares a saved manifest with the sources", async () => {
  const project = createProject({ "dags/a.ts": dagFile("a") });
  await built(project, "--out", "v1");
  expect(existsSync(path.join(project.root, ".taskflow"))).toBe(false);
  copyFileSync(path.join(project.root, "v1/manifest.json"), path.join(project.root, "old.json"));
  expect((await project.taskflow("diff", "old.json", "v1")).stdout).toBe("No changes.");
  project.write({ "dags/a.ts": dagFile("a").replace("@task()", "@task({ retries: 2 })") });
  expect((await project.taskflow("diff", "old.json")).stdout).toBe(
    "a\n  + Task work: retries is now 2.\nThe project\n  ~ Source files were edited.",
  );
  expect((await project.taskflow("diff", "absent.json")).exitCode).toBe(2);
});

test("diff shows an edit to a file that travels, beside another change", async () => {
  const project = createProject({
    "dags/a.ts": dagFile("a"),
    "sql/a.sql": "SELECT 1",
    "taskflow.config.ts": 'export default { include: "sql/**", buildEnv: ["STAGE"] };',
  });
  await built(project, "--out", "v1");
  project.write({ ".env": "STAGE=prod" });
  const stage = 'The project\n  + Config: buildEnv STAGE is now "prod".';
  expect((await project.taskflow("diff", "v1")).stdout).toBe(stage);
  project.write({ "sql/a.sql": "SELECT 2" });
  expect((await project.taskflow("diff", "v1")).stdout).toBe(`${stage}\n  ~ Source files were edited.`);
});

test("a rebuild gives the same bytes as a build from nothing", async () => {
  const uses = (id: string, declaration: string) => `import { dag, task, use, type Flow } from "taskflow-ts";
    import { tables } from "../lib/tables.js";
    ${declaration} Tasks { @task() load(table: string) { return { table }; } }
    @dag({ id: "${id}" }) export class Pipeline { flow(this: Flow<Pipeline>) { return tables.map((each) => use(Tasks).load(each)); } }`;
  const project = createProject({
    "dags/a.ts": uses("a", "export class"),
    "dags/b.ts": dagFile("b"),
    "lib/tables.ts": 'export const tables = ["x"];',
  });
  const [kept, fresh] = [temporaryFolder(), temporaryFolder()];
  const builder = new Builder({ root: project.root, outDir: kept });
  onTestFinished(() => builder.close());
  await builder.build();
  const edits: [Record<string, string>, boolean][] = [
    [{ "dags/b.ts": dagFile("b", 'return "text";'), "lib/tables.ts": 'export const tables = ["x", "y"];' }, true],
    [{ "dags/a.ts": uses("a", "class") }, true],
    [{ "dags/b.ts": dagFile("b", "", 'import { tables } from "../lib/tables.js"; tables.push("z");') }, false],
    [{ "dags/b.ts": dagFile("b"), "dags/c.ts": uses("c", "class") }, true],
  ];
  for (const [files, ok] of edits) {
    project.write(files);
    const { diagnostics } = await buildProject({ root: project.root, outDir: fresh });
    expect(await builder.build()).toMatchObject({ ok, diagnostics });
    expect(contentsOf(kept)).toEqual(contentsOf(fresh));
  }
});

test("build --watch follows edits, through mistakes, until it is stopped", async () => {
  const user = dagFile("a", "const n: number = size(); return n;", 'import { size } from "../lib/index.js";');
  const project = createProject({
    "dags/a.ts": user,
    "lib/index.ts": 'export * from "./size.js";',
    "lib/size.ts": "export const size = () => 1;",
  });
  const watcher = project.taskflow("build", "--watch", "--json");
  const results = createInterface({ input: watcher.stdout })[Symbol.asyncIterator]();
  /** One edit may be seen twice, as a build that began just after it cannot be sure that it read it. */
  const until = async (expected: string) => {
    for (;;) {
      const { dags, diagnostics } = JSON.parse((await results.next()).value);
      const found = [...(dags ?? []), ...diagnostics]
        .map((each) => each.id ?? `${each.code} ${each.span?.file}`)
        .join();
      if (new RegExp(`^${expected}$`).test(found)) return;
    }
  };
  const after = (files: Record<string, string>, expected: string) => (project.write(files), until(expected));
  try {
    await until("a");
    await after({ "lib/size.ts": 'export const size = () => "large";' }, "TF4001 dags/a.ts");
    await after({ "lib/size.ts": "export const size = () => 2;" }, "a");
    await after(
      { "dags/new/b.ts": dagFile("b", "return later;", 'import { later } from "../../more/later.js";') },
      "TF\\d+ dags/new/b.ts",
    );
    await after({ "more/later.ts": "export const later = 1;" }, "a,b");
    await after({ "more/later.ts": "export const later = () => 1;" }, "TF4002 dags/new/b.ts");
    await after({ "taskflow.config.ts": 'export default { dags: "dags/*.ts" };' }, "a");
    await after(
      {
        "tsconfig.json": '{ "extends": "./base.json" }',
        "base.json": "{}",
        "dags/a.ts": dagFile("c", "return [1][0].toFixed();"),
      },
      "c",
    );
    await after({ "base.json": '{ "compilerOptions": { "noUncheckedIndexedAccess": true } }' }, "TF4001 dags/a.ts");
  } finally {
    watcher.kill("SIGINT");
  }
  expect((await watcher).exitCode).toBe(0);
});
