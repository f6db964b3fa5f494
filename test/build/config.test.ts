import { expect, test } from "vitest";
import { createProject } from "../support/project.js";
import { built, dagFile, diagnosed } from "./support.js";

const config = (body: string) => `import { defineConfig, PolicyViolation } from "taskflow-ts";
export default defineConfig(${body});`;

test("the manifest holds what the scheduler needs of the config, and no more", async () => {
  const manifest = await built(
    createProject({
      "jobs/a.ts": dagFile("a"),
      "jobs/skipped.ts": dagFile("skipped"),
      "audit.ts": "export class Audit { count = 0; onTaskFailed() { this.write(); } write() {} }",
      "taskflow.config.ts": `import { Audit } from "./audit.js";\n${config(`{
        dags: ["jobs/*.ts", "!jobs/skipped.ts"], pools: { gpu: { slots: 4, description: "Cards" } }, parallelism: 8,
        retention: "30d", checkSlas: false, listeners: [new Audit(), { onRunSuccess() {} }], policies: { taskInstance() {} },
        database: "postgres://kk:hunter2@localhost/db", smtp: { host: "localhost", password: "hunter2" },
        xcomBackend: { write: () => "", read() {}, delete() {} },
      }`)}`,
    }),
  );
  expect(manifest.dags.map(({ id }) => id)).toEqual(["a"]);
  expect(manifest.config).toEqual({
    pools: { gpu: { slots: 4, description: "Cards" } },
    parallelism: 8,
    retention: 30 * 86_400_000,
    checkSlas: false,
    listeners: ["onRunSuccess", "onTaskFailed"],
    instancePolicy: true,
    xcomBackend: true,
  });
});

test("every mistake in the config is reported at its key, without its value", async () => {
  const found = await diagnosed(
    createProject({
      "dags/a.ts": dagFile("a"),
      "taskflow.config.ts": config(`{
        paralelism: 2,
        pools: { gpu: { slots: 1.5 }, cpu: { slots: 1, descripton: "" }, huge: { slots: 3e9 } },
        listeners: [{ onTaskFaild() {} }],
        database: "mysql://kk:hunter2@localhost",
        retention: "a month",
        smtp: { port: "25" },
        policies: { tasks() {} },
      }`),
    }),
  );
  expect(found.map(({ at, message }) => [at, message])).toEqual([
    ["paralelism", "`paralelism` is not a config key."],
    ["slots", "`pools.gpu.slots` must be a whole number."],
    ["descripton", "`pools.cpu.descripton` is not a pool option."],
    ["huge", "`pools.huge` is wrong. A pool's slots are a whole number from 0 to 2147483647."],
    ["onTaskFaild", "`listeners[0].onTaskFaild` is not a listener method."],
    ["database", "`database` must be a URL that starts with postgres:// or postgresql://."],
    ["retention", expect.stringContaining("`retention` must be a duration")],
    ["port", "`smtp.port` must be a whole number."],
    ["tasks", "`policies.tasks` is not a policy."],
  ]);
  expect([found[0]?.fix, found[4]?.fix]).toEqual(['Did you mean "parallelism"?', 'Did you mean "onTaskFailed"?']);
});

test.each([
  [
    '\nthrow new Error("no vault");',
    { code: "TF7001", message: expect.stringContaining("no vault"), span: { line: 2 } },
  ],
  ["export const config = {};", { code: "TF7001", message: expect.stringContaining("default export") }],
  ['export default { smtp: { subject: "{{ dag_idd }}" } };', { code: "TF7002", at: "subject" }],
  ["export default { a b };", { code: "TF7004", at: "b" }],
  ['export default { dags: "nowhere/*.ts" };', { code: "TF7003", message: expect.stringContaining("nowhere/*.ts") }],
])("a config that cannot be used says why: %j", async (text, expected) => {
  expect(await diagnosed(createProject({ "dags/a.ts": dagFile("a"), "taskflow.config.ts": text }))).toMatchObject([
    expected,
  ]);
});

const GOVERNED = `import { dag, task, type Flow } from "taskflow-ts";
@dag({ id: "etl", schedule: "@daily", maxActiveRuns: 9, tags: ["own"], defaults: { retries: 5 } })
export class Etl {
  @task({ queue: "mine" }) extract() { return 1; }
  @task({ timeout: "1m" }) load(n: number) {}
  flow(this: Flow<Etl>) { this.load(this.extract()); }
}`;

