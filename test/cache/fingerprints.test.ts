/** Each case edits one small project. V8 runs both versions, so an edit that changes the result must change the hash. */
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { Bundler } from "@taskflow/compiler/bundle/bundler";
import { withFingerprints } from "@taskflow/compiler/cache/fingerprints";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { installationRoot } from "../support/installation.js";
import { temporaryFolder } from "../support/project.js";

/** `«a¦b»` is `a` before the edit and `b` after it. `work` is the cached task's body. */
interface Case {
  work?: string;
  members?: string;
  top?: string;
  after?: string;
  heritage?: string;
  /** Replaces the whole DAG file, which must export `P`. */
  whole?: string;
  files?: Record<string, string>;
  carried?: Record<string, string>;
}

const lib = (text: string, name = "lib.ts") => ({ [name]: text });
const X = `import { x } from "./lib.js";`;
const OTHER = "@task() other() { return «1¦2»; }";

const CHANGES: Record<string, Case> = {
  "a literal": { work: "return «1¦2»" },
  "an operator": { work: "let a = 1; return «a++¦++a»" },
  "a unary operator": { work: "return «-¦+»1" },
  "a line break after return": { work: "return« ¦\n»1" },
  "space in a template": { work: "return `a« ¦  »${1}`" },
  "a regular expression": { work: "return /a/«i¦g».test('A')" },
  "null for undefined": { work: "return String(«null¦undefined»)" },
  "the place of a semicolon": {
    work: "let i = 0, n = 0; for («i++; i < 3;¦; i++, i < 3; n += 9») { n++; if (n > 5) break } return n",
  },
  "a helper method": { work: "return this.help()", members: "help() { return «1¦2» }" },
  "a helper of a helper": { work: "return this.a()", members: "a() { return this.#b() } #b() { return «1¦2» }" },
  "another task that it calls": { work: "return this.other()", members: OTHER },
  "a task called by a computed name": { work: "return this['oth' + 'er']()", members: OTHER },
  "a task called through an alias": { work: "const self = this; return self.other()", members: OTHER },
  "a task taken apart": { work: "const { other } = this; return other()", members: OTHER },
  "a task called by a function that gets this": {
    top: "const go = (p) => p.other();",
    work: "return go(this)",
    members: OTHER,
  },
  "a task called by a bound function": {
    top: "function go() { return this.other() }",
    work: "return go.call(this)",
    members: OTHER,
  },
  "a task called by a method named call": {
    top: "const api = { call: (p) => p.other() };",
    work: "return api.call(this)",
    members: OTHER,
  },
  "a task of a new instance": { work: "return new P().other()", members: OTHER },
  "a task of the prototype": { work: "return P.prototype.other()", members: OTHER },
  "a task through the constructor": { work: "return new this.constructor().other()", members: OTHER },
  "a task called in an arrow": { work: "return [0].map(() => this.other())", members: OTHER },
  "a field": { work: "return this.n", members: "n = «1¦2»;" },
  "a field that a field reads": { work: "return this.b", members: "a = «1¦2»; b = this.a;" },
  "the order of fields": { work: "return this.b ?? 0", members: "«a = 1; b = this.a;¦b = this.a; a = 1;»" },
  "a field with an effect": {
    top: "const list = [];",
    work: "return list.at(-1)",
    members: "unused = list.push(«1¦2»);",
  },
  "a getter": { work: "return this.n", members: "get n() { return «1¦2» }" },
  "a setter": { work: "this.n = 1; return this.m", members: "set n(v) { this.m = v + «1¦2» }" },
  "the constructor": { work: "return this.n", members: "constructor() { this.n = «1¦2» }" },
  "a static field": { work: "return P.n", members: "static n = «1¦2»;" },
  "a static method": { work: "return P.n()", members: "static n() { return «1¦2» }" },
  "a static block": { work: "return P.n", members: "static { this.n = «1¦2» }" },
  toString: { work: "return `${this}`", members: "toString() { return '«a¦b»' }" },
  "an iterator": { work: "return [...this]", members: "*[Symbol.iterator]() { yield «1¦2» }" },
  "a base class": { top: "class B { n() { return «1¦2» } }", heritage: "extends B", work: "return this.n()" },
  "a base's task, by super": { top: `class B { ${OTHER} }`, heritage: "extends B", work: "return super.other()" },
  "a task that the base calls": {
    top: "class B { n() { return this.other() } }",
    heritage: "extends B",
    work: "return this.n()",
    members: OTHER,
  },
  "a task that the base finds": {
    top: "class B { n(k) { return this[k]() } }",
    heritage: "extends B",
    work: "return this.n('other')",
    members: OTHER,
  },
  "a new override": {
    top: "class B { n() { return 1 } }",
    heritage: "extends B",
    work: "return this.n()",
    members: "«¦n() { return 2 }»",
  },
  "which base": { top: "class A { n = 1 } class B { n = 2 }", heritage: "extends «A¦B»", work: "return this.n" },
  "a mixin": {
    top: "const mix = (B) => class extends B { n() { return this.other() } };",
    heritage: "extends mix(Object)",
    work: "return this.n()",
    members: OTHER,
  },
  "a decorator of the project": {
    top: "const plus = (f) => function () { return f.call(this) + «1¦2» };",
    work: "return this.n()",
    members: "@plus n() { return 1 }",
  },
  "a method that a decorator registers": {
    top: "let kept; const keep = (f) => { kept = f };",
    work: "return kept()",
    members: "@keep n() { return «1¦2» }",
  },
  "a constant": { top: "const A = «1¦2»; const B = { A };", work: "return B" },
  "a destructured constant": { top: "const { a: [b] } = { a: [«1¦2»] };", work: "return b" },
  "a default argument": { top: "const A = «1¦2»; function f(a = A) { return a }", work: "return f()" },
  "a computed key": { top: "const K = '«a¦b»';", work: "return { [K]: 1 }" },
  "an enum": { top: "enum E { «¦Z,» A }", work: "return E.A" },
  "a namespace": { top: "namespace N { export const a = «1¦2» }", work: "return N.a" },
  "a helper class": { top: "class H { n() { return «1¦2» } }", work: "return new H().n()" },
  "a global that a constant now hides": { top: "«¦const Number = () => 2;»", work: "return Number('1')" },
  "an effect in a map over a constant": {
    top: "const a = [], b = [1]; const c = b.map(() => a.push(«1¦2»));",
    work: "return a",
  },
  "an effect in a method that is named like an array's": {
    top: "const a = [], b = { join: (x) => a.push(x) }; const c = b.join(«1¦2»);",
    work: "return a",
  },
  "a later assignment": { top: "let a = 1;", after: "a = «1¦2»;", work: "return a" },
  "a push through an alias": { top: "const a = []; const b = a; b.push(«1¦2»);", work: "return a" },
  "an effect in an unused constant": { top: "const a = []; const unused = a.push(«1¦2»);", work: "return a" },
  "an effect in another class": { top: "const a = []; class Z { static z = a.push(«1¦2») }", work: "return a" },
  "an effect in another task's options": {
    top: "const a = [];",
    members: "@task({ retries: a.push(«1¦2») }) other() {}",
    work: "return a",
  },
  "the order of effects": {
    top: "const a = [0]; «const n = a.length; a.push(1);¦a.push(1); const n = a.length;»",
    work: "return n",
  },
  "a patched prototype": { after: "P.prototype.n = () => «1¦2»;", work: "return this.n()" },
  "an import": { top: X, work: "return x", files: lib("export const x = «1¦2»;") },
  "which import": {
    top: `import { «a¦b» as x } from "./lib.js";`,
    work: "return x",
    files: lib("export const a = 1, b = 2;"),
  },
  "swapped imports": {
    top: `import { «a as x, b as y¦b as x, a as y» } from "./lib.js";`,
    work: "return x - y",
    files: lib("export const a = 1; export const b = 2;"),
  },
  "which export": { top: X, work: "return x", files: lib("const a = 1, b = 2; export { «a¦b» as x };") },
  "a default export": {
    top: `import x from "./lib.js";`,
    work: "return x()",
    files: lib("export default function () { return «1¦2» }"),
  },
  "a default that names a constant": {
    top: `import x from "./lib.js";`,
    work: "return x",
    files: lib("const a = 1, b = 2; export default «a¦b»;"),
  },
  "a barrel": {
    top: X,
    work: "return x",
    files: { ...lib(`export * from "./deep.js";`), "deep.ts": "export const x = «1¦2»;" },
  },
  "a namespace import": {
    top: `import * as all from "./lib.js";`,
    work: "return all.x",
    files: lib("export const x = «1¦2»;"),
  },
  "a whole namespace": {
    top: `import * as all from "./lib.js";`,
    work: "return { ...all }",
    files: { ...lib(`export * from "./deep.js";`), "deep.ts": "export const x = «1¦2»;" },
  },
  "a module's effect": {
    top: `${X} import "./more.js";`,
    work: "return x",
    files: { ...lib("export const x = [];"), "more.ts": `${X} x.push(«1¦2»);` },
  },
  "the effect of another task's import": {
    top: `${X} import { y } from "./more.js";`,
    work: "return x",
    members: "@task() other() { return y }",
    files: { ...lib("export const x = [];"), "more.ts": `${X} export const y = x.push(«1¦2»);` },
  },
  "the order of imports": {
    top: `${X} «import "./a.js"; import "./b.js";¦import "./b.js"; import "./a.js";»`,
    work: "return x",
    files: { ...lib("export const x = [];"), "a.ts": `${X} x.push(1);`, "b.ts": `${X} x.push(2);` },
  },
  "a dynamic import": { top: X, work: `return (await import("./lib.js")).x`, files: lib("export const x = «1¦2»;") },
  "a computed import": {
    work: "const n = 'a'; return (await import(`./parts/${n}.ts`)).x",
    files: lib("export const x = «1¦2»;", "parts/a.ts"),
  },
  CommonJS: {
    top: `import { x } from "./lib.cjs";`,
    work: "return x",
    files: { "lib.cjs": `exports.x = require("./deep.cjs");`, "deep.cjs": "module.exports = «1¦2»;" },
  },
  JSON: { top: `import x from "./x.json";`, work: "return x", files: { "x.json": "[«1¦2»]" } },
  "JSON with an attribute": {
    top: `import x from "./x.json" with { type: "json" };`,
    work: "return x",
    files: { "x.json": "[«1¦2»]" },
  },
  YAML: { top: `import x from "./x.yaml";`, work: "return x", files: { "x.yaml": "a: «1¦2»" } },
  "a factory's argument": {
    whole:
      "const make = (n) => { @dag() class D { @task() work() { return n } } return D }; export const P = make(«1¦2»);",
  },
  "a task of a factory's class": {
    whole: `const make = () => { @dag() class D { @task() work() { return new (make())().other() } ${OTHER} } return D }; export const P = make();`,
  },
  "an inherited task": {
    whole: `import { L } from "./lib.js"; @dag() export class P extends L {}`,
    files: lib(`import { task } from "taskflow-ts"; export class L { @task() work() { return «1¦2» } }`),
  },
  "a tsconfig": {
    top: "class H { n; }",
    work: "return 'n' in new H()",
    files: { "tsconfig.json": `{ "compilerOptions": { "useDefineForClassFields": «true¦false» } }` },
  },
};

