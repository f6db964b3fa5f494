import { cpSync, readFileSync, symlinkSync } from "node:fs";
import path from "node:path";
import { secretsInBuildEnv } from "@taskflow/compiler/config/build-env";
import { expect, onTestFinished, test, vi } from "vitest";
import { installationRoot } from "../support/installation.js";
import { createProject, type Project } from "../support/project.js";
import { built, dagFile, diagnosed, OUT } from "./support.js";

function installYaml({ root }: Project) {
  symlinkSync(path.join(installationRoot, "node_modules/yaml"), path.join(root, "node_modules/yaml"));
}

const FACTORY = `import { existsSync, readdirSync, readFileSync, statSync } from "node:fs"; import path from "node:path";
  import { dag, task, type Flow } from "taskflow-ts"; import { parse } from "yaml"; import shared from "../shared.yaml";
  const folder = path.join(import.meta.dirname, "../jobs");
  export default readdirSync(folder)
    .filter((id) => statSync(path.join(folder, id)).isDirectory() && !existsSync(path.join(folder, id, "off")))
    .map((id) => {
      const spec = parse(readFileSync(path.join(folder, id, "job.yaml"), "utf8"));
      const files = readdirSync(path.join(folder, id)).filter((name) => name.endsWith(".sql")).map((name) => path.join(folder, id, name));
      @dag({ id, schedule: process.env.STAGE === "prod" ? "@daily" : "@hourly" })
      class Job {
        @task() read(file: string) { return [file, readFileSync(file, "utf8")]; }
        @task() look(file: string) { return [file, id, spec.owner, shared.team, process.env.STAGE, process.env.UNSET ?? null]; }
        flow(this: Flow<Job>) { return [this.look(files[0]!), this.read.expand(files)]; }
      }
      return Job;
    });`;

test("a worker sees the variables and the files that the compiler saw, wherever the build runs", async () => {
  const project = createProject({
    ".env": "STAGE=prod",
    "taskflow.config.ts": 'export default { buildEnv: ["STAGE", "UNSET"] };',
    "shared.yaml": "team: data",
    "jobs/README": "",
    "jobs/a/off": "",
    "jobs/b/job.yaml": "owner: kk",
    "jobs/b/q.sql": "SELECT 1",
    "dags/jobs.ts": FACTORY,
  });
  const server = createProject(
    { "jobs/b/off": "", "jobs/aa/job.yaml": "owner: other" },
    { STAGE: "dev", UNSET: "set" },
  );
  [project, server].forEach(installYaml);
  const manifest = await built(project);
  expect(manifest).toMatchObject({
    config: { buildEnv: { STAGE: "prod", UNSET: null } },
    dags: [{ id: "b", schedule: { cron: "@daily" } }],
  });
  expect(readFileSync(path.join(project.root, OUT, "manifest.json"), "utf8")).not.toContain(project.root);

  const copy = path.join(server.root, "build");
  cpSync(path.join(project.root, OUT), copy, { recursive: true });
  const file = path.join(server.root, "jobs/b/q.sql");
  const { result, tasks } = await server.json("run", "b", "--manifest", copy);
  expect(result, JSON.stringify(tasks)).toEqual([[file, "b", "kk", "data", "prod", null], [[file, "SELECT 1"]]]);

  project.write({ ".env": "STAGE=staging" });
  expect((await project.taskflow("diff", copy)).stdout).toContain('buildEnv STAGE changed from "prod" to "staging"');
  project.write({ "jobs/b/r.sql": "SELECT 2" });
  expect((await project.taskflow("diff", copy)).stdout).toContain("File jobs/b/r.sql was added");
});

test("the project's own folder may not shape anything but a task's arguments", async () => {
  const source = dagFile("a").replace('id: "a"', 'id: "a", description: import.meta.dirname');
  expect(await diagnosed(createProject({ "dags/a.ts": source }))).toMatchObject([{ code: "TF2002" }]);
});

test.each([
  ["API_TOKEN", "x", 1],
  ["DB_PASS", "x", 1],
  ["TASKFLOW_CONN_WH", "", 1],
  ["WAREHOUSE", "postgres://kk:hunter2@localhost/wh", 1],
  ["WAREHOUSE", "host=localhost password=hunter2", 1],
  ["WAREHOUSE", "postgres://kk@localhost/wh", 0],
  ["API_URL", "https://api.example.com/v1?region=eu", 0],
  ["BUCKET", "s3://Lake-2026-eu-central/raw", 0],
  ["ALERTS", "mailto:data@example.com", 0],
  ["TABLE", "project:dataset.table", 0],
  ["SORT_KEY", "day", 0],
])("buildEnv with %s=%s has %i secrets", (name, value, count) => {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const problems = secretsInBuildEnv([name]);
  expect([problems.length, JSON.stringify(problems).includes("hunter2")]).toEqual([count, false]);
});
