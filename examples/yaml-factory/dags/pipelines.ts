import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { chain, dag, fail, task, type Flow } from "taskflow-ts";
import { sql, template } from "taskflow-ts/operators";
import { parse } from "yaml";
import { z } from "zod";

const Pipeline = z.strictObject({
  description: z.string(),
  schedule: z.strictObject({ prod: z.string(), other: z.string().optional() }),
  retries: z.int().min(0).default(0),
});
const Step = z.strictObject({
  /** A `query` is run. A `check` fails if it finds a row. */
  kind: z.enum(["query", "check"]),
  after: z.array(z.string()).default([]),
  sql: z.string(),
});

const PIPELINES = path.join(import.meta.dirname, "../pipelines");
const SETTINGS = "pipeline.yaml";

const readYaml = (...parts: string[]): unknown => parse(readFileSync(path.join(PIPELINES, ...parts), "utf8"));

function makeDag(id: string) {
  const { description, schedule, retries } = Pipeline.parse(readYaml(id, SETTINGS));
  const steps = readdirSync(path.join(PIPELINES, id))
    .filter((name) => name.endsWith(".yaml") && name !== SETTINGS)
    .map((name) => ({ id: path.basename(name, ".yaml"), ...Step.parse(readYaml(id, name)) }));

  @dag({
    id,
    description,
    schedule: process.env.STAGE === "prod" ? schedule.prod : schedule.other,
    defaults: { retries },
  })
  class FromYaml {
    @task()
    query(text: string) {
      return sql("warehouse").run(template(text));
    }

    @task({ retries: 0 })
    async check(text: string) {
      const rows = await sql("warehouse")(template(text));
      if (rows.length > 0) fail(`The check found ${JSON.stringify(rows[0])}.`);
    }

    flow(this: Flow<FromYaml>) {
      const made = new Map(steps.map((step) => [step.id, this[step.kind].override({ id: step.id })(step.sql)]));
      for (const step of steps) {
        for (const earlier of step.after) {
          if (!made.has(earlier)) throw new Error(`${id}/${step.id}.yaml waits for "${earlier}", which is no step.`);
          chain(made.get(earlier), made.get(step.id));
        }
      }
    }
  }
  return FromYaml;
}

export default readdirSync(PIPELINES)
  .filter((id) => existsSync(path.join(PIPELINES, id, SETTINGS)))
  .map(makeDag);