const python = (file: string) => ({
  top: `import { python } from "taskflow-ts/operators";`,
  work: `return python({ file: ${file}, call: "f" })`,
});

/** These are not run, since the files would have to be unpacked. */
const CHANGED_FILES: Record<string, Case> = {
  "an included file": {
    top: `import { readFileSync } from "node:fs";`,
    work: "return readFileSync('a.sql')",
    carried: { "a.sql": "«1¦2»" },
  },
  "a file that the top level read": {
    top: `import fs from "fs"; const a = fs.readFileSync("a.sql");`,
    work: "return a",
    carried: { "a.sql": "«1¦2»" },
  },
  "a script": {
    top: `import * as op from "taskflow-ts/operators";`,
    work: "return op.bash`./a.sh`",
    carried: { "a.sh": "«1¦2»" },
  },
  "data that a query may read": {
    top: `import { sql } from "taskflow-ts/operators";`,
    work: "return sql('db')`from 'a.csv'`",
    carried: { "a.csv": "«1¦2»" },
  },
  "a Python file": { ...python("'one.py'"), carried: { "one.py": "«1¦2»" } },
  "a module that Python imports": { ...python("'one.py'"), carried: { "one.py": "import two", "two.py": "«1¦2»" } },
  "a module that Python finds": { ...python("'one.py'"), carried: { "one.py": "import importlib", "two.py": "«1¦2»" } },
  "Python's data": { ...python("'one.py'"), carried: { "one.py": "", "data.csv": "«1¦2»" } },
  "a computed Python file": { ...python("String(1)"), carried: { "two.py": "«1¦2»" } },
  "a thread": {
    top: `import { Worker } from "node:worker_threads";`,
    work: `new Worker(new URL("./lib.ts", import.meta.url))`,
    files: lib("console.log(«1¦2»)"),
  },
};

