import { symlinkSync } from "node:fs";
import path from "node:path";
import { describe, expect, it } from "vitest";
import { createProject } from "../../../../../test/support/project.js";
import { carryFiles } from "../../output/carried.js";
import { findIncluded } from "../../project-files.js";
import { createExtractor } from "../extractor.js";
import { extract, type Files, mistake, pipeline, taskIds } from "../test-support.js";

const TOP = `import fs, { existsSync, readdirSync, readFileSync, statSync } from "node:fs"; import path from "node:path";
  import { fileURLToPath, pathToFileURL } from "node:url"; import { parse } from "yaml"; import { z } from "zod";`;
const DATA = { "conf/a.yaml": "\uFEFFids: [x, y]\r\n", "conf/deep/b.json": '["z"]', "key.pem": "", "token.txt": "" };

/** A project whose DAG has a task for each of `ids`, which is computed at the top level. */
function naming(ids: string, top = ""): Files {
  const flow = "for (const id of ids) this.a.override({ id })();";
  return { ...DATA, "dags/main.ts": pipeline(flow, { top: `${TOP} ${top}\nconst ids = ${ids};` }) };
}

describe("files", () => {
  it.for<[string, string[]]>([
    ['parse(readFileSync("conf/a.yaml", "utf8")).ids', ["x", "y"]],
    ['JSON.parse(fs.readFileSync(path.join(import.meta.dirname, "../conf/deep/b.json")).toString())', ["z"]],
    ['readdirSync(path.resolve(__dirname, "..", "conf"))', ["a.yaml", "deep"]],
    [
      'readdirSync("conf", { recursive: true }).map((name) => name.replace("/", "-"))',
      ["a.yaml", "deep", "deep-b.json"],
    ],
    [
      'readdirSync("conf", { withFileTypes: true }).filter((each) => each.isFile()).map(({ name }) => name)',
      ["a.yaml"],
    ],
    ["readdirSync(`${process.cwd()}/conf`).filter((name) => statSync(`conf/${name}`).isDirectory())", ["deep"]],
    ['JSON.parse(readFileSync(new URL("../conf/deep/b.json", import.meta.url)))', ["z"]],
    ['readdirSync(path.join(path.dirname(fileURLToPath(import.meta.url)), "../conf/deep"))', ["b.json"]],
    ['readdirSync(fileURLToPath(new URL("deep", pathToFileURL("conf/"))))', ["b.json"]],
    [
      '["", undefined, 7n, "conf/a.yaml/", "none/../conf", "conf/../conf/"].filter(existsSync).map(() => "one")',
      ["one"],
    ],
    ['(() => { try { return readdirSync(""); } catch (error) { return [error.code]; } })()', ["ENOENT"]],
    ['["conf", "none"].filter((name) => existsSync(name))', ["conf"]],
    ['(() => { try { return readFileSync("none", "utf8"); } catch (error) { return [error.code]; } })()', ["ENOENT"]],
    ["[path.basename(import.meta.filename), path.relative(process.cwd(), __dirname)]", ["main.ts", "dags"]],
    [
      '[__filename.split("/").pop(), __filename.replace(/\\.[cm]?ts$/, "").replace(`${__dirname}/`, ""), __dirname.slice(-4)]',
      ["main.ts", "main", "dags"],
    ],
    [
      '[__filename.endsWith(".ts"), __dirname === "dags", __dirname.startsWith(process.cwd()), __dirname === process.cwd()].map((is, at) => `${is}${at}`)',
      ["true0", "false1", "true2", "false3"],
    ],
    ['["b", "a"].map((name) => path.resolve(name)).sort().map((file) => path.parse(file).name)', ["a", "b"]],
    ['[__filename.split("/").slice(-2).join("_"), __filename.split("/").at(-2)]', ["dags_main.ts", "dags"]],
    [
      String.raw`[__filename.replace(/\\/g, "/"), __dirname.replaceAll("\\", "/")].map((file) => path.basename(file))`,
      ["main.ts", "dags"],
    ],
    [
      '["a.SQL", "b.md"].map((name) => path.resolve(name)).filter((file) => file.toLowerCase().endsWith(".sql")).map((file) => path.basename(file))',
      ["a.SQL"],
    ],
    ['(process.cwd().includes("prod"), ["unused"])', ["unused"]],
  ])("wiring may use %s", async ([ids, expected]) => {
    expect(await taskIds(naming(ids))).toEqual(expected);
  });

  it("reads and parses a file that is longer than any other string may be", async () => {
    const files = naming('JSON.parse(readFileSync("large.json", "utf8").trim()).ids');
    const large = JSON.stringify({ ids: ["x"], code: "x".repeat(45e6) });
    expect(await taskIds({ ...files, "large.json": large })).toEqual(["x"]);
  });

  it("imports YAML, by a path or an alias, with merge keys", async () => {
    const files = naming("[...a.ids, b.job.id]", 'import a from "../conf/a.yaml"; import b from "@conf/b.yml";');
    const tsconfig = '{ "compilerOptions": { "paths": { "@conf/*": ["./conf/*"] } } }';
    const more = { "conf/b.yml": "base: &base { id: merged }\njob: { <<: *base }", "tsconfig.json": tsconfig };
    expect(await taskIds({ ...files, ...more })).toEqual(["x", "y", "merged"]);
  });

  it("reads only scripts and what the graph needs, so that a task's key stays out of the build", async () => {
    const top =
      'const read = (name: string) => readFileSync(name, "utf8"), token = read("token.txt"), q = read("q.sql");';
    const { reads, root } = await extract({ ...naming('parse(read("conf/a.yaml")).ids', top), "q.sql": "" });
    expect([...reads.contents.keys()]).toEqual(["q.sql", "conf/a.yaml"].map((name) => path.join(root, name)));
  });

  it.for<[string, string]>([
    ['[readFileSync("key.pem", "utf8")]', "reads a file of secrets"],
    ["readdirSync(" + JSON.stringify(import.meta.dirname) + ")", "reads a file outside the project"],
    ['[String(statSync("conf").mtimeMs)]', "differs between copies"],
    ['[readFileSync("none.yaml", "utf8")]', "ENOENT"],
  ])("refuses %s", async ([ids, message]) => {
    expect((await mistake(naming(ids))).message).toContain(message);
  });

  it.for([
    'import.meta.dirname.includes("prod")',
    'process.cwd().startsWith("/srv")',
    '__dirname.endsWith("prod/dags")',
    "/prod/.test(import.meta.url)",
    '__dirname.split("/").includes("prod")',
    '__dirname.split("/").at(-2) === "prod"',
    '__dirname.split("/").slice(-2)[0] === "prod"',
    '__dirname.toLowerCase().endsWith("prod/dags")',
    "__dirname.toLowerCase() === __dirname",
    '__dirname.toUpperCase() === "A"',
    'process.cwd() === "/srv/prod"',
    'process.cwd() < "/m"',
    "__dirname.length > 20",
    '[...__dirname][1] === "s"',
    '["/srv/prod"].includes(process.cwd())',
    'new Set([process.cwd()]).has("/srv/prod")',
    '({ "/srv/prod": true })[process.cwd()]',
    '(() => { switch (process.cwd()) { case "/srv/prod": return true; } })()',
    'path.basename(process.cwd()) === "prod"',
    'path.parse(path.dirname(__dirname)).name === "prod"',
    'path.relative("/srv", __dirname).startsWith("..")',
    'btoa(__dirname) > "M"',
  ])("refuses a graph that depends on %s", async (test) => {
    expect((await mistake(naming(`${test} ? ["x"] : ["y"]`))).message).toContain("the folder that the project is in");
  });

  it.for(["prod.env", "settings"])("refuses the secrets in %s", async (name) => {
    const { root } = createProject({ ...naming(`[readFileSync("${name}", "utf8")]`), "prod.env": "", ".env": "" });
    symlinkSync(".env", path.join(root, "settings"));
    const { diagnostics } = await createExtractor({ root }).extract([path.join(root, "dags/main.ts")]);
    expect(diagnostics).toMatchObject([{ message: expect.stringContaining("reads a file of secrets") }]);
  });

  it("takes along the SQL that a workspace beside the project reads at its top level", async () => {
    const main = pipeline("this.a()", { top: `${TOP} const sql = readFileSync(__dirname + "/../../db/q.sql");` });
    const { root } = createProject({ "app/dags/main.ts": main, "db/q.sql": "" });
    const { reads } = await createExtractor({ root: path.join(root, "app") }).extract([`${root}/app/dags/main.ts`]);
    expect([...reads.contents.keys()]).toEqual([path.join(root, "db/q.sql")]);
  });

  it("warns of what only tasks need from the top level, unless it travels or is a key", async () => {
    const top = `const rates = JSON.parse(readFileSync("conf/deep/b.json", "utf8")), names = readdirSync("sql");
      const key = readFileSync("key.pem"), has = existsSync("token.txt");`;
    const { reads, root } = await extract({
      ...naming('parse(readFileSync("conf/a.yaml", "utf8")).ids', top),
      "sql/a.sql": "",
    });
    const warnings = (patterns: string[]) => {
      const inclusion = { patterns, matched: findIncluded(root, patterns, root) };
      return carryFiles({ root, outDir: root, inclusion, assets: [], reads }, () => undefined).diagnostics;
    };
    expect(warnings([])).toMatchObject([
      { code: "TF7008", span: { file: "dags/main.ts" }, fix: expect.stringContaining('include: ["conf/deep/b.json"]') },
      { code: "TF7008", fix: expect.stringContaining('include: ["sql"]') },
    ]);
    expect(warnings(["conf", "sql"])).toEqual([]);
  });

  it("a kept extractor notices each change to them", async () => {
    const project = createProject(
      naming('readdirSync("more").flatMap((name) => parse(readFileSync(`more/${name}`, "utf8")))'),
    );
    const extractor = createExtractor({ root: project.root });
    const idsAfter = async (files: Files) => {
      project.write(files);
      const { dags } = await extractor.extract([path.join(project.root, "dags/main.ts")]);
      return dags[0]?.manifest.tasks.map(({ id }) => id);
    };
    expect(await idsAfter({})).toBeUndefined();
    expect(await idsAfter({ "more/1.yml": "[p]" })).toEqual(["p"]);
    expect(await idsAfter({ "more/1.yml": "[q]" })).toEqual(["q"]);
    expect(await idsAfter({ "more/2.yml": "[r]" })).toEqual(["q", "r"]);
  });
});

