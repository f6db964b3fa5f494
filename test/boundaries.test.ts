/** The linter's rules about what may import what, where SQL may stand, and which folders are pure. */
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { execa } from "execa";
import { glob } from "tinyglobby";
import { beforeAll, expect, test } from "vitest";
import { installationRoot as root } from "./support/installation.js";
import { temporaryFolder } from "./support/project.js";

/** A folder below `packages/`, the text of a file in it, and the rule that refuses that file, if any. */
type Sample = [folder: string, text: string, rule?: string];

const IMPORTS = "no-restricted-imports";
const GLOBALS = "no-restricted-globals";
const reExport = (from: string) => `export { a } from "${from}";`;
const uses = (expression: string) => `export const a = ${expression};`;

const samples: Sample[] = [
  ...["cli/src", "server/src"].flatMap((folder): Sample[] => [
    [folder, reExport("@taskflow/runtime/api")],
    [folder, reExport("@taskflow/runtime/store"), IMPORTS],
    [folder, reExport("../../runtime/src/store.js"), IMPORTS],
    [folder, 'export type { A } from "@taskflow/runtime/queries/shapes/runs";', IMPORTS],
    [folder, uses('import("@taskflow/runtime/timetable/ticks")'), IMPORTS],
  ]),
  ...["cli/src", "server/src", "runtime/src/timetable", "runtime/src/shell"].flatMap((folder): Sample[] => [
    [folder, uses('"SELECT 1 FROM runs"'), "no-sql"],
    [folder, uses("`\n  UPDATE ${table} SET a = 1`"), "no-sql"],
    [folder, uses("store.db.all(sql)"), "no-sql"],
    [folder, uses("tx.upsert(RUNS, rows)"), "no-sql"],
    [folder, uses('cache.get("Select a run")')],
  ]),
  ["runtime/src/store", uses('db.get("SELECT 1")')],
  ["runtime/src/queries", uses('db.get("SELECT 1")')],
  ["runtime/src/store", reExport("../queries/runs.js"), IMPORTS],
  ["runtime/src/store/schema", reExport("../../timetable/ticks.js"), IMPORTS],
  ["runtime/src/store", reExport("@taskflow/compiler/build"), IMPORTS],
  ["runtime/src/shell", reExport("./back.js"), "no-cycle"],
  ...["runtime/src/graph", "runtime/src/machine/gates"].flatMap((folder): Sample[] => [
    [folder, 'import type { A } from "../store/rows.js"; export const a: A = Math.floor(1.5);'],
    [folder, 'import path from "node:path"; export const a = path.sep;', "no-nodejs-modules"],
    ...[
      "../store.js",
      "../../store/rows.js",
      "../queries/sql.js",
      "../shell/loop.js",
      "../runners/a/b.js",
      "ts-morph",
    ].map((from): Sample => [folder, reExport(from), IMPORTS]),
    ...[
      "Date.now()",
      "new Date()",
      "performance.now()",
      "setTimeout(f)",
      "setImmediate(f)",
      "process.pid",
      "Promise.all(b)",
      "globalThis.Date",
    ].map((expression): Sample => [folder, uses(expression), GLOBALS]),
    [folder, uses("Math.random()"), "no-restricted-properties"],
    [folder, uses("async () => 1"), "no-async"],
    [folder, uses("await b"), "no-async"],
    [folder, uses('import("./b.js")'), "no-async"],
    [folder, "export type A = Promise<void>;", "no-async"],
  ]),
];

const fileOf = (sample: Sample) => `packages/${sample[0]}/sample-${samples.indexOf(sample)}.ts`;
let found: { filename: string; code: string }[];

beforeAll(async () => {
  const cwd = temporaryFolder();
  const write = (file: string, text: string) => {
    mkdirSync(path.dirname(path.join(cwd, file)), { recursive: true });
    writeFileSync(path.join(cwd, file), text);
  };
  for (const file of [".oxlintrc.json", "scripts/lint-rules.mjs"]) cpSync(path.join(root, file), path.join(cwd, file));
  for (const sample of samples) write(fileOf(sample), sample[1]);
  const inCycle = fileOf(samples.find(([, , rule]) => rule === "no-cycle")!);
  write("packages/runtime/src/shell/back.ts", `import "./${path.basename(inCycle, ".ts")}.js"; ${uses("1")}`);
  const { stdout } = await execa(path.join(root, "node_modules/.bin/oxlint"), ["-f", "json"], { cwd, reject: false });
  found = JSON.parse(stdout).diagnostics;
});

test.for(samples)("in %s, %j", (sample) => {
  const rules = found
    .filter(({ filename }) => filename === fileOf(sample))
    .map(({ code }) => /\((.*)\)/.exec(code)![1]);
  if (sample[2]) expect(rules).toContain(sample[2]);
  else expect(rules).toEqual([]);
});

test("no built file holds api.ts, with which a command would load what all the others use", async () => {
  const files = await glob("dist/*.{js,cjs}", { cwd: root, absolute: true });
  const holding = (source: string) =>
    files.filter((file) => readFileSync(file, "utf8").includes(`// packages/runtime/src/${source}\n`));
  expect(holding("store.ts")).not.toEqual([]);
  expect(holding("api.ts")).toEqual([]);
});
