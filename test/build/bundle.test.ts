import { cpSync, rmSync } from "node:fs";
import { SourceMap } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import { expect, test } from "vitest";
import { commandFile, installationRoot } from "../support/installation.js";
import { createProject, temporaryFolder } from "../support/project.js";
import { built, callTask, contentsOf, dagFile, diagnosed, OUT, read } from "./support.js";

const commonJsPackage = {
  "node_modules/legacy/package.json": '{ "name": "legacy", "version": "1.2.3" }',
  "node_modules/legacy/index.js": `const all = { __esModule: true, default: "first" };
    all["na" + "med"] = "THE PACKAGE'S OWN CODE"; module.exports = all;`,
  "node_modules/legacy/index.d.ts": "export const named: string; declare const first: string; export default first;",
};

test("a build runs no DAG file, and loading one DAG runs no other", async () => {
  const project = createProject({
    "lib/shared.ts": 'console.log("shared"); export const n = 1;',
    "dags/a.ts": dagFile(
      "a",
      "return n + later;",
      'import { n } from "../lib/shared.js"; console.log("a"); const later = await Promise.resolve(1);',
    ),
    "dags/b.ts": dagFile("b", "return n;", 'import { n } from "../lib/shared"; console.log("b");'),
    "taskflow.config.ts": 'console.log("config"); export default {};',
  });
  const { stdout, stderr } = await project.taskflow("build", "--json");
  expect(JSON.parse(stdout).ok).toBe(true);
  expect(stderr).toBe("config");
  expect(await callTask(project, "a")).toEqual({ printed: ["shared", "a"], result: 2 });
});

test("tasks run a TypeScript file, and not the JavaScript that was once compiled beside it", async () => {
  const imports = `import first, { second } from "../lib/one.js"; import { third } from "../lib/two.mjs";
    import fourth from "../lib/three.cjs";`;
  const project = createProject({
    "dags/a.ts": dagFile("a", "return [first, second, third, fourth];", imports),
    "dags/a.js": "",
    "lib/one.ts": "export default 1; export const second = 2;",
    "lib/one.js": "export default 0; export const second = 0;",
    "lib/two.mts": "export const third = 3;",
    "lib/two.mjs": "export const third = 0;",
    "lib/three.cts": "export = 4;",
    "lib/three.cjs": "module.exports = 0;",
  });
  await built(project);
  expect((await callTask(project, "a")).result).toEqual([1, 2, 3, 4]);
});

test("modules run in the order of their imports, also when other DAGs share some of them", async () => {
  const project = createProject({
    "lib/first.ts": 'process.env.REGION = "eu"; export {};',
    "lib/shared.ts": "export const region = () => seen; const seen = process.env.REGION ?? null;",
    "dags/a.ts": dagFile(
      "a",
      "return region();",
      'import "../lib/first.js"; import { region } from "../lib/shared.js";',
    ),
    "dags/b.ts": dagFile("b", "return region();", 'import { region } from "../lib/shared.js";'),
    "dags/c.ts": dagFile(
      "c",
      "return region();",
      'import "../lib/second.js"; import { region } from "../lib/shared.js";',
    ),
    "lib/second.ts": 'process.env.REGION = "us"; await Promise.resolve(); export {};',
  });
  await built(project);
  expect((await callTask(project, "a")).result).toBe("eu");
  expect((await callTask(project, "c")).result).toBe("us");
});

test("a DAG file that other files import, or that is CommonJS, runs once and can be loaded by itself", async () => {
  const project = createProject({
    "dags/a.ts": dagFile("a", "return n;", 'console.log("a"); export const n = 1;'),
    "dags/b.ts": dagFile(
      "b",
      "return n + later;",
      'import { n } from "./a.js"; const later = await Promise.resolve(1);',
    ),
    "dags/c.ts": dagFile("c", 'return require("./a.js").n + 2;'),
    "dags/d.cts": `const { dag, task }: typeof import("taskflow-ts") = require("taskflow-ts");
      @dag({ id: "d" }) class Old { @task() work() { return 4; } flow() { this.work(); } }
      export = { Old };`,
    "package.json": "{}",
    "taskflow.config.js": 'module.exports = { dags: "dags/*" };',
  });
  await built(project);
  const script = `import("./${OUT}/bundle/index.mjs").then(async ({ config }) => console.log((await config()).dags))`;
  expect((await execa(process.execPath, ["-e", script], { cwd: project.root })).stdout).toBe("dags/*");
  expect(await Promise.all(["a", "b", "c", "d"].map((id) => callTask(project, id)))).toEqual([
    { printed: ["a"], result: 1 },
    { printed: ["a"], result: 2 },
    { printed: ["a"], result: 3 },
    { printed: [], result: 4 },
  ]);
});

