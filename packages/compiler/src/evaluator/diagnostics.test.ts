import { describe, expect, it } from "vitest";
import { expectNative, extract, IMPORTS, mistake, pipeline, taskIds } from "./test-support.js";

describe("a reference", () => {
  it.for([
    ["if (rows) this.b();", "rows", "This condition", "match()"],
    ["this.b(rows.ok ? 1 : 2);", "rows.ok", "This condition", "match()"],
    ["rows && this.b();", "rows", "This condition", "match()"],
    ["this.b(rows.name ?? 'x');", "rows.name", "This condition", "match()"],
    ["this.b(!params.dry);", "params.dry", "This condition", "match()"],
    ["this.b(Boolean(rows));", "rows", "This condition", "match()"],
    ["[1].filter(() => rows);", "rows", "This condition", "match()"],
    ["switch (rows) { case 1: }", "rows", "This `switch`", "match()"],
    ["for (const row of rows) this.b(row);", "rows", "This loop", ".expand()"],
    ["while (rows.more) this.b();", "rows.more", "This loop", ".expand()"],
    ["for (let i = 0; i < rows.length; i++) this.b();", "rows.length", "This comparison", "to a task"],
    ["this.b(rows === undefined);", "rows", "This comparison", "to a task"],
    ["this.b(typeof rows);", "rows", "This `typeof`", "to a task"],
    ["this.b(rows.count + 1);", "rows.count", "This arithmetic", "to a task"],
    ["this.b(-rows);", "rows", "This arithmetic", "to a task"],
    ["this.b(`got ${rows}`);", "rows", "This string", "build the text there"],
    ["this.b('got ' + rows);", "rows", "This string", "build the text there"],
    ["this.b(String(rows));", "rows", "This string", "build the text there"],
    ["console.log(rows);", "rows", "This string", "build the text there"],
    ["this.b(JSON.stringify(rows));", "rows", "This call", "to a task"],
    ["this.b(Object.keys(rows));", "rows", "This call", "to a task"],
    ["this.b([...rows]);", "rows", "This spread", ".expand()"],
    ["this.b({ ...rows });", "rows", "This spread", ".expand()"],
    ["const [first] = rows;", "[first]", "This destructuring", "list[0]"],
    ["const { limit = 5 } = params;", "limit = 5", "This default", "to a task"],
    ["rows.map((row: any) => this.b(row));", "rows.map((row: any) => this.b(row))", "calls a method", ".expand()"],
  ])("cannot be looked at: %s", async ([code, at, message, fix]) => {
    expect(await mistake(pipeline(`const rows = this.a(); ${code}`))).toMatchObject({
      code: "TF2001",
      at,
      message: expect.stringContaining(message!),
      fix: expect.stringContaining(fix!),
    });
  });

  it("cannot be awaited", async () => {
    const source = pipeline("const rows = await this.a(); this.b(rows);").replace("flow(", "async flow(");
    expect(await mistake(source)).toMatchObject({
      code: "TF2001",
      at: "this.a()",
      fix: expect.stringContaining("Remove `await`"),
    });
  });

  it("is traced through a helper", async () => {
    const shown = await mistake(pipeline("name(this.a());", { top: "function name(of: any) { return `t_${of}`; }" }));
    expect(shown.trail).toEqual(["of: `of` gets the reference here.", "name(this.a()): It is called from here."]);
  });

  it.for([
    "let last: XComArg<any> | undefined; for (const n of [1, 2]) { const next = this.a(n); if (last) chain(last, next); last = next; }",
    "let last; for (const n of [1, 2]) last = last === undefined ? this.a() : this.b(last);",
    "const made = new Map([['x', this.a()]]); const found = made.get('x'); if (!found) throw new Error('no x'); this.b(found);",
    "const made: any = {}; for (const id of ['x', 'x']) this.b((made[id] ??= this.a()));",
    "const after = (first?: any) => first ?? this.a(); this.b(after(after()));",
    "const extra = [1].length ? this.a() : undefined; if (extra) this.b(extra);",
    "chain([this.a(), false && this.b()].filter(Boolean), this.c());",
    "chain([this.a(), undefined].filter((each) => each !== undefined), this.c());",
  ])("may be tested for being there: %s", (code) => expectNative(pipeline(code)));
});