const KEEPS: Record<string, Case> = {
  "another task": { members: OTHER },
  "a new task": { members: "«¦@task() other() { return this.help() } help() { return 2 }»" },
  "another task whose name is a field of a value": {
    work: "return [{ other: 1 }].map((row) => row.other)",
    members: OTHER,
  },
  "another task, beside a helper and a field": {
    work: "return this.help()",
    members: `n = 1; help() { return this.n } ${OTHER}`,
  },
  "another task, beside a helper class": {
    top: "class H { me() { return this } }",
    work: "return new H().me()",
    members: OTHER,
  },
  "another task, beside a wrapper": {
    top: "const timed = (f) => function (...a) { return f.apply(this, a) };",
    work: "return this.n()",
    members: `@timed n() {} @timed ${OTHER}`,
  },
  "another task's options": { members: "@task({ retries: «1¦2» }) other() {}" },
  "another task's helper, field and constant": {
    top: "const A = «1¦2»;",
    members: "n = «1¦2»; help() { return «1¦2» } @task() other() { return this.help() + this.n + A }",
  },
  "another task's derived constants": {
    top: `const A = ["«a¦b»"] as const, B = A.map((a) => \`t.\${a}\`).join("«,¦;»"); const C = Object.freeze({ a: «1¦2» });`,
    members: "@task() other() { return [B, Object.keys(C)] }",
  },
  "another task's schema and template": {
    top: `import { z } from "zod"; import { template } from "taskflow-ts/operators"; const S = z.object({ «a¦b»: z.string() }), T = template("«a¦b»");`,
    members: "@task() other() { return [S, T] }",
  },
  "another task's new import": {
    top: `«¦${X}»`,
    members: "@task() other() { return «1¦x» }",
    files: lib("export const x = 1;"),
  },
  "another export": {
    top: X,
    work: "return x",
    files: lib("export const x = 1; export function y() { return «1¦2» }"),
  },
  "another export of a namespace": {
    top: `import * as all from "./lib.js";`,
    work: "return all.x",
    files: lib("export const x = 1; export const y = «1¦2»;"),
  },
  "a task of the base": { top: `class B { ${OTHER} }`, heritage: "extends B" },
  "another DAG in the file": { after: `@dag() export class Q { @task() work2() { return «1¦2» } }` },
  "the same task's name in another DAG": { after: `@dag() export class Q { @task() work() { return «1¦2» } }` },
  "another task of a factory's class": {
    whole: `const make = () => { @dag() class D { @task() work() {} ${OTHER} } return D }; export const P = make();`,
  },
  wiring: { members: "flow() { «¦this.work();» this.work() }" },
  "comments and layout": { work: "«return 'a'¦/* why */\n  return \"a\"; // so\n»" },
  "an interface": { top: "interface Row { a: «string¦number» }", work: "return [] as Row[]" },
  "a file, for a task that opens none": { carried: { "a.sql": "«1¦2»" } },
  "another task's scripts, for a task that runs SQL": {
    top: `import { sql } from "taskflow-ts/operators";`,
    work: "return sql('db')`select 1`",
    carried: { "two.py": "«1¦2»", "other.sql": "«1¦2»", "other.sh": "«1¦2»" },
  },
  "another task's Python file": { ...python("'one.py'"), carried: { "one.py": "", "two.py": "«1¦2»" } },
};

