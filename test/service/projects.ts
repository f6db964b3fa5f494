import { readFileSync } from "node:fs";
import { createProject } from "../support/project.js";
import { WITH_TOKEN } from "../support/serve.js";

const fixture = (name: string) => readFileSync(new URL(`fixtures/${name}.ts`, import.meta.url), "utf8");

/** A project with one of the fixtures as its DAG file, whose server takes the tests' token. */
export function serviceProject(name: string, { config = "", env = {} } = {}) {
  const files = {
    "gate.ts": fixture("gate"),
    [`dags/${name}.ts`]: fixture(name),
    "taskflow.config.ts": `import { defineConfig } from "taskflow-ts";
      export default defineConfig({ pools: { narrow: { slots: 1 } }, ${config} });`,
  };
  return createProject(files, { ...WITH_TOKEN, ...env });
}
