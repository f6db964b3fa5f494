/** The edits that must change a task's hash, and those that must not. */
import { type Case, lib, python, X } from "./cases.js";

const OTHER = "@task() other() { return «1¦2»; }";

export const CHANGES: Record<string, Case> = {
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
  ...Object.fromEntries(
    Object.entries({
      "a getter": "const o = { get n() { return go() } }; const u = «0¦o.n»;",
      "a getter that is taken apart": "const o = { get n() { return go() } }; const { «m¦n» } = o;",
      "a getter that is spread": "const o = { get n() { return go() } }, p = { o }; const u = { ...«p¦p.o» };",
      "a static getter": "class H { static get n() { return go() } } const u = «0¦H.n»;",
      "an instance's getter": "class H { get n() { return go() } } const h = new H(); const u = «0¦h.n»;",
      "a defined getter": "const o = {}; Object.defineProperty(o, 'n', { get: go }); const u = «0¦o.n»;",
      "a proxy": "const o = new Proxy({}, { has: go }); const u = «0¦'n' in o»;",
      "a conversion": "const o = { toString: go }; const u = `${«0¦o»}`;",
      "a generator": "function* all() { yield go() } const o = all(); const u = [...«[]¦o»];",
      "an edited getter": "const o = { get n() { return a.push(«1¦2») } }; const u = o.n;",
    }).map(([name, top]) => [
      `an effect of ${name} at the top level`,
      { top: `const a = [], go = () => a.push(1);\n${top}`, work: "return a" },
    ]),
  ),
  "an effect of an imported getter in another task's options": {
    top: `import * as all from "./lib.js";`,
    members: "@task({ retries: «0¦all.o.n» }) other() {}",
    work: "return all.a",
    files: lib("export const a = []; export const o = { get n() { return a.push(1) } };"),
  },
  "an effect of a getter in a field": {
    top: "const a = [];",
    members: "get n() { return a.push(1) } unused = «0¦this.n»;",
    work: "return a",
  },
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

/** These are not run, since the files would have to be unpacked. */
export const CHANGED_FILES: Record<string, Case> = {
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

export const KEEPS: Record<string, Case> = {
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
  "another task's getter, and a constant that reads a plain object": {
    top: "const o = { get n() { return «1¦2» } }; const p = { a: 1, b: 2 }; const A = p.«a¦b»; const B = { o };",
    members: "@task() other() { return [o.n, A, B] }",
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