describe("a value that a build cannot know", () => {
  it("is traced from its use to its cause", async () => {
    const shown = await mistake({
      "config.ts": "const raw = process.env.REGIONS!;\nexport function regions() {\n  return raw.split(',');\n}",
      "dags/main.ts": pipeline("for (const region of all) this.a(region);", {
        top: "import { regions } from '../config.js';\nconst all = regions();",
      }),
    });
    expect(shown).toEqual({
      code: "TF2002",
      at: "all",
      message: "This loop needs a value that is known at build time. `process.env.REGIONS` comes from the environment.",
      trail: [
        "all: `all` gets its value here.",
        "return raw.split(',');: It is returned here.",
        "raw: `raw` gets its value here.",
        "process.env.REGIONS: `process.env.REGIONS` comes from the environment.",
      ],
      fix: expect.stringMatching(/buildEnv.* in a task/),
    });
  });

  it.for([
    ["if (Date.now() > 0) this.a();", "TF2003", "Date.now() > 0", "`Date.now()` reads the clock."],
    ["this.a(new Date());", "TF2003", "new Date()", "`new Date()` reads the clock."],
    ["this.a({ seed: Math.random() });", "TF2004", "{ seed: Math.random() }", "`Math.random()` is random."],
    ["this.a(variable.get('n'));", "TF2005", "variable.get", "`variable.get` has a value only while a task runs."],
    ["this.a(context().runId);", "TF2005", "context", "`context` has a value only while a task runs."],
    ["return process.env.HOME;", "TF2002", "flow", "`process.env.HOME` comes from the environment."],
  ])("cannot shape the graph: %s", async ([code, expected, at, cause]) => {
    expect(await mistake(pipeline(code!))).toMatchObject({
      code: expected,
      at,
      message: expect.stringContaining(cause!),
    });
  });

  it("is no mistake where nothing needs it", async () => {
    expect(
      await taskIds(
        pipeline("const started = Date.now(), home = process.env.HOME; console.log(started, home); this.a();"),
      ),
    ).toEqual(["a"]);
  });

  it("cannot be an option", async () => {
    const { shown } = await extract(
      pipeline("this.d()", {
        options: "{ defaults: { pool: process.env.POOL } }",
        members: "@task({ retries: Number(process.env.N) }) d() {}",
      }),
    );
    expect(shown.map(({ at, message }) => [at, message.split(" needs")[0]])).toEqual([
      ["process.env.POOL", 'The option "defaults.pool"'],
      ["Number(process.env.N)", 'The option "retries"'],
    ]);
  });

  it.for([
    ["export const dags = globSync('*').map(make);", "@dag({ id })"],
    ["export const dags: any[] = []; if (process.env.MORE) dags.push(make('x'));", "@dag({ id })"],
    ["const all = [make('x')]; export const dags = all.filter(() => process.env.MORE);", "dags"],
    ["const one = make('x'); export default process.env.MORE ? one : undefined;", "process.env.MORE ? one : undefined"],
  ])("cannot decide which DAGs there are: %s", async ([code, at]) => {
    const make = "function make(id: string) { @dag({ id }) class Made { flow() {} } return Made; }";
    expect((await mistake(`${IMPORTS} import { globSync } from "node:fs"; ${make} ${code}`)).at).toBe(at);
  });

  it("cannot be the base of a DAG", async () => {
    const shown = await mistake(`${IMPORTS} import { Base } from "bases"; @dag() export class Main extends Base {}`);
    expect(shown).toMatchObject({ code: "TF2007", at: "@dag()" });
  });
});

