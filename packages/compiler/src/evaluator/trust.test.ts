import { describe, expect, it } from "vitest";
import { EXTRACTION } from "../diagnostics/catalogue.js";
import { expectNative, extract, mistake, pipeline, taskIds } from "./test-support.js";

const OVER_TABLES = "for (const table of TABLES) this.a.override({ id: table })();";
const TABLES = "import { register } from 'registry'; const TABLES = ['x', 'y'];";

describe("what other evaluators guess at", () => {
  it.for(
    Object.entries({
      "a later assignment": "let n = 1; n = 2; const value = n;",
      "a later push": "const value = [1]; value.push(2);",
      "a change through an alias": "const value = { list: [1] }; const { list } = value; list.push(2);",
      "a change through a call": "const value = [1]; const add = (to: number[]) => to.push(2); add(value);",
      "an initialiser that runs once": "let n = 0; const once = ++n; const value = [once, once, n];",
      "the identity of objects":
        "const one = {}; const same = one; const value = [one === same, one === ({} as object)];",
      "destructuring defaults and rest":
        "const { a = 1, ...rest } = { b: 2 } as any; const [c = 3, ...more] = [undefined, 4]; const value = [a, rest, c, more];",
      "implicit enum members": "enum E { A = 10, B } const value = E.B;",
    }),
  )("is exact about %s", async ([, code]) => {
    await expectNative(pipeline("this.a(value)", { top: code }));
    await expectNative(pipeline(`${code} this.a(value)`));
  });

  it("does not count an unknown spread as one element", async () => {
    const top = "import { more } from 'registry'; const list = [1, ...more];";
    expect(await mistake(pipeline("this.a(list.length)", { top }))).toMatchObject({
      code: "TF2007",
      at: "list.length",
    });
  });

  it("does not take an ambient boolean as true", async () => {
    const shown = await mistake(pipeline("if (DEBUG) this.a();", { top: "declare const DEBUG: boolean;" }));
    expect(shown).toMatchObject({ code: "TF2007", at: "DEBUG" });
  });

  it("refuses an unknown call, and unknown syntax, whose result is unused", async () => {
    expect(await mistake(pipeline("register(this);", { top: TABLES }))).toMatchObject({
      code: "TF2007",
      at: "register",
    });
    expect(await mistake(pipeline("[this].forEach(register);", { top: TABLES }))).toMatchObject({
      code: "TF2007",
      at: "register",
    });
    expect(await mistake(pipeline("steps();", { top: "function* steps() {}" }))).toMatchObject({
      code: "TF2010",
      at: "steps",
    });
  });
});

