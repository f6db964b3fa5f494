/** Type-checks and builds the manual's TypeScript against the built package. No task of a sample is run. */
import { symlinkSync } from "node:fs";
import path from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { starterFiles } from "../../packages/cli/src/authoring/starter.js";
import { installationRoot } from "../support/installation.js";
import { createProject } from "../support/project.js";
import { blocksOf, findPages } from "./pages.js";

const installed = (name: string) => path.join(installationRoot, "node_modules", name);

/** Each page has a folder, in which a sample has the path that it states or is named after its line. */
const samples = findPages("README.md", "docs/*.md").flatMap((page) =>
  blocksOf(page)
    .filter(({ language }) => language === "ts")
    .map(({ code, line, file }) => ({ code, name: `${page}:${line}`, file: `${page}/${file ?? `line-${line}.ts`}` })),
);

test("every sample type-checks with the tsconfig that init writes", async () => {
  const { root } = createProject({
    ...Object.fromEntries(samples.map(({ file, code }) => [file, code])),
    "tsconfig.json": starterFiles(20)["tsconfig.json"]!,
    "wrong.ts": 'import { task } from "taskflow-ts";\ntask({ retries: "two" });',
  });
  for (const name of ["vitest", "@types", "es-toolkit"])
    symlinkSync(installed(name), path.join(root, "node_modules", name));

  const { stdout } = await execa(process.execPath, [installed("typescript/bin/tsc")], { cwd: root, reject: false });
  // The one wrong file shows that the package's types were found and that the check can fail.
  expect(stdout.match(/^\S.*/gm)).toEqual([expect.stringMatching(/^wrong\.ts\(2,/)]);
});

const SOME_DAG = `import { dag, task, type Flow } from "taskflow-ts";
@dag({ owner: "data" }) export class Some { @task() work() {} flow(this: Flow<Some>) { this.work(); } }`;

/** The sample may use a pool that another declares. Any other warning is a fault of the sample. */
async function problemsOfBuilding(files: Record<string, string>) {
  const { root, json } = createProject(files);
  symlinkSync(installed("es-toolkit"), path.join(root, "node_modules/es-toolkit"));
  const { diagnostics } = await json("build");
  return diagnostics.filter(({ code }: { code: string }) => code !== "TF5003");
}

const dags = samples.filter(({ code }) => code.includes("@dag(") && !code.includes('from "vitest"'));
test.each(dags)("the DAG at $name builds", async ({ code }) => {
  expect(await problemsOfBuilding({ "dags/sample.ts": code, "py/forecast.py": "def forecast(): pass" })).toEqual([]);
});

const INCLUDED = { "scripts/load.sh": "", "sql/totals.sql": "", "py/forecast.py": "" };
const configs = samples.filter(({ code }) => code.includes("defineConfig("));
test.each(configs)("the config at $name builds", async ({ code }) => {
  expect(await problemsOfBuilding({ "taskflow.config.ts": code, "dags/some.ts": SOME_DAG, ...INCLUDED })).toEqual([]);
});
