/** Projects and machines unlike this one. What needs a real installation is in packaging.test.ts. */
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { commandFile, installationRoot } from "./support/installation.js";
import { createProject, temporaryFolder } from "./support/project.js";

/** A DAG file with one task, `work`. */
const dagOf = (body: string, imports = "", options = "") => `import { dag, task, type Flow } from "taskflow-ts";
${imports}
@dag()
export class One {
  @task(${options}) async work() { ${body} }
  flow(this: Flow<One>) { return this.work(); }
}
`;

test("every file may have a BOM and CRLF, under a path with spaces and accents", async () => {
  const files = {
    "package.json": "{}\n",
    "tsconfig.json": '{\n  // A comment\n  "compilerOptions": { "strict": true, },\n}\n',
    "taskflow.config.ts": 'export default { dags: "mes tâches/*.ts" };\n',
    ".env": "FIRST=a\nSECOND=b\n",
    "mes tâches/data.json": '{\n  "word": "été"\n}\n',
    "mes tâches/one.ts": dagOf(
      "return [data.word, process.env.FIRST, process.env.SECOND, await bash`echo c\n`];",
      'import { bash } from "taskflow-ts/operators";\nimport data from "./data.json";',
    ),
  };
  const saved = Object.entries(files).map(([name, text]) => [name, `\uFEFF${text.replaceAll("\n", "\r\n")}`]);
  const project = createProject(Object.fromEntries(saved), { TASKFLOW_HOME: path.join(temporaryFolder(), "l'état") });
  expect((await project.json("run", "One")).result).toEqual(["été", "a", "b", "c"]);
});

test("a copied build runs from a folder with no sources and no packages", async () => {
  const project = createProject({ "dags/one.ts": dagOf("return z.number().parse(7);", 'import { z } from "zod";') });
  await project.taskflow("build", "--out", "build");
  const cwd = temporaryFolder();
  cpSync(path.join(project.root, "build"), path.join(cwd, "copied"), { recursive: true });
  const { stdout } = await execa({
    cwd,
  })`${process.execPath} ${commandFile} run One --manifest copied/manifest.json --json`;
  expect(JSON.parse(stdout).result).toBe(7);
});

test("a stack names the class and the file as they were written", async () => {
  const project = createProject({ "dags/é one.ts": dagOf('throw new Error("bad");') });
  expect((await project.taskflow("run", "One")).stderr).toMatch(/at One\.work \(dags\/é one\.ts:5:\d+\)/);
});

test.runIf(process.platform === "linux")("a run keeps no compiler after its rebuild", async () => {
  const body = `
    const read = (file: string) => { try { return readFileSync(file, "utf8"); } catch { return ""; } };
    const children = read(\`/proc/\${process.ppid}/task/\${process.ppid}/children\`).trim().split(" ");
    return children.map((pid) => read(\`/proc/\${pid}/cmdline\`)).join();`;
  const project = createProject({
    "dags/one.ts": dagOf(body, 'import { readFileSync } from "node:fs";'),
    "taskflow.config.ts": "export default { database: undefined };",
  });
  const { result } = await project.json("run", "One");
  expect(result).toContain("worker.cjs");
  expect(result).not.toContain("esbuild");
});

test("a config that exits, or has no temporary folder to load in, fails the build in words", async () => {
  const files = { "dags/one.ts": dagOf(""), "taskflow.config.ts": "process.exit(0);\nexport default {};" };
  expect(await createProject(files).taskflow("run", "One")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("it called process.exit()"),
  });
  const { stderr } = await createProject(files, { TMPDIR: path.join(temporaryFolder(), "none") }).taskflow(
    "run",
    "One",
  );
  expect(stderr).toMatch(/^error: Loading the config needs a temporary folder.*Set TMPDIR/);
});

test("a timeout ends a SQLite statement that never would, and undoes its writes", async () => {
  const endless =
    "INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i < 9";
  const body = `
    await sql("db")\`CREATE TABLE IF NOT EXISTS t (i)\`;
    if (context().attempt === 1) await sql("db")\`${endless}\`;
    return sql("db")\`SELECT count(*) AS n FROM t\`;`;
  const imports = 'import { context } from "taskflow-ts";\nimport { sql } from "taskflow-ts/operators";';
  const project = createProject(
    { "dags/one.ts": dagOf(body, imports, '{ timeout: "2s", retries: 9, retryDelay: 0 }') },
    { TASKFLOW_CONN_DB: "sqlite:data.db", TASKFLOW_KILL_GRACE: "100ms" },
  );
  const { runId, result } = await project.json("run", "One");
  expect(result).toEqual([{ n: 0 }]);
  expect((await project.taskflow("logs", runId, "work", "--attempt", "1")).stdout).toContain("timed out after 2 s");
});

test("on Windows a command says that it needs WSL", async () => {
  const cwd = temporaryFolder();
  writeFileSync(path.join(cwd, "windows.cjs"), 'Object.defineProperty(process, "platform", { value: "win32" });');
  const run = execa({ cwd, reject: false });
  expect(await run`${process.execPath} --require ./windows.cjs ${commandFile} run One`).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/^error: .*needs WSL/),
  });
});

test("the lockfile names no registry", () => {
  expect(readFileSync(path.join(installationRoot, "package-lock.json"), "utf8")).not.toContain('"resolved": "http');
});