it("a large minified file counts as a package that is not run", async () => {
  const client = { "gen/client.js": `export const ids = ["x"]; /* ${"-".repeat(100_000)} */` };
  const shown = await mistake({ ...naming("own", 'import { ids as own } from "../gen/client.js";'), ...client });
  expect(shown.message).toContain('comes from "client.js", which a build does not run');
});

describe("a mistake in YAML is shown in its file", () => {
  const READ = 'parse(readFileSync("conf/a.yaml", "utf8"))';
  it.for<[string, string, string, string?]>([
    ["parsed", `${READ}.ids`, "ids: [x]\nids: [y]"],
    ["imported", "a.ids", "ids: [x]\nids: [y]", 'import a from "../conf/a.yaml";'],
    ["imported with an unknown tag", "a.ids", "ids:\n  - !env NAME", 'import a from "../conf/a.yaml";'],
    ["checked by zod", `z.object({ ids: z.array(z.string()) }).parse(${READ}).ids`, "ids:\n  - 7"],
  ])("when it is %s", async ([, ids, yaml, top]) => {
    const { diagnostics } = await extract({ ...naming(ids, top), "conf/a.yaml": yaml });
    expect(diagnostics).toMatchObject([{ span: { file: "conf/a.yaml", line: 2 } }]);
  });

  it("when it is empty", async () => {
    const { diagnostics } = await extract({ ...naming(`z.object({}).parse(${READ})`), "conf/a.yaml": "" });
    expect(diagnostics).toMatchObject([{ span: { file: "conf/a.yaml" } }]);
  });

  it.for<[string, number[]]>([
    ["ids: [x]\nretries: -1", [2]],
    ["ids:\n  - x\n  - x", [2, 3]],
  ])("when many files are like the one at fault: %j", async ([bad, lines]) => {
    const good = Object.fromEntries([1, 2, 3, 4].map((n) => [`conf/${n}.yaml`, "ids: [x]\nretries: 1"]));
    const top = `${TOP} const all = readdirSync("conf").map((name) => parse(readFileSync("conf/" + name, "utf8")));`;
    const flow = "const { ids, retries } = all.at(-1); for (const id of ids) this.a.override({ id, retries })();";
    const { diagnostics } = await extract({ ...good, "conf/z.yaml": bad, "dags/main.ts": pipeline(flow, { top }) });
    const notes = diagnostics[0]!.trail.filter(({ span }) => span?.file.startsWith("conf/"));
    expect(notes).toMatchObject(lines.map((line) => ({ span: { file: "conf/z.yaml", line } })));
  });

  it("when the graph refuses one of its values", async () => {
    const { diagnostics } = await extract({ ...naming(`${READ}.ids`), "conf/a.yaml": "ids:\n  - fine\n  - no way" });
    expect(diagnostics[0]?.trail).toMatchObject([{ span: { file: "conf/a.yaml", line: 3 } }]);
  });
});

