import { readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import path from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { dagFile } from "../../../test/build/support.js";
import { createProject } from "../../../test/support/project.js";
import { Builder } from "./build.js";
import { fileState, isFresh, readStamp, sourcesHold } from "./freshness.js";

const project = createProject({
  "dags/a.ts": dagFile(
    "a",
    'template.file("q.sql"); const row: Row = { n }; return [row, data, extra];',
    `import { template } from "taskflow-ts/operators"; import { n } from "../lib/n.js"; import type { Row } from "../lib/row.js";
     import "../lib/far"; import data from "../data.json"; import { extra } from "extra";`,
  ),
  "dags/b.ts": dagFile("b"),
  "lib/n.ts": "export const n = 1;",
  "lib/row.ts": "export interface Row { n: number }",
  "lib/far/index.ts": "export {};",
  "data.json": "[]",
  "q.sql": "SELECT 1",
  "slots.ts": "export const slots = Number(process.env.GPU_SLOTS ?? 1);",
  "taskflow.config.ts": 'import { slots } from "./slots.js"; export default { pools: { gpu: { slots } } };',
  "node_modules/extra/package.json": '{ "name": "extra", "version": "1.0.0" }',
  "node_modules/extra/index.js": "exports.extra = 1;",
});
const at = (name: string) => path.join(project.root, name);
const options = { root: project.root, outDir: at(".taskflow/build"), stampFile: at(".taskflow/stamp.json") };
const builder = new Builder(options);
afterAll(() => builder.close());

/** A file that was saved just before a build counts as saved during it, so this may take two. */
async function makeFresh() {
  await expect.poll(async () => isFresh(options) || (await builder.build()).diagnostics).toBe(true);
}

const edit = (name: string) => () => writeFileSync(at(name), `${readFileSync(at(name), "utf8")}\n`);

test.each<[string, () => void]>([
  ["an edited DAG file", edit("dags/a.ts")],
  ["an added DAG file", () => project.write({ "dags/more/c.ts": dagFile("c") })],
  ["a removed DAG file", () => rmSync(at("dags/b.ts"))],
  ["an imported file", edit("lib/n.ts")],
  ["a file imported only for its types", edit("lib/row.ts")],
  ["a new file that takes an import over", () => project.write({ "lib/far.ts": "export {};" })],
  ["imported JSON", edit("data.json")],
  ["a template", edit("q.sql")],
  ["the config", edit("taskflow.config.ts")],
  ["a file that the config imports", edit("slots.ts")],
  ["a variable that the config reads", () => vi.stubEnv("GPU_SLOTS", "2")],
  ["a new tsconfig", () => project.write({ "tsconfig.json": '{ "compilerOptions": { "strict": false } }' })],
  ["an upgraded package", edit("node_modules/extra/package.json")],
  ["a deleted output", () => rmSync(at(".taskflow/build/bundle/index.mjs"))],
  [
    "another installation of Taskflow",
    () =>
      writeFileSync(options.stampFile, readFileSync(options.stampFile, "utf8").replace('"installation":"', "$&/old")),
  ],
])("%s makes a build stale", async (_, change) => {
  await makeFresh();
  change();
  expect(isFresh(options)).toBe(false);
});

test("so does an edit that keeps the size and the modification time", async () => {
  const write = (text: string) => (writeFileSync(at("q.sql"), text), utimesSync(at("q.sql"), 1, 1));
  write("SELECT 2");
  await makeFresh();
  write("SELECT 3");
  expect(isFresh(options)).toBe(false);
});

test("files and variables that the build did not read do not", async () => {
  await makeFresh();
  project.write({ "README.md": "", "lib/other.ts": "", "lib/n.json": "", "dags/a.test.ts": "" });
  vi.stubEnv("UNRELATED", "1");
  expect(isFresh(options)).toBe(true);
});

test("a file that changed while the build ran is never taken as read", () => {
  const file = at("lib/n.ts");
  expect(fileState(file, statSync(file).ctimeMs - 1)).not.toBe(fileState(file));
});

test("only a change to the project's own files is an edit of the sources", async () => {
  await makeFresh();
  vi.stubEnv("GPU_SLOTS", "3");
  edit("node_modules/extra/package.json")();
  expect(sourcesHold(readStamp(options)!, options)).toBe(true);
  edit("lib/n.ts")();
  expect(sourcesHold(readStamp(options)!, options)).toBe(false);
});
