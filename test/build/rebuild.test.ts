/** What is kept between builds must never show: after any edits, a rebuild gives what a first build gives. */
import { rmSync } from "node:fs";
import path from "node:path";
import { Builder, buildProject } from "@taskflow/compiler/build";
import { createExtractor } from "@taskflow/compiler/evaluator/extractor";
import type { Extraction } from "@taskflow/compiler/evaluator/types";
import { fileState, stampHolds } from "@taskflow/compiler/freshness";
import { DEFAULT_DAG_PATTERNS, findDagFiles } from "@taskflow/compiler/project-files";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { createProject, temporaryFolder } from "../support/project.js";
import { applyEdit, EACH_MEDDLING, edits, START } from "./edits.js";
import { contentsOf, dagFile } from "./support.js";

const seed = Number(process.env.REBUILD_SEED ?? 20_270_102);
const scale = Number(process.env.REBUILD_SCALE ?? 1);

const dagFiles = (root: string) => findDagFiles(root, DEFAULT_DAG_PATTERNS, "/nowhere");

function visible({ dags, modules, files, diagnostics }: Extraction) {
  const calls = dags.map(({ tasks }) => [...tasks.values()].map(({ call }) => [call.pos, call.getText()]));
  const manifests = JSON.stringify(dags.map(({ manifest }) => manifest));
  return { diagnostics, manifests, calls, modules: [...modules], files: files.toSorted() };
}

test.each([
  ["each way for one file to meddle with others", EACH_MEDDLING],
  ["random edits", fc.sample(edits(4), { seed, numRuns: 250 * scale })],
])("after %s, an extractor that is kept agrees with a new one", async (_, steps) => {
  const project = createProject(START);
  const { root } = project;
  const kept = createExtractor({ root });
  for (const [step, edit] of steps.entries()) {
    applyEdit(project, edit);
    const fresh = await createExtractor({ root }).extract(dagFiles(root));
    expect(visible(await kept.extract(dagFiles(root))), `step ${step}`).toEqual(visible(fresh));
  }
});

test("after random edits, a rebuild gives the bytes and the diagnostics of a first build", async () => {
  const project = createProject(START);
  const { root } = project;
  const [kept, fresh] = [temporaryFolder(), temporaryFolder()];
  const builder = new Builder({ root, outDir: kept });
  onTestFinished(() => builder.close());
  let good = 0;
  for (const [step, edit] of fc.sample(edits(12), { seed, numRuns: 20 * scale }).entries()) {
    applyEdit(project, edit);
    rmSync(fresh, { recursive: true, force: true });
    const [first, again] = await Promise.all([buildProject({ root, outDir: fresh }), builder.build()]);
    expect(again.diagnostics, `step ${step}`).toEqual(first.diagnostics);
    if (!first.ok) continue;
    expect(contentsOf(kept), `step ${step}`).toEqual(contentsOf(fresh));
    good++;
  }
  expect(good).toBeGreaterThan(3);
});

test("as files and imports come and go, the type check forgets what they affect", async () => {
  const counts = (id: string, header: string) => dagFile(id, "const n: number = size; return n;", header);
  const imports = 'import { size } from "../lib/index.js";';
  const project = createProject({
    "dags/a.ts": counts("a", imports),
    "dags/b.ts": counts("b", "const size = 1;"),
    "lib/index.ts": 'export * from "./small.js";',
    "lib/small.ts": "export const size = 1;",
    "lib/large.ts": 'export const size = "large";',
  });
  const builder = new Builder({ root: project.root, outDir: temporaryFolder() });
  onTestFinished(() => builder.close());
  const faultsAfter = async (file: string, text?: string) => {
    applyEdit(project, { file, text });
    // A file that was written a moment ago is checked again in any case.
    await expect.poll(() => fileState(path.join(project.root, file), Date.now())).not.toBe("changed");
    return [...new Set((await builder.build()).diagnostics.map(({ span }) => span?.file))];
  };
  expect(await faultsAfter("dags/c.ts", dagFile("c"))).toEqual([]);
  expect(await faultsAfter("lib/index.ts", 'export * from "./large.js";')).toEqual(["dags/a.ts"]);
  expect(await faultsAfter("dags/d.ts", counts("d", imports))).toEqual(["dags/a.ts", "dags/d.ts"]);
  expect(await faultsAfter("dags/a.ts")).toEqual(["dags/d.ts"]);
  expect(await faultsAfter("dags/d.ts", counts("d", ""))).toEqual(["dags/d.ts"]);
  expect(await faultsAfter("dags/e.ts", "export {}; declare global { const size: number; }")).toEqual([]);
  expect(await faultsAfter("dags/e.ts")).toEqual(["dags/d.ts"]);
});

