import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { analyseTemplate } from "./analyse.js";

describe("analyseTemplate", () => {
  it("finds params and task ids where they stand", () => {
    const text = `user {{ params.user }} {{ dag_run.conf['day'] }} {{ params.get('x') }} {{ params.y | default(1) }}
      {% if params.z is defined %}{{ params.z }}{% endif %}
      {{ ti.xcom_pull(task_ids='check-status', key='k') }} {{ task_instance.xcom_pull(['a', 'g.b']) }}`;
    const { problems, params, taskIds } = analyseTemplate(text);
    expect(problems).toEqual([]);
    expect(params).toEqual([
      { name: "user", offset: 15 },
      { name: "day", offset: text.indexOf("day") },
    ]);
    expect(taskIds.map(({ name, offset }) => text.slice(offset, offset + name.length))).toEqual([
      "check-status",
      "a",
      "g.b",
    ]);
  });

  it.each([
    ["echo {{ ds ", "{{ ds ", "}} is missing"],
    ["{{ ds }} {{ 'a }}", "{{ 'a", "' inside it is not closed"],
    ["{{ ds }} {{ 1 + }} {{ ds }}", "{{ 1 +", "is not valid Jinja"],
    ["{{ ds }}{{ ds ds }}{{ ts }}", "{{ ds ds", "is not valid Jinja"],
    ["docker ps --format {{.ID}}", "{{.ID", "{% raw %}"],
    ["a {% if ds %} b", "{% if", "has no {% endif %}"],
    ["{% for a in [1] %}{% endif %}", "{% endif", "Expected {% endfor %}"],
    ["a {% inclde 'b' %}", "{% inclde", 'Did you mean "include"?'],
    ["{% break %}", "{% break", "outside a loop"],
    ["{{ dag_run.start_date | ts }}", "start_date", 'dag_run has no field "start_date"'],
    ["{{ ti['xcom_pul']('a') }}", "xcom_pul", 'Did you mean "xcom_pull"?'],
    ["{{ logical_date.subtract(days=1).start_of('day').strftim('%F') }}", "strftim", 'Did you mean "strftime"?'],
    ["{% set day = logical_date - macros.timedelta(1) %}{{ day.yaer }}", "yaer", 'day has no field "yaer"'],
    ["{{ ds.strftime('%Y') }}", "strftime", 'ds has no field "strftime"'],
    ["{{ macros.dateutil.relativedelta.delta(days=1) }}", "delta(", "has no field"],
    ["{{ ti.xcom_pull(task_id='a') }}", "task_id", 'Did you mean "task_ids"?'],
    ["{{ conn.dw.hots }}", "hots", 'Did you mean "host"?'],
    ["{{ var.values.a }}", "values", 'Did you mean "value"?'],
    ["{% for a in [1] %}{{ loop.idx }}{% endfor %}", "idx", "loop has no field"],
    ["{{ [1] | map('uper') | list }}", "uper", "Unknown filter"],
    ["{{ [] | selectattr('a', 'equals', 1) | list }}", "equals", "Unknown test"],
    ["{{ dag_run.end_date | default(1) }}", "end_date", "has no field"],
    ["{{ next_ds | default(ds) }}", "next_ds", "data_interval_end"],
    ["{{ ds | uper }}", "uper", 'Did you mean "upper"?'],
    ["parms {{ parms.user }}", "parms.user", 'Did you mean "params"?'],
    ["{{ ds is nome }}", "nome", 'Did you mean "none"?'],
  ])("reports %j", (text, place, message) => {
    expect(analyseTemplate(text).problems).toEqual([
      { offset: text.indexOf(place), message: expect.stringContaining(message) },
    ]);
  });

  it("accepts names that the template declares or is given", () => {
    const text = `{% set a, b = 1, 2 %}{% macro m(c, d=1) %}{{ c }}{{ d }}{% endmacro %}\${#list[@]}
      {% for k, v in given.items() %}{{ m(k, d=v) }}{{ loop.index + a + b }}{% endfor %}{% raw %}{{.ID}}{% endraw %}`;
    expect(analyseTemplate(text, ["given"]).problems).toEqual([]);
    expect(analyseTemplate(text, "unknown").problems).toEqual([]);
    expect(analyseTemplate(text).problems).toHaveLength(1);
  });

  it("leaves the fields of values and of names that are set twice to the run", () => {
    const text = `{{ task.owner }} {% set a = ds %}{% set a = params.a %}{{ a.b }} {{ var.json.a.b }} {{ conn.get("a").b }}
      {% for ti in params.all %}{{ ti.name }}{% endfor %} {{ var.value.get("a", 1).b }}`;
    expect(analyseTemplate(text, ["task"]).problems).toEqual([]);
  });

  it("answers for any text", () => {
    const pieces = [
      ...Array.from("()[]{}'\"|.,:-# a1"),
      "{{",
      "}}",
      "{%",
      "%}",
      " if ",
      " for ",
      " in ",
      "endif",
      "set ",
      "raw",
    ];
    const texts = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((list) => `{{${list.join("")}}}`);
    fc.assert(
      fc.property(texts, (text) => {
        for (const { offset } of analyseTemplate(text).problems) expect(offset).toBeLessThan(text.length);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});
