import { rmSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { createProject } from "../support/project.js";
import { built, dagFile, diagnosed, OUT, read } from "./support.js";

const IMPORTS = `import { dag, task, triggerDag, waitFor, type Flow } from "taskflow-ts";
import { z } from "zod";`;

const TARGET = `${IMPORTS}
@dag({ id: "report", params: z.object({ region: z.string(), limit: z.number().default(1) }) })
export class Report { @task() send() {} flow(this: Flow<Report>) { this.send(); } }`;

test("pools, schedules and other DAGs are checked in one pass", async () => {
  const found = await diagnosed(
    createProject({
      "taskflow.config.ts": "export default { pools: { gpu: { slots: 2 }, closed: { slots: 0 } } };",
      "dags/report.ts": TARGET,
      "dags/a.ts": `${IMPORTS}
        @dag({ schedule: "@daily", params: z.object({ user: z.string(), note: z.string().optional() }) })
        export class A {
          @task({ pool: "gpu", poolSlots: 2 }) train() { return "eu"; }
          @task({ pool: "gpus" }) typo() {}
          flow(this: Flow<A>) {
            const region = this.train();
            this.train.override({ poolSlots: 3 })();
            this.train.override({ pool: "closed" })();
            this.typo();
            triggerDag("report", { params: { region } });
            triggerDag("reprot");
            triggerDag("report", { params: { regoin: "eu" } });
            waitFor("report", { task: "sned" });
          }
        }`,
    }),
  );
  expect(found.map(({ code, severity, at }) => [code, severity, at])).toEqual([
    ["TF5001", "error", 'schedule: "@daily"'],
    ["TF5003", "warning", 'pool: "gpus"'],
    ["TF5002", "error", "poolSlots: 3"],
    ["TF5004", "error", 'triggerDag("reprot")'],
    ["TF5005", "error", 'triggerDag("report", { params: { regoin: "eu" } })'],
    ["TF5005", "error", 'triggerDag("report", { params: { regoin: "eu" } })'],
    ["TF5004", "error", 'waitFor("report", { task: "sned" })'],
  ]);
  expect(found[0]?.message).toContain('parameter "user".');
  expect(found[1]?.message).toContain('Did you mean "gpu"?');
  expect([found[3]?.fix, found[6]?.fix]).toEqual(['Did you mean "report"?', 'Did you mean "send"?']);
});

test("a loop of assets and DAGs is refused, with each step's place", async () => {
  const source = `${IMPORTS}
    @dag({ schedule: { assets: { any: ["raw", "report"] } } })
    export class Clean { flow(this: Flow<Clean>) { triggerDag("Publish"); } }
    @dag() export class Publish {
      @task({ inlets: ["raw"], outlets: ["report"] }) write() {}
      flow(this: Flow<Publish>) { this.write(); }
    }`;
  expect(await diagnosed(createProject({ "dags/a.ts": source }))).toMatchObject([
    {
      code: "TF5030",
      at: 'schedule: { assets: { any: ["raw", "report"] } }',
      message: "These assets and DAGs start one another in a loop: report -> Clean -> Publish -> report.",
      trail: [
        { message: 'The task "trigger_Publish" of "Clean" starts "Publish".' },
        { message: 'The task "write" of "Publish" updates "report".' },
      ],
    },
  ]);
});

test("in a build of chosen files, a DAG that was left out is only a warning", async () => {
  const project = createProject({
    "dags/report.ts": TARGET,
    "dags/a.ts": `${IMPORTS}\n@dag() export class A { flow(this: Flow<A>) { waitFor("report"); } }`,
  });
  expect(await project.json("build", "dags/a.ts")).toMatchObject({
    ok: true,
    dags: [{ id: "A", tasks: 1 }],
    diagnostics: [{ code: "TF5008", severity: "warning" }],
  });
});

test("two DAGs with one id are reported with both places", async () => {
  const [found, ...others] = await diagnosed(
    createProject({ "dags/a.ts": dagFile("same"), "dags/b.ts": dagFile("same") }),
  );
  expect(new Set([found?.span?.file, found?.trail[0]?.span.file])).toEqual(new Set(["dags/a.ts", "dags/b.ts"]));
  expect(others).toEqual([]);
});

const templated = (body: string) => `${IMPORTS}
import { template as t } from "taskflow-ts/operators";
import * as operators from "taskflow-ts/operators";
const PATH = "./sql/load.sql";
@dag({ id: "a", params: z.object({ user: z.string() }) })
export class A {
  @task({ params: { table: "orders" } })
  work(name: string) {
    ${body}
  }
  flow(this: Flow<A>) { this.work("x"); }
}`;

test("templates are checked against the DAG that uses them", async () => {
  const found = await diagnosed(
    createProject({
      "sql/load.sql": "\uFEFFSELECT 1\r\nFROM {{ ti.xcom_pull(task_ids='wrok') | ident }}",
      "dags/a.ts": templated(`t("{{ params.user }} {{ params.table }} {{ name }}", { name });
        t("{{ params.usre }}");
        operators.template("{% if %}");
        t.file(PATH);
        t.file("sql/absent.sql");
        t.file("../outside.sql");
        t.file(name);
        [(text: string) => text].map((t) => t("{{ not ours"));`),
    }),
  );
  expect(found.map(({ code, span, at }) => [code, `${span?.file}:${span?.line}`, at])).toEqual([
    ["TF5006", "dags/a.ts:11", "usre"],
    ["TF5006", "dags/a.ts:12", expect.any(String)],
    ["TF5007", "dags/a.ts:14", '"sql/absent.sql"'],
    ["TF5007", "dags/a.ts:15", '"../outside.sql"'],
    ["TF5007", "dags/a.ts:16", "name"],
    ["TF5006", "sql/load.sql:2", "wrok"],
  ]);
});

test("a template file may be replaced by a folder of the same name, and that by a file", async () => {
  const project = createProject({ "sql/load": "1", "dags/a.ts": templated('t.file("sql/load");') });
  const replace = (files: Record<string, string>) => {
    rmSync(path.join(project.root, "sql/load"), { recursive: true });
    project.write(files);
  };
  await built(project);
  replace({ "sql/load/eu.sql": "2", "dags/a.ts": templated('t.file("sql/load/eu.sql");') });
  await built(project);
  expect(read(project, `${OUT}/templates/sql/load/eu.sql`)).toBe("2");
  replace({ "sql/load": "3" });
  expect(await diagnosed(project)).toMatchObject([{ code: "TF5007", at: '"sql/load/eu.sql"' }]);
  project.write({ "dags/a.ts": templated('t.file("sql/load");') });
  await built(project);
  expect(read(project, `${OUT}/templates/sql/load`)).toBe("3");
});

test("included files are checked and travel with the build, and the config adds filters and macros", async () => {
  const project = createProject({
    "taskflow.config.ts": `export default { templates: { filters: { loud: (text: string) => text + "!" }, macros: { region: "eu" } } };`,
    "sql/load.sql": "{% set n = 1 %}{% include 'where.sql' %}{% include 'absent.sql' %}",
    "sql/where.sql": "{% from 'lib.sql' import twice %}{{ twice(n) }} {{ region | loud }} {{ dag_run.start_date }}",
    "lib.sql": "{% macro twice(n) %}{{ n * 2 }}{% endmacro %}",
    "dags/a.ts": templated(`return t.file(PATH).render();`).replace('{ this.work("x")', '{ return this.work("x")'),
  });
  expect((await diagnosed(project)).map(({ code, span, at }) => [code, span?.file, at])).toEqual([
    ["TF5007", "sql/load.sql", "'absent.sql'"],
    ["TF5006", "sql/where.sql", "start_date"],
  ]);
  project.write({
    "sql/load.sql": "{% set n = 1 %}{% include 'where.sql' %}{% include 'absent.sql' ignore missing %}",
    "sql/where.sql": "{% from 'lib.sql' import twice %}{{ twice(n) }} {{ region | loud }}",
  });
  const { stdout, stderr } = await project.taskflow("run", "a", "--params", '{"user":"u"}');
  expect(stdout + stderr).toContain("2 eu!");
  expect((await built(project)).files).toContain("templates/lib.sql");
});

test("template files travel with the build", async () => {
  const project = createProject({
    "sql/load.sql": "\uFEFFSELECT {{ params.user }}",
    "sql/unused.sql": "",
    "templates/mail/eu.html": "Hello",
    "dags/a.ts": templated("t.file(PATH); t.file(`templates/mail/${name}.html`);"),
  });
  const { files } = await built(project);
  expect(files.filter((name) => name.startsWith("templates/"))).toEqual([
    "templates/sql/load.sql",
    "templates/templates/mail/eu.html",
  ]);
  expect(read(project, `${OUT}/templates/sql/load.sql`)).toBe("SELECT {{ params.user }}");
});