describe("a module's object is unknown", () => {
  it.for([
    "register(TABLES);",
    "register({ nested: [TABLES] });",
    "register(() => TABLES.pop());",
    "register(() => TABLES);",
    "const alias = TABLES; register(alias);",
    "function pass(list: string[]) { register(list); } pass(TABLES);",
    "register.tables = TABLES;",
    "register(new (class { add() { TABLES.push('z'); } })());",
    "register(TABLES.push.bind(TABLES));",
    "if (process.env.MORE) TABLES.push('z');",
    "process.env.MORE && TABLES.push('z');",
    "if (process.env.MORE) { const holder = { list: TABLES }; holder.list.length = 0; }",
    "if (process.env.MORE) for (const list of [TABLES]) list.reverse();",
    "if (process.env.MORE) Object.assign(TABLES, ['z']);",
    "if (process.env.MORE) Array.prototype.push.call(TABLES, 'z');",
    "if (process.env.MORE) { let a: any, b: any; for (;;) { a?.pop(); a = b; b = TABLES; } }",
    "(process.env.MORE ? TABLES : []).push('z');",
    "({ TABLES } as any)[process.env.NAME!].push('z');",
    "(process.env.MORE ?? '').split(',').forEach((table) => TABLES.push(table));",
    "TABLES.push(...register.more);",
    "TABLES[register.index] = 'z';",
    "TABLES.sort(() => Math.random() - 0.5);",
    "(function () { if (process.env.LESS) return; TABLES.push('z'); })();",
    "for (const table of ['z']) { if (process.env.LESS) break; TABLES.push(table); }",
    "try { register(); } catch { TABLES.push('z'); }",
    "try { register(); TABLES.push('z'); } catch {}",
    "(async () => { await 0; TABLES.push('z'); })();",
    "setTimeout(() => later.push('z')); const later = TABLES;",
    "Reflect.set(TABLES, 0, 'z');",
    "[TABLES].forEach(register);",
    "if (process.env.MORE) { function Box(this: any, list: any) { this.list = list; } new (Box as any)(TABLES).list.pop(); }",
    "class A { add() { TABLES.pop(); } } class B extends A { add() { super.add(); } } if (process.env.MORE) new B().add(); const b = new B(); if (process.env.MORE) b.add();",
    "const rows = Array.from({ length: 99 }, () => ({ list: TABLES })); if (process.env.MORE) for (const row of rows) row.list.pop();",
    "const rows = Array.from({ length: 99 }, () => ({ add: () => TABLES.pop() })); if (process.env.MORE) for (const row of rows) row.add();",
    "const rows = Array.from({ length: 99 }, () => ({ list: TABLES })); register(rows);",
    "if (process.env.MORE) Object.defineProperty(TABLES, 0, { value: 'z' });",
    "class Sub extends register.Base { static { TABLES.push('z'); } }",
  ])("after %s", async (code) => {
    expect(await mistake(pipeline(OVER_TABLES, { top: `${TABLES} ${code}` }))).toMatchObject({ at: "TABLES" });
  });

  it.for([
    "TABLES.push('z');",
    "const alias = TABLES; alias[0] = 'z';",
    "add(TABLES);",
    "this.helper();",
    "[TABLES].forEach((list) => list.pop());",
  ])("if a task does %s", async (code) => {
    const top = `${TABLES} function add(list: string[]) { list.push('z'); }`;
    const members = `@task() d() { ${code} } helper() { TABLES.length = 0; }`;
    expect(await mistake(pipeline(OVER_TABLES, { top, members }))).toMatchObject({ code: "TF2008", at: "TABLES" });
  });

  it.for([
    ["first", "dags/a.ts"],
    ["last", "dags/z.ts"],
  ])("if another DAG file, loaded %s, changes it", async ([, other]) => {
    const files = {
      "config.ts": "export const ALL = ['x'];",
      "derived.ts": "import { ALL } from './config.js'; export const TABLES = ALL.map((table) => table);",
      "dags/main.ts": pipeline(OVER_TABLES, { top: "import { TABLES } from '../derived.js';" }),
      [other!]: "import { ALL } from '../config.js'; ALL.push('z');",
    };
    const shown = await mistake(Object.fromEntries(Object.entries(files).sort(([a], [b]) => (a < b ? -1 : 1))));
    expect(shown).toMatchObject({ code: "TF2008", at: "TABLES" });
    expect(shown.trail.at(-1)).toContain("ALL.push('z')");
  });

  it("if code that is too large to analyse names it", async () => {
    const large = `const rows = Array.from({ length: 20 }, () => ({})); function large() { ${"for (const row of rows) register(row, row, row, row, row, row, row, row);".repeat(3000)} TABLES.pop(); }`;
    expect(await mistake(pipeline(OVER_TABLES, { top: `${TABLES} ${large} register(large);` }))).toMatchObject({
      at: "TABLES",
    });
  });

  it("if another file changes it through a function, or is loaded only sometimes", async () => {
    const files = (load: string) => ({
      "config.ts": "export let TABLES = ['x']; export function replace() { TABLES = ['z']; }",
      "change.ts": "import { replace } from './config.js'; replace();",
      "dags/main.ts": pipeline(OVER_TABLES, { top: `import { TABLES } from '../config.js'; ${load}` }),
    });
    expect(await mistake(files("import '../change.js';"))).toMatchObject({ code: "TF2008" });
    expect(await mistake(files("if (process.env.MORE) await import('../change.js');"))).toMatchObject({
      code: "TF2008",
    });
  });

  it.for([
    "JSON.stringify(HOLDER)",
    "HOLDER.flat()",
    "HOLDER.join()",
    "[].concat(...HOLDER)",
    "HOLDER",
    "HOLDER.map((list) => list.length)",
    "new Map(HOLDER)",
  ])("inside another object, for %s", async (code) => {
    const top = `${TABLES} const HOLDER: any = [TABLES]; register(TABLES);`;
    expect(await mistake(pipeline(`this.a(${code})`, { top }))).toMatchObject({ code: "TF2008" });
  });
});

describe("a module's object stays known", () => {
  it.for([
    "console.log(TABLES);",
    "register(TABLES.map((table) => table + '!'), [...TABLES], TABLES.length, TABLES.join());",
    "register(() => TABLES.includes('x'));",
    "Object.freeze(TABLES); register(TABLES);",
    "const wanted = TABLES.filter((table) => table === process.env.ONLY);",
    "const chosen = process.env.ALL ? TABLES : [];",
    "if (process.env.DEBUG) console.log(TABLES.toSorted(), `${TABLES}`);",
    "if (process.env.DEBUG) { const copy = [...TABLES]; copy.push('z'); }",
    "if (process.env.DEBUG) { const TABLES = []; TABLES.push('z'); }",
    "export function neverCalled() { TABLES.push('z'); }",
  ])("after %s", async (code) => {
    expect(await taskIds(pipeline(OVER_TABLES, { top: `${TABLES} ${code}` }))).toEqual(["x", "y"]);
  });

  it.for([
    "return TABLES;",
    "await register(TABLES); console.log(TABLES);",
    "const copy = TABLES.slice(); copy.sort(); TABLES.map((name) => ({ name })).forEach((row: any) => (row.done = true));",
    "const report = { tables: TABLES, errors: [] as string[] }; report.errors.push('z');",
    "const copy = structuredClone({ TABLES }); copy.TABLES.pop(); JSON.parse(JSON.stringify(TABLES)).pop();",
    "const seen = TABLES.reduce((all, table) => { all.push(table); return all; }, [] as string[]);",
  ])("if a task does %s", async (code) => {
    expect(await taskIds(pipeline(OVER_TABLES, { top: TABLES, members: `@task() async d() { ${code} }` }))).toEqual([
      "x",
      "y",
    ]);
  });

  it("beside a property that a task changes", async () => {
    const top = "const state = { runs: 0, tables: ['x'] }; const TABLES = state.tables;";
    const flow = "for (const id of state.tables) this.a.override({ id })();";
    expect(await taskIds(pipeline(flow, { top, members: "@task() d() { state.runs++; }" }))).toEqual(["x"]);
  });
});