const ALL = { ...CHANGES, ...CHANGED_FILES, ...KEEPS };
const version = (text: string, side: number) => text.replaceAll(/«([^¦]*)¦([^»]*)»/g, (_, ...both) => both[side]);

function sourceOf({ whole, top = "", heritage = "", members = "", work = "return 1", after = "" }: Case) {
  const body = `${top}\n@dag() export class P ${heritage} { ${members}\n@task() async work() { ${work} } }\n${after}`;
  return `import { dag, task } from "taskflow-ts";\n${whole ?? body}`;
}

function write(root: string, name: string, content: string | Uint8Array) {
  mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
  writeFileSync(path.join(root, name), content);
}

/** Bundles one version of all the cases at once, each in a folder of its own. */
async function build(side: number, cases: Record<string, Case>) {
  const root = temporaryFolder();
  write(root, "node_modules/.keep", "");
  symlinkSync(installationRoot, path.join(root, "node_modules/taskflow-ts"));
  const modules = new Map();
  for (const [at, [name, each]] of Object.entries(cases).entries()) {
    for (const [file, text] of Object.entries({ ...each.files, "dag.ts": sourceOf(each) }))
      write(root, `${at}/${file}`, version(text, side));
    modules.set(name, { file: path.join(root, `${at}/dag.ts`), expose: [] });
  }
  const bundler = new Bundler(root, undefined);
  bundlers.push(bundler);
  const bundle = await bundler.bundle({ modules, files: [], configFile: undefined });
  expect(bundle.diagnostics).toEqual([]);
  for (const [name, content] of bundle.files) write(root, name, content);
  return {
    fingerprint(name: string, others: string[] = []) {
      const files = new Map(
        Object.entries(cases[name]!.carried ?? {}).map(([file, text]) => [`files/${file}`, version(text, side)]),
      );
      const threadless = new Map(
        [...bundle.files].filter(([file]) => name === "a thread" || !file.includes("thread-")),
      );
      const task = { code: { class: 0, method: "work" }, options: { cache: 1 } };
      const dag = {
        classes: [{ module: name, path: ["P"] }],
        tasks: [task, ...others.map((method) => ({ code: { class: 0, method }, options: {} }))],
      };
      const built = {
        root,
        configFile: undefined,
        modules,
        bundle: { ...bundle, files: threadless },
        carried: { files, inputs: [], diagnostics: [] },
      };
      return withFingerprints([dag as never], built)[0]!.tasks[0]!.fingerprint!;
    },
    async results() {
      const script = `const { modules } = await import(${JSON.stringify(pathToFileURL(path.join(root, "bundle/index.mjs")))});
        const all = {};
        for (const name of ${JSON.stringify(Object.keys(CHANGES))}) all[name] = await new (await modules[name]()).P().work() ?? null;
        console.log(JSON.stringify(all));`;
      return JSON.parse((await execa(process.execPath, ["--input-type=module", "-e", script], { cwd: root })).stdout);
    },
  };
}

