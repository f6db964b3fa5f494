import { analyseTemplate } from "@taskflow/sdk/jinja/analyse";
import { describe, expect, it, vi } from "vitest";
import { enterTask } from "../../../../test/support/task-scope.js";
import { valueText } from "../fragment.js";
import { mask } from "../masking.js";
import { template, toFragment } from "./template.js";

const surroundings = {
  params: { user_id: "007", which: "my_key", at: new Date("2024-01-02T03:04:05.678Z") },
  variables: {
    my_key: "{{ ds }}",
    limits: '{"max": 3}',
    "team.name": "data",
    exact: '{"2025": 1.0, "2024": 1234567890123456789}',
  },
  connections: { dw: "postgresql://etl:p%40ss@db:5432/sales?sslmode=require", api: "https://example.com" },
  xcoms: {
    "check-status": "ok",
    "foo/table_name": "users",
    each: [1, 2],
    "each[1]": 2,
    pointer: "check-status",
    nothing: null,
  },
  templates: {
    "sql/load.sql": "\uFEFFSELECT {{ n }}\r\nFROM t\r\n",
    "sql/outer.sql": "{% include 'load.sql' %};",
    "self.sql": "{% include 'self.sql' %}",
  },
};

describe("a template", () => {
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
    ["{{ ti.xcom_pull('no') | default('a', true) }} {{ ti.xcom_pull('no').x | default('b') }}", "a b"],
    ["{{ [logical_date.day_of_week | int] }} {{ '%d' % (logical_date.day_of_week,) }}", "[6] 6"],
    [
      "{% set d = logical_date.day_of_week %}{{ {'a': [d]} }} {{ [logical_date] | map(attribute='day_of_week') | list }}",
      "{'a': [<WeekDay.SUNDAY: 6>]} [<WeekDay.SUNDAY: 6>]",
    ],
    [
      "{% set d = logical_date.day_of_week %}{{ [d + 1, d in [5, 6], d is integer, 'MTWTFSS'[d], range(d) | length] }} {{ {d: d} | tojson }}",
      `[7, True, True, 'S', 6] {"6": 6}`,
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
    ["{{ data_interval_start | ds }} {{ (data_interval_end - data_interval_start).in_hours() }}", "2024-03-30 24"],
    [
      "{{ yesterday_ds }} {{ tomorrow_ds_nodash }} {{ task_instance_key_str }}",
      "2024-03-30 20240401 sales__load__20240331",
    ],
    ["{{ var.json.exact }}", "{'2025': 1.0, '2024': 1234567890123456789}"],
    [
      "{% set c = conn.dw %}{{ c.conn_type }} {{ c.login }} {{ c.password }} {{ c.host }} {{ c.port + 1 }} {{ c.schema }}",
      "postgres etl p@ss db 5433 sales",
    ],
    ["{{ conn.dw.extra }} {{ conn['dw'].extra_dejson.sslmode }}", '{"sslmode": "require"} require'],
    ["{{ conn.get('no', {'host': 'h'}).host }} {{ conn.no is defined }} {{ conn.api.port }}", "h False None"],
    ["{{ macros.datetime.now().year > 2023 }} {{ macros.uuid.uuid4().hex | length }}", "True 32"],
    [
      "{{ macros.ds_add(ds, -31) }} {{ macros.ds_format(ds, '%Y-%m-%d', '%-d %b %y, week %V') }}",
      "2024-02-29 31 Mar 24, week 13",
    ],
    ["{{ (logical_date - macros.timedelta(days=1, hours=7)).strftime('%a %H:%M') }}", "Fri 23:00"],
    ["{{ logical_date.subtract(months=1).date() }} {{ logical_date.weekday() }}", "2024-02-29 6"],
    ["{{ logical_date.in_timezone('Europe/Berlin').subtract(days=1) }}", "2024-03-30 08:00:00+01:00"],
    ["{{ dag_run.conf | tojson }}", '{"at": "2024-01-02T03:04:05.678Z", "user_id": "007", "which": "my_key"}'],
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
    ["{{ ti.xcom_pull('no') | default('a') }}", "default(..., true)"],
    ["{{ ti.xcom_pull('no') is defined }}", "is none"],
    ["{{ ti.xcom_pull }}", "parentheses"],
    ["{{ 'abc' | int }}", "does not read as a number"],
    ["{{ ds + 1 }}", "cannot work out a string + a whole number"],
    ["{{ macros.ds_add('2024-02-30', 1) }}", "is not a date"],
    ["{{ exception }}", "only in a notifier"],
    ["a\n{% if %}{% endif %}", "line 2"],
    ["{{ range(10 ** 9) }}", "at most"],
    ["{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nest more than"],
    ["{% set params.user_id = 1 %}", "namespace"],
    ["{{ ds.constructor }}", 'no "constructor"'],
    ["{{ params.__proto__ }}", 'no "__proto__"'],
    ["{{ range.run(1) }}", 'no "run"'],
    ["{{ ds() }}", "cannot call"],
    ["{{ given.constructor('return 1')() }}", 'no "constructor"'],
    ["a\n\n{{ 1 / 0 }}", "line 3: division by zero"],
    ["{{ conn.no.host }}", "taskflow connections set no"],
    ["{% include 'absent.sql' %}", 'no template file "absent.sql"'],
    ["{% include '../sql/load.sql' %}", "no template file"],
    ["{% include 'self.sql' %}", "nest more than"],
    ["{{ 'a' * 10 ** 9 }}", "at most"],
    ["{{ 9 ** (9 ** 9) }}", "too large"],
    ["{% set l = [1] %}{% for x in l %}{% do l.append(x) %}{% endfor %}", "changed its length"],
    ["{% set l = [] %}{% do l.append(l) %}{{ l }}", "holds itself"],
    ["{{ " + "(".repeat(101) + "1" + ")".repeat(101) + " }}", "nest more than"],
    // In each of these, Jinja gives a result that its author cannot have meant.
    ["{% for year in years %}{% endfor %}", "order of this dictionary is lost"],
    ["{{ [1] | map('string') }}", "generator"],
    ["{% if [1] | select('even') %}{% endif %}", "even an empty generator is true"],
    ["{% set l = [] %}{% for x in [1, 1] | reject('in', l) %}{% do l.append(x) %}{% endfor %}", "a list changed"],
    ["{{ -2 ** ti.try_number }}", "-(2 ** n)"],
    ["${#list} #}", "start of a comment"],
    ["{{ data_interval_end - data_interval_start }}", "total_seconds"],
  ])("refuses %j", async (text, message) => {
    enterTask(surroundings);
    await expect(template(text, { given: () => 1, years: { 2025: 1, 2024: 2 } }).render()).rejects.toThrow(message);
  });

  it("comes from a file, saved with a BOM and CRLF", async () => {
    enterTask(surroundings);
    expect(await template.file("./sql/load.sql", { n: 1 }).render()).toBe("SELECT 1\nFROM t");
  });

  it("includes a file that lies beside it", async () => {
    enterTask(surroundings);
    expect(await template.file("sql/outer.sql", { n: 1 }).render()).toBe("SELECT 1\nFROM t;");
  });

  it("reads a dictionary with whole numbers as keys where its order is known or does not show", async () => {
    const values = {
      years: { 2025: 1, 2024: 2 },
      map: new Map([
        [2025, 1],
        [2024, 2],
      ]),
    };
    const text = "{{ years | dictsort }} {{ years['2024'] }} {{ years.values() | sum }} {{ years | tojson }} {{ map }}";
    expect(await template(text, values).render()).toBe(
      `[('2024', 2), ('2025', 1)] 2 3 {"2024": 2, "2025": 1} {2025: 1, 2024: 2}`,
    );
  });

  it("calls the project's and its own functions, as macros and as filters", async () => {
    const filters = { suffixed: async (text: string, { by } = { by: "!" }) => text + by };
    const macros = { region: "eu", nextDay: (date: Date) => new Date(+date + 86_400_000) };
    enterTask({ config: { templates: { filters, macros } } });
    const text = `{{ nextDay(logical_date).day }} {{ region | suffixed(by="?") }} {{ ["a"] | map("suffixed") | first }} {{ 2 | twice }} {{ twice(1.5) }}`;
    expect(await template(text, { twice: (n: number) => n * 2 }).render()).toBe("1 eu? a! 4 3");
    expect(analyseTemplate(text, ["twice"], { filters, macros }).problems).toEqual([]);
  });

  it("changes nothing that it was given", async () => {
    const list = [1];
    expect(await template("{{ list }}{% do list.append(2) %}{{ list }}", { list }).render()).toBe("[1][1, 2]");
    expect(list).toEqual([1]);
  });

  it("keeps values apart from its text through macros, files and white-space filters", async () => {
    enterTask(surroundings);
    const text = `{% macro is(v) %} x = {{ v }} {% endmacro %}{{ is(a) | trim }} {% include "sql/load.sql" %} {{ "','".join([a, a]) }} {{ is(a) | upper }}`;
    const fragment = await toFragment(template(text, { a: "a", n: 2 }));
    expect(fragment.join(({ value }) => `<${String(value)}>`)).toBe("x = <a> SELECT <2>\nFROM t <a>','<a> < X = A >");
  });

  it("gives operators JavaScript's values, with Python's text", async () => {
    const { parts } = await toFragment(
      template("{{ 4 / 2 }}{{ 2 ** 64 }}{{ (1, 'a') }}{{ d.date() }}{{ d }}", { d: new Date(0) }),
    );
    expect(parts.map((part) => typeof part !== "string" && [part.value, part.text()])).toEqual([
      [2, "2.0"],
      [2n ** 64n, "18446744073709551616"],
      [[1, "a"], "(1, 'a')"],
      ["1970-01-01", "1970-01-01"],
      [new Date(0), "1970-01-01 00:00:00+00:00"],
    ]);
  });

  it("gives an operator that does not escape the text of an escaped value", async () => {
    const fragment = await toFragment(template("{{ text | urlencode }} {{ text | e }}", { text: "a&b" }));
    expect(fragment.join(({ value }) => valueText(value))).toBe("a%26b a&amp;b");
  });

  it("masks a secret that tojson has escaped", async () => {
    enterTask({ variables: { api_token: "s3cr&t-välue" } });
    expect(mask(await template("{{ var.value.api_token | tojson }}").render())).toBe('"***"');
  });

  it("works outside a task as far as it needs no run", async () => {
    vi.stubEnv("TASKFLOW_VAR_REGION", "eu");
    expect(await template("{{ var.value.region }}{{ n }}", { n: 1 }).render()).toBe("eu1");
    await expect(template("{{ ds }}").render()).rejects.toThrow("runDag");
  });
});