describe("an unknown value inside a known one", () => {
  it.for([
    "list.includes('x')",
    "list.filter(Boolean)",
    "list.filter((item) => item)",
    "list.toSorted()",
    "[[list[1]], ['b']].sort().map((each) => each.length)",
    "new Error(list[1]).message",
    "new Set(list).size",
    "list.flat().length",
    "list.flatMap((item) => item).length",
    "`${list}`",
    "Object.fromEntries([[list[1], 1]])",
    "1 + ({ valueOf: () => list[1] } as any)",
  ])("is not taken for an object by %s", async (code) => {
    const shown = await mistake(pipeline(`this.a(${code})`, { top: "const list = ['a', process.env.ITEM];" }));
    expect(shown.code).toBe("TF2002");
  });

  it("leaves the rest known", async () => {
    const top = "const list = [{ id: 'x', url: process.env.URL }]; const TABLES = list.map(({ id }) => id);";
    expect(await taskIds(pipeline(OVER_TABLES, { top }))).toEqual(["x"]);
  });
});

describe("build-time code cannot reach", () => {
  it.for([
    ["(() => {}).constructor('return 1')()", "TF2010"],
    ["[].constructor.constructor('return 1')()", "TF2010"],
    ["(chain as any).constructor('return 1')()", "TF2010"],
    ["(this.a as any).constructor('return 1')()", "TF2010"],
    ["({} as any).__proto__", "TF2010"],
    ["({} as any).__lookupGetter__('__proto__')", "TF2010"],
    ["Object.getOwnPropertyDescriptor(Date, 'now')", "TF2010"],
    ["Function('return 1')()", "TF2010"],
    ["new Error().stack", "TF2010"],
    ["RegExp.$1", "TF2010"],
    ["`${() => 1}`", "TF2010"],
    ["eval('1')", "TF2007"],
    ["globalThis.process.pid", "TF2007"],
    ["[1].map(Math.random)", "TF2004"],
    ["Math['ran' + 'dom']()", "TF2004"],
    ["Date()", "TF2003"],
    ["new Date().toISOString()", "TF2003"],
    ["new Date(2030, 0, 1)", "TF2006"],
    ["new Date('2030-01-01T06:00')", "TF2006"],
    ["new Date(0).getHours()", "TF2006"],
    ["`${new Date(0)}`", "TF2006"],
    ["[new Date(0)].join()", "TF2006"],
    ["(1000).toLocaleString()", "TF2006"],
    ["'chart'.localeCompare('date')", "TF2006"],
  ])("%s", async ([code, expected]) => {
    expect((await mistake(pipeline(`this.a(${code})`))).code).toBe(expected);
  });

  it.for([
    "(Object.prototype as any).polluted = 1;",
    "Array.prototype.map = () => [];",
    "Object.assign(Math, { max: () => 0 });",
    "Array.prototype.push(1);",
    "Object.freeze(Array.prototype);",
    "delete (String.prototype as any).trim;",
    "({} as any).__proto__ = null;",
  ])("the compiler's own built-ins by %s", async (code) => {
    expect((await extract(pipeline("this.a()", { top: code }))).shown).toMatchObject([{ code: "TF2010" }]);
    expect([
      Reflect.get({}, "polluted"),
      Array.prototype.length,
      Math.max(1),
      Object.isFrozen(Array.prototype),
    ]).toEqual([undefined, 0, 1, false]);
  });
});

it("counts the state of a base class that no variable holds as its module's", async () => {
  const { code } = await mistake({
    "lib/base.ts": "const mixin = () => class { static names = ['a']; }; export class Mixed extends mixin() {}",
    "dags/main.ts": pipeline("this.a(Mixed.names);", { top: 'import { Mixed } from "../lib/base.js";' }),
    "dags/other.ts": 'import { Mixed } from "../lib/base.js"; Mixed.names.push("b");',
  });
  expect(code).toBe(EXTRACTION.changed.code);
});