describe("a mistake is underlined", () => {
  it.for<[string, string, Parameters<typeof pipeline>[1], string, string[]]>([
    ["TF1001", "this.a(;", {}, ";", []],
    ["TF1002", "this.a(x)", { top: "import { x } from './nope.js';" }, "'./nope.js'", []],
    [
      "TF1004",
      "",
      { top: "@dag({ id: 'Main' }) export class Other { flow() {} }" },
      "Main",
      ["'Main': It is first used here."],
    ],
    ["TF1005", "class Local { @task() x() {} } use(Local).x();", {}, "Local", []],
    ["TF1006", "", { top: "@dag() class Hidden { flow() {} }" }, "Hidden", []],
    ["TF2009", "TABLES.sort();", { top: "const TABLES = ['x'];" }, "TABLES.sort()", []],
    ["TF2009", "count++;", { top: "let count = 0;" }, "count++", []],
    ["TF2010", "new Main().a();", {}, "new Main().a()", []],
    [
      "TF2012",
      "check();",
      { top: "function check() { throw new Error('no'); }" },
      "throw new Error('no');",
      ["check(): It is called from here."],
    ],
    ["TF2012", "", { top: "throw new Error('no');" }, "throw new Error('no');", []],
    ["TF2012", "this.nope();", {}, "this.nope", []],
    ["TF2012", "", { members: "@task d() {}" }, "@task", []],
    ["TF3001", "this.d();", { members: "d() {}" }, "this.d()", ["d: The method is declared here."]],
    ["TF3002", "this.a.expand(5);", {}, "this.a.expand(5)", []],
    [
      "TF3003",
      "const a = this.a(); chain(this.b(a), a);",
      {},
      "chain(this.b(a), a)",
      ["this.b(a): Another edge of the cycle is made here."],
    ],
    [
      "TF3004",
      "empty('x'); this.a.override({ id: 'x' })();",
      {},
      "this.a.override({ id: 'x' })()",
      ["empty('x'): It is first used here."],
    ],
    ["TF3005", "this.a.override({ id: 'a/b' })({ id: 1 });", {}, "'a/b'", []],
    ["TF3006", "this.d();", { members: "@task({ retrys: 1 }) d() {}" }, "retrys", []],
    ["TF3006", "", { options: "{ defaults: { retryDelay: '5 min' } }" }, "'5 min'", []],
    ["TF3007", "", { options: "{ schedule: '61 * * * *' }" }, "'61 * * * *'", []],
    ["TF3007", "", { options: "{ timezone: 'Europe/Berln' }" }, "'Europe/Berln'", []],
    ["TF3008", "this.a(() => 1);", {}, "this.a(() => 1)", []],
    [
      "TF3009",
      "this.a(this.d());",
      { members: "@task({ pushXCom: false }) d() {}" },
      "this.a(this.d())",
      ["this.d(): The task is called here."],
    ],
    [
      "TF3010",
      "const many = () => Array.from({ length: 1500 }, () => this.a()); chain(many(), many());",
      {},
      "chain(many(), many())",
      [],
    ],
  ])("%s: %s %j", async ([code, flow, parts, at, trail]) => {
    expect(await mistake(pipeline(flow, parts))).toMatchObject({ code, at, trail, fix: expect.stringMatching(/\w/) });
  });

  it("TF1003: a DAG with no flow", async () => {
    expect(await mistake(`${IMPORTS} @dag() export class Main {}`)).toMatchObject({ code: "TF1003", at: "Main" });
  });

  it("TF1001: broken JSON", async () => {
    const shown = await mistake({
      "x.json": '{\n  "a": 1,\n}',
      "dags/main.ts": pipeline("this.a(x.a)", { top: "import x from '../x.json';" }),
    });
    expect(shown).toMatchObject({ code: "TF1001", at: "}" });
  });
});

it("reports every mistake in one pass, and none that follows from another", async () => {
  const { shown, dags } = await extract({
    "dags/a.ts": pipeline(
      `const count = this.a() + 1;
      this.b(count);
      if (count) this.c();
      for (const n of [1, 2, 3]) this.b(process.env.X);
      group("g", () => this.c(Math.random()));
      this.a.expand(5);`,
      { options: "{ id: 'a', schedule: 'never' }" },
    ),
    "dags/b.ts": "export const = ;",
    "dags/c.ts": pipeline("this.a()", { options: "{ id: 'fine' }" }),
  });
  expect(shown.map(({ code }) => code)).toEqual(["TF3007", "TF2001", "TF2002", "TF2004", "TF3002", "TF1001"]);
  expect(dags.map(({ manifest }) => manifest.id)).toEqual(["fine"]);
});
