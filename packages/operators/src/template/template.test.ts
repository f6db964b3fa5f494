import { readFileSync } from "node:fs";
import { analyseTemplate } from "@taskflow/sdk/jinja/analyse";
import { describe, expect, it, vi } from "vitest";
import { enterTask } from "../../../../test/support/task-scope.js";
import { template } from "./template.js";

const jinja: { values: Record<string, unknown>; cases: [string, string][] } = JSON.parse(
  readFileSync(new URL("fixtures/jinja.json", import.meta.url), "utf8"),
);

const surroundings = {
  params: { user_id: "007", which: "my_key", at: new Date("2024-01-02T03:04:05.678Z") },
  variables: { my_key: "{{ ds }}", limits: '{"max": 3}', "team.name": "data" },
  xcoms: {
    "check-status": "ok",
    "foo/table_name": "users",
    each: [1, 2],
    "each[1]": 2,
    pointer: "check-status",
    nothing: null,
  },
  templates: { "sql/load.sql": "\uFEFFSELECT {{ n }}\r\nFROM t\r\n" },
};

describe("a template", () => {
  it.each(jinja.cases)("renders %j as Jinja does", async (text, expected) => {
    expect(await template(text, jinja.values).render()).toBe(expected);
    expect(analyseTemplate(text, Object.keys(jinja.values)).problems).toEqual([]);
  });

  it.each([
    ["{{ var.value.my_key }}", "{{ ds }}"],
    ["{{ var.json.limits.max }} {{ var.value.limits }}", '3 {"max": 3}'],
    ["{{ var.value.get('team.name') }} {{ var.value.get('no', 'x') }} {{ var.json.no.deep | default(1) }}", "data x 1"],
    ["{{ var.value[params.which] | length }}", "8"],
    ["{{ ti.xcom_pull(task_ids='check-status') }} {{ ti.xcom_pull('check-status', key='return_value') }}", "ok ok"],
    ["{{ task_instance.xcom_pull(task_ids='foo', key='table_name') }}", "users"],
    ["{{ ti.xcom_pull(task_ids=ti.xcom_pull(task_ids='pointer')) }}", "ok"],
    ["{{ ti.xcom_pull(task_ids=['each', 'no']) }} {{ ti.xcom_pull('each', map_indexes=1) }}", "[[1, 2], None] 2"],
    [
      "{{ ti.xcom_pull('no') or 'a' }} {{ ti.xcom_pull('no') is none }} {{ ti.xcom_pull('no', default=0) }}",
      "a True 0",
    ],
    ["{{ params.user_id }} {{ dag_run.conf['user_id'] }} {{ dag_run.conf.get('no', 1) }}", "007 007 1"],
    [
      "{{ dag.dag_id }} {{ task.task_id }} {{ run_id }} {{ ti.try_number }} {{ ti.map_index }}",
      "sales load run-1 1 -1",
    ],
    [
      "{{ ds }} {{ ds_nodash }} {{ ts }} {{ ts_nodash }}",
      "2024-03-31 20240331 2024-03-31T06:00:00+00:00 20240331T060000",
    ],
    ["{{ logical_date }} {{ params.at }}", "2024-03-31 06:00:00+00:00 2024-01-02 03:04:05.678000+00:00"],
    ["{{ data_interval_start | ds }} {{ data_interval_end - data_interval_start }}", "2024-03-30 1 day, 0:00:00"],
    [
      "{{ macros.ds_add(ds, -31) }} {{ macros.ds_format(ds, '%Y-%m-%d', '%-d %b %y, week %V') }}",
      "2024-02-29 31 Mar 24, week 13",
    ],
    ["{{ (logical_date - macros.timedelta(days=1, hours=7)).strftime('%a %H:%M') }}", "Fri 23:00"],
    ["{{ logical_date.subtract(months=1).date() }} {{ logical_date.weekday() }}", "2024-02-29 6"],
    ["{{ logical_date.in_timezone('Europe/Berlin').subtract(days=1) }}", "2024-03-30 08:00:00+01:00"],
    ["{{ dag_run.conf | tojson }}", '{"user_id":"007","which":"my_key","at":"2024-01-02T03:04:05.678Z"}'],
  ])("has Airflow's names: %s", async (text, expected) => {
    enterTask(surroundings);
    expect(await template(text).render()).toBe(expected);
  });

  it.each([
    ["{{ dss }}", 'unknown name "dss". Did you mean "ds"?'],
    ["{{ params.userid }}", 'params has no "userid". Did you mean "user_id"?'],
    ["{% if params.userid %}{% endif %}", 'params has no "userid"'],
    ["{{ [dss] }}", "unknown name"],
    ["{{ dss ~ 'a' | upper }}", "unknown name"],
    ["{{ var.value.no }}", "taskflow variables set no"],
    ["{{ var.json.my_key }}", "is not JSON"],
    ["{{ ti.xcom_pull(task_ids='foo', key='table') }}", 'task "foo" has no XCom "table"'],
    ["{{ ti.xcom_pull(task_id='foo') }}", 'not "task_id"'],
    ["{{ ti.xcom_pull }}", "parentheses"],
    ["{{ 'abc' | int }}", "does not read as a number"],
    ["{{ ds + 1 }}", "expected a number"],
    ["{{ macros.ds_add('2024-02-30', 1) }}", "is not a date"],
    ["{{ exception }}", "only in a notifier"],
    ["a\n{% if %}{% endif %}", "line 2"],
    ["{{ range(10 ** 9) }}", "at most"],
    ["{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nest more than"],
    ["{% set params.user_id = 1 %}", "namespace"],
    ["{{ ds.constructor }}", 'no "constructor"'],
    ["{{ params.__proto__ }}", 'no "__proto__"'],
    ["{{ range.run(1) }}", 'no "run"'],
    ["{{ given() }}", "cannot call"],
  ])("refuses %j", async (text, message) => {
    enterTask(surroundings);
    await expect(template(text, { given: () => 1 }).render()).rejects.toThrow(message);
  });

  it("comes from a file, saved with a BOM and CRLF", async () => {
    enterTask(surroundings);
    expect(await template.file("./sql/load.sql", { n: 1 }).render()).toBe("SELECT 1\nFROM t");
  });

  it("works outside a task as far as it needs no run", async () => {
    vi.stubEnv("TASKFLOW_VAR_REGION", "eu");
    expect(await template("{{ var.value.region }}{{ n }}", { n: 1 }).render()).toBe("eu1");
    await expect(template("{{ ds }}").render()).rejects.toThrow("runDag");
  });
});