test("files that await at their top level run, also a helper that two DAG files share", async () => {
  const helper = 'import { n } from "../lib/late.js";';
  const project = createProject({
    "lib/late.ts": "export const n = await new Promise<number>((resolve) => setImmediate(resolve, 1));",
    "dags/a.ts": dagFile("a", "return n;", helper),
    "dags/b.ts": dagFile("b", "return n + own;", `${helper} const own = await Promise.resolve(1);`),
    "dags/c.ts": `import { dag, task, type Flow } from "taskflow-ts";
      export const dags = ["c"].map((id) => {
        @dag({ id }) class Made { @task() work() { return own; } flow(this: Flow<Made>) { return this.work(); } }
        return Made;
      });
      const own = await Promise.resolve(3);`,
    "dags/d.ts": dagFile("d", "return 4;"),
    "taskflow.config.ts": "export default await Promise.resolve({});",
  });
  await built(project);
  const runs = await Promise.all(["a", "b", "c", "d"].map((id) => project.json("run", id)));
  expect(runs.map(({ result }) => result)).toEqual([1, 2, 3, 4]);
});

test("a CommonJS project with legacy decorators, baseUrl and paths behaves as its sources do", async () => {
  const project = createProject({
    ...commonJsPackage,
    "package.json": "{}",
    "tsconfig.json": `{ // Written for TypeScript 4.
      "compilerOptions": { "module": "commonjs", "moduleResolution": "node", "target": "es2019", "experimentalDecorators": true,
        "importsNotUsedAsValues": "remove", "baseUrl": "src", "paths": { "@lib/*": ["lib/*"] } }, }`,
    "src/lib/place.ts": "export const place = () => [__dirname, __filename, require.resolve('../old.js')];",
    "src/old.js": "exports.old = require('node:path').basename(__dirname);",
    "src/plain.ts": "export class Named {}",
    "dags/a.ts": dagFile(
      "a",
      'return { place: place(), old: require("../src/old.js").old, first, named, isMain: require.main === module, names: [Named.name, this.constructor.name] };',
      'import { place } from "@lib/place"; import { Named } from "plain"; import first, { named } from "legacy";',
    ),
  });
  const manifest = await built(project);
  expect((await callTask(project, "a")).result).toEqual({
    place: ["src/lib", "src/lib/place.ts", "src/old.js"].map((name) => path.join(project.root, name)),
    old: "src",
    first: "first",
    named: "THE PACKAGE'S OWN CODE",
    isMain: false,
    names: ["Named", "Pipeline"],
  });
  expect(manifest.packages).toEqual({ legacy: "1.2.3", "taskflow-ts": expect.any(String) });
  expect(JSON.stringify(contentsOf(path.join(project.root, OUT)))).not.toContain("OWN CODE");
});

test("import.meta names the source file, and source maps lead back to it", async () => {
  const project = createProject({
    "dags/deep/é a.ts": dagFile(
      "a",
      'return [import.meta.url, import.meta.dirname, import.meta.resolve("./x.txt"), __dirname, new Error("here").stack];',
      'const __dirname = "mine";',
    ),
  });
  await built(project);
  const file = path.join(project.root, "dags/deep/é a.ts");
  const [url, dirname, resolved, own, stack] = (await callTask(project, "a")).result;
  expect([url, dirname, own]).toEqual([pathToFileURL(file).href, path.dirname(file), "mine"]);
  expect(resolved).toBe(new URL("x.txt", url).href);
  const [, chunk, line, column] = /bundle\/(\w+\.mjs):(\d+):(\d+)/.exec(stack)!;
  const map = new SourceMap(JSON.parse(read(project, `${OUT}/bundle/${chunk}.map`)));
  const origin = map.findOrigin(Number(line), Number(column)) as { fileName: string; lineNumber: number };
  expect([decodeURI(origin.fileName), origin.lineNumber]).toEqual(["dags/deep/é a.ts", 6]);
});

test("a file may have its own require and module", async () => {
  const project = createProject({
    "dags/data.json": "[7]",
    "dags/a.ts": dagFile(
      "a",
      'return [require("./data.json"), typeof module];',
      'import module from "node:module"; const require = module.createRequire(import.meta.url);',
    ),
  });
  await built(project);
  expect((await callTask(project, "a")).result).toEqual([[7], "function"]);
});