const bundlers: Bundler[] = [];
afterAll(() => Promise.all(bundlers.map((bundler) => bundler.close())));

let before: Awaited<ReturnType<typeof build>>, after: typeof before, results: Record<string, unknown>[];
beforeAll(async () => {
  [before, after] = await Promise.all([build(0, ALL), build(1, ALL)]);
  results = await Promise.all([before.results(), after.results()]);
});

describe("the hash changes with", () => {
  test.each(Object.keys({ ...CHANGES, ...CHANGED_FILES }))("%s", (name) => {
    if (name in CHANGES) expect(results[1]![name]).not.toEqual(results[0]![name]);
    expect(after.fingerprint(name).code).not.toBe(before.fingerprint(name).code);
  });
});

describe("the hash stays with an edit to", () => {
  test.each(Object.keys(KEEPS))("%s", (name) => expect(after.fingerprint(name)).toEqual(before.fingerprint(name)));
});

test("code that can keep a value in a module is told from code that cannot", async () => {
  const keeping = {
    let: { top: "let a;", work: "return a ??= 1" },
    map: { top: "const a = new Map();", work: "return a.get(1)" },
    field: { top: "const a = { n: 0 };", work: "return a.n++" },
    closure: {
      top: "const once = (f) => { let v; return () => v ??= f() }; const a = once(() => 1);",
      work: "return a()",
    },
    method: { top: "const a = { n: 0, get() { return this.n++ } };", work: "return a.get()" },
    helper: { top: "const a = { n: 0 }, fill = (to) => to.n ||= 1;", work: "return fill(a)" },
    python: python("'one.py'"),
    filled: { top: "const a = new Map(); a.set(1, 2);", work: "return a.get(1)" },
    static: { members: "static a;", work: "return P.a" },
    global: { work: "return globalThis.a ??= 1" },
  };
  const factory = (top: string, work: string, other = "") => ({
    whole: `const make = (spec) => { ${top} @dag() class D { @task() work() { return ${work} } @task() other() { ${other} } } return D }; export const P = make({ n: 1 });`,
  });
  const shared = {
    memo: { top: "let a; const get = () => (a ??= 1);", work: "return get()", members: "@task() other() { get() }" },
    written: { top: "const a = { n: 0 };", work: "return a.n", members: "@task() other(n) { a.n = n }" },
    onGlobal: { work: "return globalThis.a", members: "@task() other(n) { globalThis.a = n }" },
    registry: {
      top: X,
      work: "return x.get(1)",
      members: `@task() never() { return import("./plugin.js") }`,
      files: { ...lib("export const x = new Map();"), "plugin.ts": `${X} x.set(1, 2);` },
    },
    inFactory: factory("let a;", "a", "a = 1"),
    inSpec: factory("", "spec.n", "spec.n++"),
  };
  const plain = {
    factory: factory("const n = spec.n;", "n"),
    builtIn: { work: "return globalThis.Math.PI" },
    constants: { top: "const A = { n: 1 }, B = new Set([1]);", work: "const seen = []; seen.push(A, B); return seen" },
    unrelated: { top: "let a; console.log(a);", members: "@task() other() { a = 1 }" },
  };
  const { fingerprint } = await build(0, { ...keeping, ...shared, ...plain });
  const names = Object.keys({ ...keeping, ...shared, ...plain });
  expect(names.filter((name) => fingerprint(name).keeps)).toEqual(Object.keys({ ...keeping, ...shared }));
  // Any task of the class counts as reaching its static fields.
  expect(names.filter((name) => fingerprint(name, ["other"]).sharesState)).toEqual(["static", ...Object.keys(shared)]);
});