test("policies win over the DAG's own values, and the manifest records what they changed", async () => {
  const { dags } = await built(
    createProject({
      "dags/etl.ts": GOVERNED,
      "taskflow.config.ts": config(`{ policies: {
        async dag(dag) { dag.tags.push(dag.file + ":" + dag.tasks.length); dag.owner ??= "data"; dag.maxActiveRuns = undefined; },
        task(task) { task.timeout ??= "10m"; if (task.id === "extract") task.queue = task.owner; },
      } }`),
    }),
  );
  expect(dags[0]).toMatchObject({ owner: "data", tags: ["own", "dags/etl.ts:2"], schedule: { cron: "@daily" } });
  expect(dags[0]).not.toHaveProperty("maxActiveRuns");
  expect(dags[0]?.policy).toEqual([
    { option: "maxActiveRuns", from: 9 },
    { option: "owner", to: "data" },
    { option: "tags", from: ["own"], to: ["own", "dags/etl.ts:2"] },
  ]);
  expect(dags[0]?.tasks.map(({ options, policy }) => ({ options, policy }))).toEqual([
    {
      options: { retries: 5, timeout: 600_000, queue: "data" },
      policy: [
        { option: "queue", from: "mine", to: "data" },
        { option: "timeout", to: 600_000 },
      ],
    },
    { options: { retries: 5, timeout: 60_000 }, policy: undefined },
  ]);
});

test("a violation, a crash and a bad value each fail the build at the declaration", async () => {
  const found = await diagnosed(
    createProject({
      "dags/etl.ts": GOVERNED,
      "dags/other.ts": dagFile("other"),
      "taskflow.config.ts": config(`{ pools: { tiny: { slots: 1 } }, policies: {
        dag(dag) {
          if (dag.id === "etl") throw new PolicyViolation("Every DAG needs an owner.");
          dag.schedule = "61 * * * *";
        },
        task(task) {
          if (task.id === "extract") Object.assign(task, { id: "x", pushXCom: false, retrys: 1 });
          if (task.id === "load") JSON.parse("");
          if (task.id === "work") Object.assign(task, { pool: "tiny", poolSlots: 2 });
        },
      } }`),
    }),
  );
  expect(found.map(({ code, at, message }) => [code, at?.slice(0, 7), message])).toEqual([
    ["TF6001", "@dag({ ", 'policies.dag refuses the DAG "etl": Every DAG needs an owner.'],
    ["TF6002", "extract", expect.stringContaining('"id" is read-only')],
    ["TF6002", "extract", expect.stringContaining('no option "retrys"')],
    ["TF6002", "extract", expect.stringContaining("pushXCom cannot be false")],
    ["TF6003", "load", expect.stringContaining('policies.task threw on the task "load" of "etl"')],
    ["TF6002", "@dag({ ", expect.stringContaining("61 * * * *")],
    ["TF5002", "work", expect.stringContaining('"tiny" has only 1')],
  ]);
  expect(found[0]?.trail).toMatchObject([{ span: { file: "taskflow.config.ts", line: 4 } }]);
});

test("a file that the config or a policy reads is an input of the build", async () => {
  const project = createProject({
    "dags/one.ts": `import { dag, task, type Flow } from "taskflow-ts";
      @dag({ id: "one" }) export class One { @task() work() {} flow(this: Flow<One>) { this.work(); } }`,
    "slots.txt": "1",
    "owner.txt": "before",
    "gpus/0": "",
    "taskflow.config.ts": `import { existsSync, readdirSync, readFileSync } from "node:fs";
      import { readFile } from "node:fs/promises";
      import { defineConfig } from "taskflow-ts";
      export default defineConfig({
        pools: { gpu: { slots: Number(readFileSync(new URL("slots.txt", import.meta.url), "utf8")) } },
        parallelism: existsSync("large") ? 64 : 40 + readdirSync("gpus").length,
        policies: { async dag(dag) { dag.owner = await readFile("owner.txt", "utf8"); } },
      });`,
  });
  const changesAfter = async (files: Record<string, string>) => {
    project.write(files);
    return (await project.taskflow("diff", ".taskflow/build")).stdout;
  };
  await project.taskflow("build");
  expect(await changesAfter({ "slots.txt": "7" })).toContain("7");
  expect(await changesAfter({ "owner.txt": "after" })).toContain('"after"');
  expect(await changesAfter({ "gpus/1": "" })).toContain("42");
  expect(await changesAfter({ large: "" })).toContain("64");
});