test("a require whose cache is emptied loads its file anew", async () => {
  const project = createProject({
    "lib/data.json": "[7]",
    "dags/a.ts": dagFile(
      "a",
      `const first = require("../lib/data.json");
      delete require.cache[require.resolve("../lib/data.json")];
      return first === require("../lib/data.json");`,
      'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);',
    ),
  });
  await built(project);
  expect((await callTask(project, "a")).result).toBe(false);
});

test("task libraries and classes that are not exported travel in the bundle", async () => {
  const project = createProject({
    "node_modules/warehouse/package.json": JSON.stringify({
      name: "warehouse",
      type: "module",
      exports: { taskflow: "./src/index.ts", default: "./missing.js" },
    }),
    "node_modules/warehouse/src/index.ts": `import { task } from "taskflow-ts"; import { word } from "nested";
      export class Warehouse { @task() vacuum(): string { return word; } }`,
    "node_modules/warehouse/node_modules/nested/package.json": '{ "name": "nested" }',
    "node_modules/warehouse/node_modules/nested/index.js": 'exports.word = "clean";',
    "dags/a.ts": `import { dag, task, use, type Flow } from "taskflow-ts";
      import { Warehouse } from "warehouse";
      class Hidden { @task() secret() { return "found"; } }
      @dag({ id: "a" }) export class A { flow(this: Flow<A>) { use(Warehouse).vacuum(); use(Hidden).secret(); } }`,
  });
  const manifest = await built(project);
  expect(Object.keys(manifest.packages)).toEqual(["taskflow-ts"]);
  rmSync(path.join(project.root, "node_modules/warehouse"), { recursive: true });
  expect((await callTask(project, "a", "vacuum")).result).toBe("clean");
  expect((await callTask(project, "a", "secret")).result).toBe("found");
});

test("the same sources give the same bytes from any folder, with no path or secret in them", async () => {
  const project = createProject(
    {
      ...commonJsPackage,
      "taskflow.config.ts": "export default { smtp: process.env.MAIL, pools: { gpu: { slots: 1 } } };",
      "dags/a.ts": dagFile(
        "a",
        "return [import.meta.url, named, process.env.MAIL];",
        'import { named } from "legacy";',
      ),
      "dags/b.ts": dagFile("b"),
    },
    { MAIL: "smtp://kk:hunter2@localhost" },
  );
  const copy = path.join(temporaryFolder(), "deeper/mes données");
  cpSync(project.root, copy, { recursive: true, verbatimSymlinks: true });
  await built(project);
  await execa(process.execPath, [commandFile, "build"], {
    cwd: path.join(copy, "dags"),
  });

  const contents = contentsOf(path.join(project.root, OUT));
  expect(contentsOf(path.join(copy, OUT))).toEqual(contents);
  expect(contents["sources/dags/b.ts"]).toBe(dagFile("b"));
  const everything = JSON.stringify(contents);
  for (const text of [project.root, installationRoot, "hunter2"]) expect(everything).not.toContain(text);
  expect(read(project, ".taskflow/build-stamp.json")).not.toContain("hunter2");
});

test("an import that cannot be resolved is reported once", async () => {
  const project = createProject({
    "dags/a.ts": dagFile("a", 'return [gone, require("./absent.js")];', 'import { gone } from "not-installed";'),
  });
  expect(await diagnosed(project)).toMatchObject([{ at: '"not-installed"' }, { code: "TF7004", at: '"./absent.js"' }]);
});

test("a copied library follows its upgrades, and need not be installed where the build runs", async () => {
  const parts = Array.from({ length: 12 }, (_, n) => `./p${n}.js`);
  const library = (version: string) => ({
    "node_modules/many/package.json": JSON.stringify({ name: "many", version, type: "module", sideEffects: false }),
    "node_modules/many/index.js": `${parts.map((name) => `import "${name}";`).join("")} export const version = "${version}";`,
    ...Object.fromEntries(parts.map((name) => [path.join("node_modules/many", name), "export {};"])),
  });
  const project = createProject({
    ...library("1.0.0"),
    "dags/a.ts": dagFile("a", "return version;", 'import { version } from "many";'),
  });
  expect((await built(project)).copiedPackages).toEqual(["many"]);
  project.write(library("2.0.0"));
  await built(project);
  rmSync(path.join(project.root, "node_modules/many"), { recursive: true });
  expect((await project.json("run", "a", "--manifest", `${OUT}/manifest.json`)).result).toBe("2.0.0");
});
