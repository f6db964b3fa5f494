import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { analyseTemplate } from "@taskflow/sdk/jinja/analyse";
import { SHAPES } from "@taskflow/sdk/jinja/shapes";
import { expect, it } from "vitest";
import { describeWith } from "../../../../test/support/servers.js";
import { enterTask } from "../../../../test/support/task-scope.js";
import { airflowName } from "./airflow-names.js";
import { Interval } from "./dates/timedelta.js";
import { generateTemplates } from "./fixtures/generated.js";
import { LOOP_MEMBERS } from "./loop.js";
import { Lookup } from "./python/callable.js";
import { attributeNamesOf, memberOf } from "./python/members.js";
import type { Value } from "./python/values.js";
import { template } from "./template.js";

const recorded: { values: Record<string, unknown>; files: Record<string, string>; cases: [string, string][] } =
  JSON.parse(readFileSync(new URL("fixtures/jinja.json", import.meta.url), "utf8"));

const values = Object.fromEntries(
  Object.entries(recorded.values).map(([name, value]) => [
    name,
    typeof value === "string" && /^[\d-]{10}T/.test(value) ? new Date(value) : value,
  ]),
);

it.each(recorded.cases)("renders %j as Jinja does", async (text, expected) => {
  enterTask({ templates: recorded.files });
  expect(await template(text, values).render()).toBe(expected);
  expect(analyseTemplate(text, Object.keys(values)).problems).toEqual([]);
});

describeWith(["jinja2", "pendulum"], "generated templates", () => {
  it("never differ from Jinja2 with pendulum, and are seldom refused", { timeout: 60_000 }, async () => {
    enterTask({ templates: recorded.files });
    const templates = generateTemplates(1, 1500);
    const oracle = fileURLToPath(new URL("fixtures/oracle.py", import.meta.url));
    const input = JSON.stringify({ values: recorded.values, files: recorded.files, templates });
    const texts: (string | null)[] = JSON.parse(
      execFileSync("/usr/bin/python3", [oracle], { input, encoding: "utf8" }),
    );
    let agreed = 0;
    for (const [index, text] of templates.entries()) {
      const rendered = await template(text, values)
        .render()
        .catch((error: Error) => error);
      if (typeof rendered !== "string") {
        expect(rendered.message, text).toMatch(/^Template error/);
        continue;
      }
      expect(rendered, text).toBe(texts[index]);
      expect(analyseTemplate(text, Object.keys(values)).problems, text).toEqual([]);
      agreed++;
    }
    expect(agreed / templates.length).toBeGreaterThan(0.98);
  });
});

it("the build knows exactly the fields that the renderer has", async () => {
  enterTask({ connections: { dw: "postgres://db" } });
  const at = async (path: string) => {
    const [name, ...fields] = path.split(".");
    let value = (await airflowName(name!, undefined)) as Value;
    for (const field of fields)
      value = value instanceof Lookup ? await value.find(field, false) : memberOf(value, field);
    return attributeNamesOf(value);
  };
  const actual: Record<string, string[]> = {
    connection: await at("conn.dw"),
    date: await at("logical_date"),
    string: await at("ds"),
    timedelta: new Interval(0n).attributeNames(),
    loop: Object.keys(LOOP_MEMBERS),
  };
  for (const name of ["ti", "task", "dag", "dag_run", "var", "macros"]) actual[name] = await at(name);
  for (const name of ["datetime", "dateutil", "json", "time", "uuid"]) actual[name] = await at(`macros.${name}`);
  for (const name of ["relativedelta", "parser", "tz"]) actual[name] = await at(`macros.dateutil.${name}`);
  for (const [shape, fields] of Object.entries(SHAPES)) {
    if (shape !== "context" && shape !== "event") expect(new Set(fields.keys()), shape).toEqual(new Set(actual[shape]));
  }
});