test("a rebuild notices files that join the program without a new import, and a package's new types", async () => {
  const project = createProject({
    "tsconfig.json": '{ "compilerOptions": { "paths": { "@/*": ["./local/*", "./lib/*"] } }, "include": ["types"] }',
    "dags/a.ts": dagFile("a", "const n: number = far; return n;", 'import { far } from "../lib/far";'),
    "dags/b.ts": dagFile("b", "const n: number = size; return n;", 'import { size } from "@/size";'),
    "dags/c.ts": dagFile("c", "const n: Count = 1; return n;", 'import type { Count } from "counts";'),
    "dags/d.ts": dagFile("d", "return process.mine;"),
    "dags/e.ts": dagFile("e", "return process.yours;"),
    "lib/far/index.ts": "export const far = 1;",
    "lib/size.ts": "export const size = 1;",
    "lib/yours.d.ts": "declare namespace NodeJS { interface Process { yours: number } }",
    "node_modules/counts/index.d.ts": "export type Count = number;",
  });
  const builder = new Builder({ root: project.root, outDir: temporaryFolder() });
  onTestFinished(() => builder.close());
  const faultsAfter = async (file: string, text: string) => {
    project.write({ [file]: text });
    await expect.poll(() => fileState(path.join(project.root, file), Date.now())).not.toBe("changed");
    return (await builder.build()).diagnostics.map(({ span }) => path.parse(span!.file).name).join("");
  };
  const isCurrent = () => stampHolds(builder.stamp!, builder.options);
  expect(await faultsAfter("lib/unused.ts", "")).toBe("de");
  expect(await faultsAfter("lib/far.ts", 'export const far = "nearer";')).toBe("ade");
  expect(isCurrent()).toBe(true);
  project.write({ "local/size/index.ts": "" });
  expect(isCurrent()).toBe(false);
  expect(await faultsAfter("local/size/index.ts", 'export const size = "large";')).toBe("abde");
  expect(await faultsAfter("node_modules/counts/index.d.ts", "export type Count = string;")).toBe("abcde");
  expect(await faultsAfter("types/mine.d.ts", "declare namespace NodeJS { interface Process { mine: 1 } }")).toBe(
    "abce",
  );
  const refers = '/// <reference path="yours.d.ts" />\nexport const far = "nearer";';
  expect(await faultsAfter("lib/far.ts", refers)).toBe("abc");
});

test("an edit wires again only the DAGs that it can affect, also where tasks share a lazy client", async () => {
  const uses = (id: string, helper: string) =>
    dagFile(id, "connect();", `import { connect } from "../lib/${helper}.js";`);
  const client = "let client: object | undefined; export const connect = () => (client ??= {});";
  const project = createProject({
    "lib/one.ts": client,
    "lib/two.ts": client,
    "dags/a.ts": uses("a", "one"),
    "dags/b.ts": uses("b", "one"),
    "dags/c.ts": uses("c", "two"),
  });
  const extractor = createExtractor({ root: project.root });
  const seen = new Set<unknown>();
  const wiredAfter = async (files: Record<string, string>) => {
    project.write(files);
    const { dags } = await extractor.extract(dagFiles(project.root));
    const wired = dags.map(({ manifest }) => manifest).filter(({ tasks }) => !seen.has(tasks));
    for (const { tasks } of wired) seen.add(tasks);
    return wired.map(({ id }) => id);
  };
  expect(await wiredAfter({})).toEqual(["a", "b", "c"]);
  expect(await wiredAfter({ "dags/a.ts": uses("a2", "one") })).toEqual(["a2"]);
  expect(await wiredAfter({ "dags/a.ts": "const unfinished = ;" })).toEqual([]);
  expect(await wiredAfter({ "dags/a.ts": uses("a", "one"), "dags/d.ts": uses("d", "two") })).toEqual(["a", "d"]);
  expect(await wiredAfter({ "lib/one.ts": `${client} // Edited.` })).toEqual(["a", "b"]);
});