describe("buildEnv", () => {
  async function withEnv(ids: string, top?: string) {
    const { root } = createProject(naming(ids, top));
    const extractor = createExtractor({ root, buildEnv: { STAGE: "prod", UNSET: null } });
    const { dags, diagnostics } = await extractor.extract([path.join(root, "dags/main.ts")]);
    return diagnostics[0] ?? dags[0]!.manifest.tasks.map(({ id }) => id);
  }

  it("gives wiring the declared variables, however it reaches them", async () => {
    const top = `import { env } from "node:process"; import own from "process"; const { STAGE, UNSET = "c" } = process.env;
      const need = (name: string, from = process.env) => from[name];`;
    const ids = '[`a${env.STAGE}`, `b${STAGE}`, UNSET, own.env.UNSET ?? "d", need("STAGE")]';
    expect(await withEnv(ids, top)).toEqual(["aprod", "bprod", "c", "d", "prod"]);
  });

  it.for(["process.env.OTHER", "env.OTHER.STAGE", "({ ...env, ...process.versions }).STAGE"])(
    "names itself as the fix for %s",
    async (read) => {
      expect(await withEnv(`[${read}]`, "const { env } = process;")).toMatchObject({
        code: "TF2002",
        fix: expect.stringContaining("buildEnv"),
      });
    },
  );

  it("lets a zod object parse them, if it names no other", async () => {
    const parsed = (more: string) =>
      `Object.values(z.object({ STAGE: z.string(), UNSET: z.string().default("d"), ${more} }).parse(process.env))`;
    expect(await withEnv(parsed(""))).toEqual(["prod", "d"]);
    expect(await withEnv(parsed("OTHER: z.string().optional()"))).toMatchObject({ code: "TF2002" });
  });

  it("refuses code that changes one", async () => {
    expect(await withEnv("[process.env.UNSET]", 'process.env.UNSET ??= "dev";')).toMatchObject({
      message: expect.stringContaining("changes a value that the build records"),
    });
  });
});
